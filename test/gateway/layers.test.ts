import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Layer, LayerCall } from "../../src/index.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, type Era } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const FAILURE = "mcp-manifold/failure";

async function behind(layers: Layer[], era: Era = "modern", settings: object = {}, server: object = {}) {
  const upstream = await startUpstream(era);
  upstream.handlers.echo = ({ params }) => text(params.arguments);
  upstream.resources.push({ uri: "file:///a", name: "a" });
  upstream.handlers["resources/read"] = () => ({
    contents: [{ uri: "file:///a", text: "A" }],
    ...upstream.hints,
  });
  const config = { auth: AUTH, mcpServers: { a: { ...upstream.config, ...server } }, ...settings };
  const gateway = await runGateway(config, { layers });
  const host = await connect(gateway.url, era, { key: "alice-key" });
  const sent = (method = "tools/call") =>
    upstream.received.filter(({ message }) => message.method === method);
  /** Calls `echo` with these very bytes as its arguments, and gives the response's. */
  const callRaw = async (args: string) => {
    const message = host.message("tools/call", { name: "a__echo", arguments: "ARGS" });
    return (await host.post(message, { body: JSON.stringify(message).replace('"ARGS"', args) }).ended).text;
  };
  return { upstream, gateway, host, sent, callRaw };
}

describe.each(ERAS)("for a %s host, a layer", (era) => {
  test("sees the routed call by every path, and none that the rules deny", async () => {
    const seen: LayerCall[] = [];
    const { gateway } = await behind([(call, next) => (seen.push({ ...call }), next(call))], era, {
      auth: { ...AUTH, admins: ["key:alice"] },
      access: [{ who: ["key:alice"], allow: ["*"] }],
      views: { all: {}, lean: { search: true } },
    });
    const at = (path: string, key = "alice-key") => connect(gateway.url + path, era, { key });
    await (await at("")).call("a__echo", { n: 1 });
    await (await at("/a")).call("echo", { n: 2 });
    await (await at("/all")).call("a__echo", { n: 3 });
    await (await at("/lean")).call("call_tool", { name: "a__echo", arguments: { n: 4 } });
    await fetch(`${gateway.origin}/admin/api/call`, {
      method: "POST",
      headers: { authorization: "Bearer alice-key", "content-type": "application/json" },
      body: JSON.stringify({ name: "a__echo", arguments: '{"n":5}' }),
    });
    await expect((await at("", "bob-key")).call("a__echo")).rejects.toThrow("-32602");
    const caller = { id: "key:alice", user: undefined, groups: [], scopes: [] };
    expect(seen).toEqual(
      [1, 2, 3, 4, 5].map((n) => ({ method: "tools/call", caller, server: "a", name: "echo", args: { n } })),
    );
  });

  test("refuses, which is audited and trips no breaker", async () => {
    const layer: Layer = (call, next) =>
      call.args.no ? { kind: "refused", message: "Ask Dana." } : next(call);
    const { gateway, host, sent } = await behind([layer], era, {}, { breaker: { failures: 2 } });
    for (let count = 0; count < 5; count++) {
      const result = await host.call("a__echo", { no: true });
      expect(result).toMatchObject({
        isError: true,
        _meta: { [FAILURE]: { code: "refused", mayHaveRun: false } },
      });
      expect(result.content[0].text).toMatch(/Ask Dana\. The call did not run\.$/);
    }
    expect(await host.call("a__echo", { n: 1 })).toMatchObject(text({ n: 1 }));
    expect(sent()).toHaveLength(1);
    await gateway.stop();
    const folder = join(gateway.folder, "data/audit");
    const [first] = readFileSync(join(folder, readdirSync(folder)[0]!), "utf8").split("\n");
    expect(JSON.parse(first!)).toMatchObject({
      server: "a",
      name: "echo",
      decision: "denied",
      outcome: "refused",
    });
  });

  test("that changes nothing leaves the bytes alone, and one that edits leaves the rest", async () => {
    const layer: Layer = async (call, next) => {
      const args = structuredClone(call.args);
      if (args.edit) args.edit = "done";
      const outcome = await next({ ...call, args });
      if (outcome.kind === "complete" && outcome.result.content && args.edit)
        outcome.result.extra = 2n ** 63n;
      return outcome;
    };
    const { upstream, sent, callRaw } = await behind([layer], era);
    const exact = '{"ids": [9007199254740993, 9007199254740992], "f": 1.0, "s": "\\u0041"}';
    upstream.handlers.echo = () => `{"content":[],"structuredContent":${exact}}`;
    expect(await callRaw(exact)).toContain(exact);
    expect(sent()[0]!.raw).toContain(`"arguments":${exact}`);
    const answer = await callRaw(`{"edit":1,"id":18446744073709551615,"kept":${exact}}`);
    expect(sent()[1]!.raw).toContain(`{"edit":"done","id":18446744073709551615,"kept":${exact}}`);
    expect(answer).toContain(exact);
    expect(answer).toContain('"extra":9223372036854775808');
  });

  test("runs again for the answer to a question, which still arrives", async () => {
    const kinds: string[] = [];
    const layer: Layer = async (call, next) => {
      const outcome = await next(call);
      kinds.push(outcome.kind);
      return outcome;
    };
    const { upstream, gateway } = await behind([layer], "legacy");
    upstream.handlers.echo = async (context) =>
      text((await context.ask("elicitation/create", QUESTION)).result);
    const host = await connect(gateway.url, era, { key: "alice-key", capabilities: { elicitation: {} } });
    const params = { name: "a__echo", arguments: {} };
    const answer = { action: "decline" };
    const first = await host.request("tools/call", params, {
      onMessage: ({ id, method }) => method && host.post({ jsonrpc: "2.0", id, result: answer }),
    });
    const { requestState, inputRequests } = first.result;
    const inputResponses = inputRequests && { [Object.keys(inputRequests)[0]!]: answer };
    const result = inputRequests
      ? await host.result("tools/call", { ...params, requestState, inputResponses })
      : first.result;
    expect(result).toMatchObject(text(answer));
    expect(kinds).toEqual(["pending", "complete"]);
  });
});

