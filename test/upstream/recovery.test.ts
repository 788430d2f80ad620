import { describe, expect, test } from "vitest";
import { connect, ERAS } from "../kit/raw-host.js";
import { NEVER, RpcError, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { UPSTREAMS, type Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, front, isRunning, LEGACY, messagesOf, OVER_STDIO } from "./support.js";

const SESSIONS = UPSTREAMS.filter(({ era, transport }) => era === "legacy" && transport !== "stdio");

/** Has the server answer with `status` for the sessions that it knows now, as it would after a restart. */
function forgetSessions(upstream: Upstream, status: number, error?: object): void {
  const old = new Set(upstream.sessions.keys());
  upstream.intercept = ({ headers, url, method }, response, message) =>
    method === "POST" &&
    (old.has(headers["mcp-session-id"] as string) || old.has(url!)) &&
    !!response
      .writeHead(status, { "content-type": "application/json" })
      .end(error && JSON.stringify({ jsonrpc: "2.0", id: message.id, error }));
}

describe.each(SESSIONS)("a session over $transport", (kind) => {
  test.each([401, 403, 409, 410, 422])("that is answered with %i is begun again at once", async (status) => {
    const { upstream, alice } = await front(kind);
    await alice.call("up__echo");
    forgetSessions(upstream, status);
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    const [first, second, ...rest] = callsTo(upstream);
    expect(second!.client).not.toBe(first!.client);
    expect(rest).toEqual([]);
  });

  test.each([500, 503])("that is answered with %i is begun again for the next call", async (status) => {
    const { upstream, alice } = await front(kind);
    await alice.call("up__echo");
    forgetSessions(upstream, status);
    expect(failureOf(await alice.call("up__echo"))).toMatchObject({ mayHaveRun: true });
    expect(callsTo(upstream)).toHaveLength(1);
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  });

  test.each([401, 503])("outlasts a time in which every request gets %i", async (status) => {
    const { upstream, alice } = await front(kind);
    await alice.call("up__echo");
    upstream.intercept = (_request, response) => !!response.writeHead(status).end();
    expect(failureOf(await alice.call("up__echo"))).toBeDefined();
    upstream.intercept = undefined;
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    const [first, second] = callsTo(upstream);
    expect(second!.client).toBe(first!.client);
  });

  test.each([403, 500])("outlasts a %i for one call alone", async (status) => {
    const { upstream, alice } = await front(kind);
    upstream.intercept = (_request, response, message) =>
      message?.params?.arguments?.isBad === true && !!response.writeHead(status).end();
    await alice.call("up__echo");
    expect(failureOf(await alice.call("up__echo", { isBad: true }))).toBeDefined();
    await alice.call("up__echo");
    const [first, second] = callsTo(upstream);
    expect(second!.client).toBe(first!.client);
  });
});

test.each([200, 500])("a session that a JSON-RPC error under %i disowns is begun again", async (status) => {
  const { upstream, alice } = await front(LEGACY);
  await alice.call("up__echo");
  forgetSessions(upstream, status, { code: -32001, message: "Session not found" });
  expect((await alice.request("tools/call", { name: "up__echo" })).error.code).toBe(-32001);
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
});

test("a tool's own error about a session does not end one whose server knows no ping", async () => {
  const { upstream, alice } = await front(LEGACY, {
    prepare(server) {
      server.addTool("browse", () => new RpcError(-32603, "No browser session"));
      server.handlers.ping = () => new RpcError(-32603, "Unknown method");
    },
  });
  await alice.request("tools/call", { name: "up__browse" });
  await alice.call("up__echo");
  const [first, second] = callsTo(upstream);
  expect(second!.client).toBe(first!.client);
});

describe.each(OVER_STDIO)("a $era process whose host gives up on a call", (kind) => {
  const CHECK = kind.era === "legacy" ? "ping" : "server/discover";

  async function abandonCall(isHung: boolean) {
    const scene = await front(kind, { prepare: (server) => server.addTool("slow", () => NEVER) });
    const { upstream, alice } = scene;
    const call = alice.start("tools/call", { name: "up__slow" });
    const { client } = await arrival(upstream, 1);
    const checks = upstream.requests(CHECK).length;
    if (isHung) upstream.handlers[CHECK] = (each) => (each.client === client ? NEVER : upstream.answer(each));
    call.hangUp();
    await arrival(upstream, checks + 1, CHECK);
    return { ...scene, client };
  }

  test("is replaced if it has hung", async () => {
    const { upstream, gateway, clock, alice, client } = await abandonCall(true);
    await clock.advance(60_000);
    await until(() => expect(isRunning(client.process!.pid)).toBe(false));
    expect(messagesOf(gateway)).toContainEqual(expect.stringContaining("stopped answering"));
    await clock.advance(1000);
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(callsTo(upstream).at(-1)!.client).not.toBe(client);
  });

  test("is kept if it still answers", async () => {
    const { upstream, clock, alice, client } = await abandonCall(false);
    await alice.call("up__echo");
    await clock.advance(60_000);
    await alice.call("up__echo");
    expect(callsTo(upstream).at(-1)!.client).toBe(client);
  });
});

describe.each(UPSTREAMS)("a long call to a $era server over $transport", (kind) => {
  test.each(ERAS)("is kept alive by progress that a %s host did not ask for", async (era) => {
    const end = gate();
    const { upstream, gateway, clock } = await front(kind, {
      prepare: (server) => server.addTool("long", () => end.opened.then(() => text("done"))),
    });
    const host = await connect(gateway.url, era, { key: "alice-key" });
    const _meta = { "io.modelcontextprotocol/logLevel": "info" };
    const call = host.start("tools/call", { name: "up__long", _meta });
    const running = await arrival(upstream, 1);
    expect(running.params._meta?.progressToken).toBeDefined();
    await clock.advance(33_000);
    running.progress(1);
    running.log("info", "shows that the progress has arrived");
    await until(() => expect(call.messages).toHaveLength(1));
    await clock.advance(33_000);
    end.open();
    expect((await call.ended).messages).toMatchObject([
      { method: "notifications/message" },
      { result: text("done") },
    ]);
  });
});

describe.each(UPSTREAMS.filter(({ era }) => era === "legacy"))("a strict server over $transport", (kind) => {
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: { tools: {} } };
  const hasMembers = (declared: object) => Object.values(declared).some((each) => Object.keys(each).length);

  test.each([
    ["an error", () => new RpcError(-32603, 'Unrecognized field "form"')],
    ["silence", () => NEVER],
  ])("that meets members of a capability with %s is told the bare ones", async (_, refuse) => {
    const { upstream, gateway, clock } = await front(kind, {
      server: { connectTimeoutMs: 20_000, timeoutMs: 600_000, listTimeoutMs: 600_000 },
      prepare: (server) =>
        (server.handlers.initialize = (context) => {
          if (!hasMembers(context.params.capabilities)) return server.answer(context);
          if (refuse() === NEVER) void clock.advance(20_000);
          return refuse();
        }),
    });
    const host = await connect(gateway.url, "modern", { key: "alice-key", capabilities });
    expect(failureOf(await host.call("up__echo"))).toBeUndefined();
    expect(callsTo(upstream)[0]!.client.capabilities).toEqual({ elicitation: {}, sampling: {} });
  });
});

test.each(OVER_STDIO)("setting the date back does not put off a $era process's restart", async (kind) => {
  const { upstream, clock, alice } = await front(kind, {
    prepare: (server) => server.addTool("crash", ({ client }) => (client.drop(), NEVER)),
  });
  expect(failureOf(await alice.call("up__crash"))).toMatchObject({ code: "crashed" });
  clock.shiftDate(-3_600_000);
  await clock.advance(1000);
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  clock.shiftDate(7_200_000);
  await clock.advance(1000);
  await alice.call("up__echo");
  const [, second, third] = callsTo(upstream);
  expect(third!.client).toBe(second!.client);
});
