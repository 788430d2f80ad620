import type { Server } from "node:http";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER, RpcError, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { arrival, callsTo, failureOf, front, LEGACY, OVER_HTTP, STREAMABLE } from "./support.js";

const JSON_TYPE = { "content-type": "application/json" };
const STREAM_TYPE = { "content-type": "text/event-stream" };
const reply = (id: number) => JSON.stringify({ jsonrpc: "2.0", id, result: text("read") });

test.each(UPSTREAMS)(
  "a dead and a silent server do not hold up a $era one over $transport",
  async ({ era, transport }) => {
    const [dead, silent, healthy] = [
      await startUpstream(era),
      await startUpstream(era),
      await startUpstream(era, transport),
    ];
    await dead.stop();
    silent.intercept = () => true;
    const clock = new FakeClock();
    const mcpServers = { dead: dead.config, silent: silent.config, healthy: healthy.config };
    const gateway = await runGateway({ mcpServers }, { clock, awaitDiscovery: false });
    const host = await connect(gateway.url, "modern");
    expect(failureOf(await host.call("healthy__echo"))).toBeUndefined();
    let names: string[] | undefined;
    void host.toolNames().then((listed) => (names = listed));
    await advanceUntil(clock, 500, () => expect(names).toEqual(["healthy__echo"]));
  },
);

test.each(OVER_HTTP)("a $era server over $transport that starts a minute late is announced", async (kind) => {
  const { upstream, clock, alice } = await front(kind, { prepare: (server) => server.stop() });
  const stream = await alice.listen();
  expect(await alice.toolNames()).toEqual([]);
  await clock.advance(60_000);
  await upstream.start();
  await advanceUntil(clock, 500, () => expect(heard(stream, "tools/list_changed")).not.toEqual([]));
  expect(await alice.toolNames()).toEqual(["up__echo"]);
});

test.each(UPSTREAMS)("a tool's own errors open no circuit ($era, $transport)", async (kind) => {
  const { upstream, alice } = await front(kind, {
    prepare(server) {
      server.addTool("soft", () => ({ ...text("no"), isError: true }));
      server.addTool("hard", () => new RpcError(-32603));
    },
  });
  for (let round = 0; round < 20; round++) {
    expect(textOf(await alice.call("up__soft"))).toBe("no");
    expect((await alice.request("tools/call", { name: "up__hard" })).error.code).toBe(-32603);
  }
  expect(callsTo(upstream)).toHaveLength(40);
});

const refusals = [
  [401, "needs_credentials"],
  [403, "needs_credentials"],
  [429, "throttled"],
] as const;
test.each(OVER_HTTP.flatMap((kind) => refusals.map(([status, code]) => ({ ...kind, status, code }))))(
  "$status reads as $code and opens no circuit ($era, $transport)",
  async ({ status, code, ...kind }) => {
    const { upstream, alice } = await front(kind);
    upstream.intercept = (_request, response, message) =>
      message?.method === "tools/call" && !!response.writeHead(status).end();
    for (let round = 0; round < 7; round++)
      expect(failureOf(await alice.call("up__echo"))).toMatchObject({ code, mayHaveRun: false });
    upstream.intercept = undefined;
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  },
);

test.each(OVER_HTTP)("401 is not an empty list ($era, $transport)", async (kind) => {
  const { gateway } = await front(kind, {
    prepare: (server) => (server.intercept = (_request, response) => !!response.writeHead(401).end()),
  });
  const host = await connect(`${gateway.url}/up`, "modern", { key: "alice-key" });
  expect((await host.request("tools/list")).error.message).toContain("needs credentials");
});

test.each(UPSTREAMS)(
  "a call whose connection drops ran once, and may have run ($era, $transport)",
  async (kind) => {
    const { upstream, alice } = await front(kind, {
      prepare: (server) =>
        server.addTool(
          "drop",
          ({ response, client }) => (response ? response.destroy() : client.drop(), NEVER),
        ),
    });
    const result = await alice.call("up__drop");
    expect(failureOf(result)).toMatchObject({ server: "up", mayHaveRun: true });
    expect(textOf(result)).toMatch(/^Server "up".*may have run/);
    expect(callsTo(upstream)).toHaveLength(1);
  },
);