const QUESTION = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };

test("layers run outermost first, and a change in place counts", async () => {
  const mark =
    (name: string): Layer =>
    (call, next) => {
      (call.args.by as string[]).push(name);
      return next(call);
    };
  const assign: Layer = (call, next) => ((call.args = { ...call.args, last: true }), next(call));
  const { host } = await behind([mark("one"), mark("two"), assign]);
  expect(await host.call("a__echo", { by: [] })).toMatchObject(text({ by: ["one", "two"], last: true }));
});

test("the server gets the one value of a doubled key that the layer read", async () => {
  const { sent, callRaw } = await behind([(call, next) => (expect(call.args.path).toBe("/ok"), next(call))]);
  await callRaw('{"path":"/other","path":"/ok"},"Arguments":{"path":"/other"}');
  expect(sent()[0]!.raw).not.toContain("/other");
});

test("large numbers stay exact when items move, or else the call fails unsent", async () => {
  const layer: Layer = (call, next) =>
    next({ ...call, args: { rows: (call.args.rows as unknown[]).slice(1) } });
  const { sent, callRaw } = await behind([layer]);
  await callRaw('{"rows":[{"id":9007199254740992},{"id":9007199254740993},18446744073709551615]}');
  expect(sent()[0]!.raw).toContain('{"rows":[{"id":9007199254740993},18446744073709551615]}');
  expect(await callRaw('{"rows":[9007199254740992,9007199254740993]}')).toContain('"code":"internal"');
  expect(sent()).toHaveLength(1);
});

test("a cached read passes the layers, and one caller's rewritten copy reaches no other", async () => {
  const layer: Layer = async (call, next) => {
    const outcome = await next(call);
    if (outcome.kind === "complete") (outcome.result.contents as any)[0].text += ` for ${call.caller.id}`;
    return outcome;
  };
  const { gateway, sent } = await behind([layer]);
  for (const name of ["alice", "bob"]) {
    const host = await connect(`${gateway.url}/a`, "modern", { key: `${name}-key` });
    expect((await host.result("resources/read", { uri: "file:///a" })).contents[0].text).toBe(
      `A for key:${name}`,
    );
  }
  expect(sent("resources/read")).toHaveLength(1);
});

test.each<[string, Layer, boolean]>([
  ["throws", () => JSON.parse("private detail"), false],
  [
    "rejects after next",
    (call, next) => next(call).then(() => Promise.reject(new Error("private detail"))),
    true,
  ],
  ["returns nothing", (() => undefined) as any, false],
  ["changes the name", (call, next) => next({ ...call, name: "other" }), false],
  [
    "changes the caller's groups",
    (call, next) => ((call.caller.groups as string[]).push("x"), next(call)),
    false,
  ],
  ["gives args that are no object", (call, next) => next({ ...call, args: [] as any }), false],
  ["gives args that hold themselves", (call, next) => ((call.args.self = call.args), next(call)), false],
  ["gives a map for args", (call, next) => next({ ...call, args: new Map([["n", 1]]) as any }), false],
  ["gives a result with no content", () => ({ kind: "complete", result: {} }), false],
  ["calls next twice", (call, next) => next(call).then(() => next(call)), true],
])("a layer that %s fails that call alone", async (_what, bad, mayHaveRun) => {
  const { gateway, host, sent } = await behind([
    (call, next) => (call.args.bad ? bad(call, next) : next(call)),
  ]);
  const result = await host.call("a__echo", { bad: true });
  expect(result._meta[FAILURE]).toMatchObject({ code: "internal", mayHaveRun });
  expect(JSON.stringify(result)).not.toContain("private");
  expect(sent()).toHaveLength(Number(mayHaveRun));
  expect(await host.call("a__echo", { n: 1 })).toMatchObject(text({ n: 1 }));
  expect(JSON.stringify(gateway.logs)).toContain("a layer failed");
});

test("a layer may answer for a server that has timed out, or before it does", async () => {
  const layer: Layer = async (call, next) => {
    const sending = next(call);
    const outcome = call.args.early ? undefined : await sending;
    return { kind: "complete", result: text(outcome?.kind === "failed" ? outcome.code : "early") };
  };
  const { upstream, host } = await behind([layer], "legacy", {}, { timeoutMs: 200 });
  upstream.handlers.echo = () => NEVER;
  expect(await host.call("a__echo")).toMatchObject(text("timeout"));
  expect(await host.call("a__echo", { early: true })).toMatchObject(text("early"));
});

test("a layer that hangs does not hold up the close", async () => {
  let hasArrived = false;
  const { gateway, host } = await behind([() => ((hasArrived = true), NEVER)]);
  const calling = host.call("a__echo");
  await until(() => expect(hasArrived).toBe(true));
  await gateway.stop({ drain: false });
  expect((await calling)._meta[FAILURE]).toMatchObject({ code: "shutting_down", mayHaveRun: false });
});
