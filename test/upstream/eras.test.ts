import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect } from "../kit/raw-host.js";
import { NEVER, RpcError, type Context } from "../kit/scripted-server.js";
import { advanceUntil } from "../kit/until.js";
import { UPSTREAMS, type Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import {
  arrival,
  callsTo,
  failureOf,
  front,
  LEGACY,
  messagesOf,
  MODERN,
  OVER_STDIO,
  serve,
  STREAMABLE,
} from "./support.js";

const STDIO = {
  modern: { era: "modern", transport: "stdio" },
  legacy: { era: "legacy", transport: "stdio" },
} as const;
const PROBES = { modern: "server/discover", legacy: "initialize" };

const expectReady = (gateway: { logs: any[] }, era: string) =>
  expect(messagesOf(gateway)).toContainEqual(expect.stringContaining(`ready: ${era}, 1 tool`));

describe("detection", () => {
  test.each(UPSTREAMS)("finds $era over $transport unaided", async (kind) => {
    const { gateway, alice } = await front(kind);
    expectReady(gateway, kind.era);
    expect(textOf(await alice.call("up__echo"))).toContain("echo");
  });

  test.each(UPSTREAMS)(
    "a server pinned to $era over $transport is never tried in the other era",
    async (kind) => {
      const { upstream, gateway } = await front(kind, { server: { era: kind.era } });
      expectReady(gateway, kind.era);
      expect(upstream.requests(PROBES[kind.era === "modern" ? "legacy" : "modern"])).toEqual([]);
    },
  );

  test.each(STREAMABLE)("a $era server pinned to the other era is reported", async (kind) => {
    const { alice } = await front(kind, { server: { era: kind.era === "modern" ? "legacy" : "modern" } });
    expect(failureOf(await alice.call("up__echo"))).toMatchObject({ code: "unreachable", mayHaveRun: false });
  });

  test("a caller's process starts in the remembered era", async () => {
    const { upstream, alice } = await front(STDIO.legacy);
    await alice.call("up__echo");
    expect(upstream.requests("initialize")).toHaveLength(2);
    expect(upstream.requests("server/discover")).toHaveLength(1);
  });

  const refusals = STREAMABLE.flatMap((kind) => [401, 429, 503].map((status) => ({ ...kind, status })));
  test.each(refusals)("$status at first does not hide that a server is $era", async ({ status, ...kind }) => {
    const { upstream, gateway, clock, alice } = await front(kind, {
      prepare: (server) => (server.intercept = (_request, response) => !!response.writeHead(status).end()),
    });
    expect(textOf(await alice.call("up__echo"))).toContain(`HTTP ${status}`);
    upstream.intercept = undefined;
    await advanceUntil(clock, 500, async () => expect(await alice.toolNames()).toEqual(["up__echo"]));
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect("mcp-session-id" in callsTo(upstream)[0]!.headers).toBe(kind.era === "legacy");
    expect(messagesOf(gateway)).toContain("connected");
  });

  test.each([401, 429, 503])(
    "%i from a modern server is reported, not its refusal of initialize",
    async (status) => {
      const { alice } = await front(MODERN, {
        prepare: (server) =>
          (server.intercept = (_request, response, message) =>
            message?.method === "server/discover" && !!response.writeHead(status).end()),
      });
      expect(textOf(await alice.call("up__echo"))).toContain(`HTTP ${status}`);
    },
  );

  test.each(STREAMABLE)("silence at first does not hide that a server is $era", async (kind) => {
    let asked = 0;
    const { upstream, clock, alice } = await front(kind, {
      awaitDiscovery: false,
      server: { connectTimeoutMs: 5000 },
      prepare: (server) => (server.intercept = () => ++asked > 0),
    });
    await advanceUntil(clock, 500, () => expect(asked).toBeGreaterThan(2));
    upstream.intercept = undefined;
    await advanceUntil(clock, 200, () => expect(upstream.requests("tools/list")).not.toEqual([]));
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  });

  test.each([
    ["an error of its own", () => new RpcError(-32000, "Not initialized")],
    ["an empty result", () => ({})],
    ["exiting", ({ client }: Context) => (client.drop(), NEVER)],
  ])("an old server that meets server/discover with %s is used as legacy", async (_, handler) => {
    const { gateway } = await front(STDIO.legacy, {
      prepare: (server) => (server.handlers["server/discover"] = handler),
    });
    expectReady(gateway, "legacy");
  });

  test("an old server that ignores server/discover is used as legacy after two seconds", async () => {
    const { upstream, gateway, clock } = await front(STDIO.legacy, {
      awaitDiscovery: false,
      prepare: (server) => (server.handlers["server/discover"] = () => NEVER),
    });
    await arrival(upstream, 1, "server/discover");
    await clock.advance(2000);
    await gateway.discovered;
    expectReady(gateway, "legacy");
  });

  test("a late answer to server/discover does not cost a legacy session its id", async () => {
    const [probed, headSent, refused] = [gate(), gate(), gate()];
    const { upstream, gateway, clock } = await front(LEGACY, {
      awaitDiscovery: false,
      prepare(server) {
        server.intercept = async (request, response, message) => {
          if (message?.method !== "server/discover") return false;
          probed.open();
          await headSent.opened;
          // The gateway hangs up on a reply that is too large, which shows that it has read the head.
          request.socket.on("close", refused.open);
          return !!response.writeHead(400).end("x".repeat(20_000));
        };
        server.handlers.initialize = async (context) => {
          context.write({ jsonrpc: "2.0", id: "ping", method: "ping" });
          await new Promise((resolve) => context.response!.write("", () => setImmediate(resolve)));
          headSent.open();
          await refused.opened;
          return server.answer(context);
        };
      },
      limits: { maxResponseBytes: 10_000 },
    });
    await probed.opened;
    await clock.advance(2000);
    await gateway.discovered;
    expectReady(gateway, "legacy");
    expect(upstream.requests("initialize")).toHaveLength(1);
  });
});

describe("a slow start", () => {
  test.each(OVER_STDIO)("of a minute does not make a $era server be given up", async (kind) => {
    const started = gate();
    const { upstream, gateway, clock } = await front(kind, {
      awaitDiscovery: false,
      server: { timeoutMs: 100_000 },
      prepare(server) {
        for (const probe of Object.values(PROBES))
          server.handlers[probe] = (context) => started.opened.then(() => server.answer(context));
      },
    });
    await arrival(upstream, 1, "server/discover");
    await clock.advance(60_000);
    await arrival(upstream, 1, "initialize");
    started.open();
    await gateway.discovered;
    expectReady(gateway, kind.era);
    expect(upstream.clients).toHaveLength(1);
  });

  test("of a modern server that ignores initialize does not wait for that answer", async () => {
    const started = gate();
    const { upstream, gateway, clock } = await front(STDIO.modern, {
      awaitDiscovery: false,
      server: { connectTimeoutMs: 3_000_000, timeoutMs: 3_000_000 },
      prepare(server) {
        server.handlers["server/discover"] = (context) => started.opened.then(() => server.answer(context));
        server.handlers.initialize = () => NEVER;
      },
    });
    await arrival(upstream, 1, "server/discover");
    await clock.advance(2000);
    await arrival(upstream, 1, "initialize");
    started.open();
    await advanceUntil(clock, 100, () => expectReady(gateway, "modern"));
  });

  test.each([0, 5000])("of %i ms leaves an SDK server of both eras usable as modern", async (ms) => {
    const signal = join(tempFolder(), "start");
    const entry = {
      command: process.execPath,
      args: [join(import.meta.dirname, "fixtures/dual-era.mjs"), signal],
    };
    const { gateway, clock, alice } = await serve(entry, { awaitDiscovery: false });
    await clock.advance(ms);
    writeFileSync(signal, "");
    await gateway.discovered;
    expectReady(gateway, "modern");
    expect(textOf(await alice.call("up__hello"))).toBe("hello");
  });
});

describe("a change of era", () => {
  test("from modern to legacy gives each caller a session of their own", async () => {
    const { upstream, alice, bob } = await front(MODERN);
    await alice.call("up__echo");
    upstream.era = "legacy";
    const results = await Promise.all(
      [alice, bob, alice, bob].map((host) => host.call("up__echo", { key: host.options.key })),
    );
    expect(results.filter(failureOf)).toEqual([]);
    const calls = callsTo(upstream).slice(1);
    expect(calls).toHaveLength(4);
    const pairs = calls.map(
      ({ client, params }) => `${upstream.clients.indexOf(client)} ${params.arguments.key}`,
    );
    expect(new Set(pairs).size).toBe(2);
    expect(new Set([upstream.clients[0], ...calls.map(({ client }) => client)]).size).toBe(3);
  });

  function refuseLegacy(upstream: Upstream, code: number): void {
    upstream.era = "modern";
    upstream.intercept = ({ headers }, response, message) =>
      !headers["mcp-method"] &&
      !!response
        .writeHead(400, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id: message?.id, error: { code, message: "No" } }));
  }

  test.each([-32020, -32022, -32602])("from legacy to modern is noticed from error %i", async (code) => {
    const { upstream, alice } = await front(LEGACY);
    await alice.call("up__echo");
    refuseLegacy(upstream, code);
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(callsTo(upstream).map(({ headers }) => headers["mcp-method"])).toEqual([undefined, "tools/call"]);
  });

  test.each(OVER_STDIO)(
    "from $era is found when a process starts, even if the old probe is ignored",
    async (kind) => {
      const { upstream, clock, alice } = await front(kind, { server: { connectTimeoutMs: 5000 } });
      upstream.era = kind.era === "modern" ? "legacy" : "modern";
      upstream.handlers[PROBES[kind.era]] = () => NEVER;
      const before = upstream.requests(PROBES[kind.era]).length;
      const call = alice.call("up__echo");
      await arrival(upstream, before + 1, PROBES[kind.era]);
      await clock.advance(5000);
      if (kind.era === "modern") await clock.advance(2000);
      expect(failureOf(await call)).toBeUndefined();
    },
  );

  test("is not supposed when one caller's process cannot start: the others keep theirs", async () => {
    const { upstream, gateway, clock, bob } = await front(STDIO.modern);
    const alice = await connect(gateway.url, "modern", {
      key: "alice-key",
      capabilities: { elicitation: {} },
    });
    await alice.call("up__echo");
    for (const probe of Object.values(PROBES))
      upstream.handlers[probe] = ({ client }) => (client.drop(), NEVER);
    let refused: any;
    void bob.call("up__echo").then((result) => (refused = result));
    await advanceUntil(clock, 20, () => expect(refused?.isError).toBe(true));
    upstream.handlers = {};
    await alice.call("up__echo");
    const [first, second] = callsTo(upstream);
    expect(second!.client).toBe(first!.client);
  });
});