test("an idle connection is retired before a server would close it at five seconds", async () => {
  const closers: string[] = [];
  const { alice } = await front(STREAMABLE[0]!, {
    prepare(server) {
      // With no Keep-Alive header to go by.
      (server.listener as Server).keepAliveTimeout = 0;
      server.handlers.echo = ({ response }) => {
        const socket = response!.socket!;
        socket.setTimeout(5000, () => closers.push("server")).on("end", () => closers.push("gateway"));
        return text("ok");
      };
    },
  });
  await alice.call("up__echo");
  await until(() => expect(closers).not.toEqual([]));
  expect(closers[0]).toBe("gateway");
  expect(textOf(await alice.call("up__echo"))).toBe("ok");
});

test.each([
  ["http", 404],
  ["http", 400],
  ["sse", 404],
] as const)(
  "a session forgotten over %s with %i is made again once, with its subscriptions",
  async (transport, status) => {
    const { upstream, alice } = await front({ era: "legacy", transport });
    upstream.unknownSessionStatus = status;
    const stream = await alice.listen(["up+file:///a"]);
    await until(() => expect(upstream.subscribers("file:///a")).toBe(1));
    const before = upstream.requests("initialize").length;
    upstream.sessions.clear();
    for (const client of upstream.clients) client.closed = true;
    const results = await Promise.all(Array.from({ length: 10 }, () => alice.call("up__echo")));
    expect(results.filter(failureOf)).toEqual([]);
    expect(callsTo(upstream)).toHaveLength(10);
    expect(upstream.requests("initialize")).toHaveLength(before + 1);
    upstream.update("file:///a");
    await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  },
);

test.each(STREAMABLE)("a $era tool's error under HTTP 400 is not taken for a lost session", async (kind) => {
  const { upstream, alice } = await front(kind);
  let runs = 0;
  upstream.intercept = (_request, response, message) => {
    if (message?.method !== "tools/call") return false;
    const error = { code: -32603, message: `run ${++runs}` };
    return !!response
      .writeHead(400, JSON_TYPE)
      .end(JSON.stringify({ jsonrpc: "2.0", id: message.id, error }));
  };
  expect((await alice.request("tools/call", { name: "up__echo" })).error.message).toBe("run 1");
});

test.each([
  [200, undefined],
  [404, { mayHaveRun: true }],
])("a stream that closes after an event id is resumed, never resent (%i)", async (status, failure) => {
  const { upstream, clock, alice } = await front(LEGACY);
  const ids: number[] = [];
  let resumedAt = 0;
  upstream.intercept = ({ headers }, response, message) => {
    if (headers["last-event-id"] === "e1") {
      resumedAt = clock.now();
      return !!response.writeHead(status, STREAM_TYPE).end(`data: ${reply(ids[0]!)}\n\n`);
    }
    if (message?.method !== "tools/call") return false;
    ids.push(message.id);
    return !!response.writeHead(200, STREAM_TYPE).end("id: e1\nretry: 3000\ndata:\n\n");
  };
  const startedAt = clock.now();
  const call = alice.call("up__echo");
  await advanceUntil(clock, 100, () => expect(resumedAt).toBeGreaterThan(0));
  expect(resumedAt - startedAt).toBeGreaterThanOrEqual(3000);
  expect(failureOf(await call)).toEqual(failure && expect.objectContaining(failure));
  expect(ids).toHaveLength(1);
});

test("405 to GET means no stream and no retries", async () => {
  let gets = 0;
  const { clock, alice } = await front(LEGACY, {
    server: { isolation: "shared" },
    prepare: (server) =>
      (server.intercept = ({ method }, response) =>
        method === "GET" && ++gets > 0 && !!response.writeHead(405).end()),
  });
  await clock.advance(600_000);
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  expect(gets).toBe(1);
});

