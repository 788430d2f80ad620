import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { Context, text } from "../kit/scripted-server.js";
import type { Upstream } from "../kit/upstream.js";
import { failureOf, front, LEGACY, MODERN, OVER_HTTP, OVER_STDIO } from "./support.js";

const reply = (id: number, value: string) => JSON.stringify({ jsonrpc: "2.0", id, result: text(value) });

/** Once a session has a GET stream, each POST gets 202 and its answer goes there. */
function answerOnStream(upstream: Upstream): void {
  upstream.intercept = async ({ headers }, response, message) => {
    const client = upstream.sessions.get(headers["mcp-session-id"] as string);
    if (!client?.push || !message) return false;
    await new Promise<void>((resolve) => response.writeHead(202).end("Accepted", resolve));
    const answer = await upstream.receive(
      new Context(upstream, client, JSON.stringify(message), client.push),
    );
    if (answer) client.push(answer);
    return true;
  };
}

test("after a 202, the answer is taken from the GET stream, and one too large fails only its call", async () => {
  const { alice } = await front(LEGACY, {
    limits: { maxResponseBytes: 10_000 },
    prepare(upstream) {
      answerOnStream(upstream);
      upstream.addTool("large", () => text("x".repeat(200_000)));
    },
  });
  expect(await alice.toolNames()).toEqual(["up__echo", "up__large"]);
  expect(textOf(await alice.call("up__large"))).toContain("limits.maxResponseBytes");
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
});

test.each([MODERN, LEGACY])("a 202 from a $era server with no GET stream fails at once", async (kind) => {
  const { alice } = await front(kind, {
    prepare: (upstream) =>
      (upstream.intercept = ({ method }, response, message) =>
        (method === "GET" || message?.method === "tools/call") &&
        !!response.writeHead(message ? 202 : 405).end()),
  });
  expect(textOf(await alice.call("up__echo"))).toMatch(/HTTP 202.*may have run/);
});

test.each(OVER_HTTP)("a cookie goes back within its session only ($era, $transport)", async (kind) => {
  let issued = 0;
  const cookies: unknown[] = [];
  const { alice, bob } = await front(kind, {
    server: { headers: { cookie: "tenant=acme" } },
    prepare: (upstream) =>
      (upstream.intercept = ({ headers: { cookie } }, response, message) => {
        if (message?.method === "tools/call") cookies.push(cookie);
        if (kind.era === "modern") response.setHeader("mcp-session-id", "ignored");
        if (!cookie!.includes("route"))
          response.setHeader("set-cookie", [`route=${++issued}; Path=/`, "tenant=other", "old=1; Max-Age=0"]);
      }),
  });
  for (const host of [alice, bob, alice, bob]) await host.call("up__echo");
  const [hers, his] = cookies;
  expect(cookies).toEqual([hers, his, hers, his]);
  if (kind.era === "modern") return expect([hers, his]).toEqual(["tenant=acme", "tenant=acme"]);
  for (const cookie of cookies) expect(cookie).toMatch(/^tenant=acme; route=\d+$/);
  expect(hers).not.toBe(his);
});

test("a session's cookie is replaced and deleted, and cookies do not pile up", async () => {
  const { upstream, alice } = await front(LEGACY);
  upstream.handlers.echo = ({ params, response, headers }) => {
    response!.setHeader("set-cookie", params.arguments.set);
    return text(headers.cookie ?? "");
  };
  const swap = async (...set: string[]) => textOf(await alice.call("up__echo", { set }));
  await swap("a=1", "b=1");
  expect(await swap("a=2", "b=; Expires=Thu, 01 Jan 1970 00:00:00 GMT")).toBe("a=1; b=1");
  expect(await swap(...Array.from({ length: 40 }, (_, n) => `c${n}=${"x".repeat(1000)}`))).toBe("a=2");
  expect((await swap("a=3")).length).toBeLessThan(8192);
});

test.each([undefined, "legacy"])(
  "an HTTP+SSE server that opens its stream for a POST too is found (era: %s)",
  async (era) => {
    const { alice } = await front(
      { era: "legacy", transport: "sse" },
      {
        server: { era },
        prepare: (upstream) =>
          (upstream.intercept = ({ method, url }, response) => {
            if (method !== "POST" || url !== "/mcp") return false;
            response.writeHead(200, { "content-type": "text/event-stream" });
            response.write("event: endpoint\ndata: /messages?session=unused\n\n");
            return true;
          }),
      },
    );
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  },
);

test.each([
  ["x-gzip", { "content-encoding": "x-gzip" }],
  ["x-gzip events", { "content-encoding": "X-Gzip", "content-type": "text/event-stream" }],
  ["20 KB of headers", { "x-padding": "x".repeat(20_000) }],
])("a reply with %s is read", async (_, headers) => {
  const { upstream, alice } = await front(MODERN);
  upstream.intercept = (_request, response, message) => {
    if (message?.method !== "tools/call") return false;
    const body =
      "content-type" in headers ? `data: ${reply(message.id, "read")}\n\n` : reply(message.id, "read");
    return !!response.writeHead(200, headers).end("content-encoding" in headers ? gzipSync(body) : body);
  };
  expect(textOf(await alice.call("up__echo"))).toBe("read");
});

test.each(OVER_STDIO)(
  "a reply after junk on its line is read, and a logged request is not ($era)",
  async (kind) => {
    const { upstream, alice, gateway } = await front(kind);
    const value = 'a } and a " and a \\';
    upstream.handlers.echo = ({ write, raw, message }) => {
      write(`Received: ${raw}`);
      write(`Loading {"50%... ${reply(message.id, value)}`);
      return text("too late");
    };
    expect(textOf(await alice.call("up__echo"))).toBe(value);
    expect(gateway.logs.map(({ message }) => message)).toContain('Loading {"50%...');
  },
);

test("a response that a process prints in its log is not taken for its reply", async () => {
  const { upstream, alice } = await front({ era: "legacy", transport: "stdio" });
  upstream.handlers.echo = async (context) => {
    const pong = await context.ask("ping", {}, context.message.id);
    context.write(`Received: ${JSON.stringify(pong)}`);
    return text("the reply");
  };
  expect(textOf(await alice.call("up__echo"))).toBe("the reply");
});