const replies: [string, Record<string, string>, (id: number) => string | Buffer, boolean][] = [
  ["gzipped JSON", { ...JSON_TYPE, "content-encoding": "gzip" }, (id) => gzipSync(reply(id)), true],
  [
    "a gzipped stream",
    { ...STREAM_TYPE, "content-encoding": "gzip" },
    (id) => gzipSync(`data: ${reply(id)}\n\n`),
    true,
  ],
  ["an empty event first", STREAM_TYPE, (id) => `data:\n\ndata: ${reply(id)}\n\n`, true],
  ["a comment first", STREAM_TYPE, (id) => `: hello\r\n\r\ndata: ${reply(id)}\r\n\r\n`, true],
  ["broken gzip", { ...JSON_TYPE, "content-encoding": "gzip" }, reply, false],
  ["HTML", { "content-type": "text/html" }, () => "<html>", false],
  ["nothing", JSON_TYPE, () => "", false],
  ["cut JSON", JSON_TYPE, (id) => reply(id).slice(0, -3), false],
  ["another id", JSON_TYPE, (id) => reply(id + 1), false],
  ["no result", JSON_TYPE, (id) => JSON.stringify({ jsonrpc: "2.0", id }), false],
  ["an empty stream", STREAM_TYPE, () => "", false],
];
test.each(STREAMABLE)("replies of a $era server are read, or are errors", async (kind) => {
  const { upstream, alice } = await front(kind, { server: { breaker: { failures: 100 } } });
  for (const [name, headers, body, isReadable] of replies) {
    upstream.intercept = (_request, response, message) =>
      message?.method === "tools/call" && !!response.writeHead(200, headers).end(body(message.id));
    const result = await alice.call("up__echo");
    expect([name, failureOf(result)?.code ?? textOf(result)]).toEqual([
      name,
      isReadable ? "read" : "broken_reply",
    ]);
  }
});

test.each(OVER_HTTP)("a redirect within the origin is followed ($era, $transport)", async (kind) => {
  const { upstream, alice } = await front(kind, {
    prepare: (server) =>
      (server.intercept = ({ url }, response) =>
        url === "/mcp" && !!response.writeHead(307, { location: "/mcp/" }).end()),
  });
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  expect(callsTo(upstream)).toHaveLength(1);
});

test.each(OVER_HTTP)(
  "credentials do not follow a redirect to another origin ($era, $transport)",
  async (kind) => {
    const other = await startUpstream(kind.era, kind.transport);
    let connections = 0;
    other.listener.on("connection", () => connections++);
    const { alice } = await front(kind, {
      server: { headers: { authorization: "Bearer upstream-token" } },
      prepare: (server) =>
        (server.intercept = (_request, response) => !!response.writeHead(307, { location: other.url }).end()),
    });
    expect(textOf(await alice.call("up__echo"))).toContain("redirects to another origin");
    expect(connections).toBe(0);
  },
);

test.each(UPSTREAMS)("an answer given twice reaches the host once ($era, $transport)", async (kind) => {
  const { upstream, alice } = await front(kind);
  upstream.handlers.echo = ({ write, message }) => (write(reply(message.id)), text("again"));
  const { messages } = await alice.start("tools/call", { name: "up__echo" }).ended;
  expect(messages.map(({ result }) => textOf(result))).toEqual(["read"]);
});

test.each(UPSTREAMS)(
  "a subscription that is never acknowledged fails at timeoutMs ($era, $transport)",
  async (kind) => {
    const { upstream, gateway, clock } = await front(kind, {
      server: { isolation: "shared", timeoutMs: 1000 },
    });
    const method = kind.era === "modern" ? "subscriptions/listen" : "resources/subscribe";
    const before = upstream.requests(method).length;
    upstream.handlers[method] = () => NEVER;
    const host = await connect(gateway.url, "legacy", { key: "alice-key" });
    const subscribing = host.request("resources/subscribe", { uri: "up+file:///a" });
    await arrival(upstream, before + 1, method);
    await clock.advance(1000);
    expect((await subscribing).error.message).toContain("did not answer");
  },
);

test("a GET stream that closes with retry: 0 is not polled flat out", async () => {
  const times: number[] = [];
  const { upstream, clock } = await front(LEGACY);
  upstream.intercept = ({ method }, response) =>
    method === "GET" &&
    times.push(clock.now()) > 0 &&
    !!response.writeHead(200, STREAM_TYPE).end("retry: 0\n\n");
  upstream.clients[0]!.drop();
  await advanceUntil(clock, 25, () => expect(times.length).toBeGreaterThan(1));
  expect(times[1]! - times[0]!).toBeGreaterThanOrEqual(250);
});
