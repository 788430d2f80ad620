// A script's calls, beside the rest of the gateway.
import { expect, test } from "vitest";
import type { Layer } from "../../src/index.js";
import { adminApi, ADMINS } from "../admin/api-support.js";
import { sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { ASK, asking, converse, form, PAIRINGS, valueIn } from "../eras/support.js";
import { textIn } from "../guards/support.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { NEVER, RpcError, text, type Handler } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { hostWith, signedIn, startGateway } from "../personal-keys/support.js";
import { tally, usageAt } from "../usage/support.js";
import { run, scripting, views } from "./support.js";

const WAIT_THEN_WRITE = `await call("up__wait"); await call("up__write", { n: 1 }); return "done"`;
const callsAt = async (origin: string): Promise<any[]> => (await adminApi(origin)("calls")).body.calls;

test("they are counted in usage, and listed under the script's request id", async () => {
  const { host, gateway } = await scripting({ auth: ADMINS });
  await run(host, `await call("up__same"); await call("up__fail").catch(() => {})`);
  await run(host, `await call("up__same")`);
  expect(tally(await usageAt(gateway.origin)("?by=tool"))).toMatchObject({
    "up/same": [2, 0],
    "up/fail": [1, 1],
  });
  const calls = await callsAt(gateway.origin);
  const found = (await adminApi(gateway.origin)(`calls?name=${calls.at(-1).requestId}`)).body.calls;
  expect(found.map(({ name }: any) => name)).toEqual(["run_script", "fail", "same"]);
});

test("they carry the host's trace context to the server", async () => {
  const { host, upstream } = await scripting();
  const _meta = { traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01`, baggage: "team=ops" };
  await host.request("tools/call", { name: "run_script", arguments: { code: `call("up__same")` }, _meta });
  expect(upstream.requests("tools/call")[0]!.params._meta).toMatchObject(_meta);
});

test("admins see a script's error, which quotes arguments and results, only with audit.arguments", async () => {
  const code = `throw new Error((await call("up__same", { salary: 1234 })).text)`;
  const quiet = await scripting({ auth: ADMINS });
  expect(textIn(await run(quiet.host, code))).toContain("salary");
  await quiet.host.call("call_tool", { name: "run_script", arguments: { code } });
  expect(JSON.stringify(await callsAt(quiet.gateway.origin))).not.toContain("salary");
  const audited = await scripting({ auth: ADMINS, audit: { arguments: true } });
  await run(audited.host, code);
  expect((await callsAt(audited.gateway.origin))[0].cause.text).toContain("salary");
});

test("they are no larger than a host's request may be", async () => {
  const { host, written } = await scripting({ limits: { maxRequestBytes: 2000 } });
  const result = await run(host, `await call("up__write", { n: 1, pad: "x".repeat(2000) })`);
  expect(textIn(result)).toMatch(/limits.maxRequestBytes.*\nNo call had run/);
  expect(written).toEqual([]);
});

test("a program's layers see them, and can refuse them", async () => {
  const upstream = await startUpstream("modern");
  const seen: string[] = [];
  const layer: Layer = (call, next) => {
    seen.push(`${call.caller.id} ${call.server}/${call.name}`);
    return call.args.no ? { kind: "refused", message: "Not today" } : next(call);
  };
  const config = { mcpServers: { up: upstream.config }, auth: AUTH, views };
  const { url } = await runGateway(config, { layers: [layer] });
  const host = await connect(`${url}/lean`, "legacy", { key: "bob-key" });
  const result = await run(host, `await call("up__echo"); await call("up__echo", { no: true })`);
  expect(textIn(result)).toContain("Not today. The call did not run.");
  expect(seen).toEqual(["key:bob up/echo", "key:bob up/echo"]);
});

test("a read-only personal key writes nothing by a script, and shares no kept result with its owner", async () => {
  const { url, origin } = await startGateway({ views, results: { maxChars: 1000 } });
  const key = await (await signedIn(origin, "bob-key")).makeKey({ readOnly: "on" });
  const [narrow, owner] = [hostWith(`${url}/lean`, key), hostWith(`${url}/lean`, "bob-key")];
  const result = await run(narrow, `await call("docs__read"); await call("docs__write")`);
  expect(textIn(result)).toMatch(/docs__write failed: Unknown tool/);
  const { id } = (await run(owner, `return "x".repeat(5000)`))._meta["mcp-manifold/result"];
  expect((await narrow.call("read_result", { id })).isError).toBe(true);
  expect((await owner.call("read_result", { id })).isError).toBeUndefined();
});

test.each([
  ["denies the tool", { access: [{ who: ["*"], allow: ["*"], deny: ["up/write"] }] }, /Unknown tool/],
  ["adds a guard", { guards: [{ on: ["up/write"], action: "confirm" }] }, /needs a person/],
  ["removes the key", { auth: { keys: AUTH.keys.slice(1) } }, /no longer admitted/],
  ["removes the view", { views: {} }, /Unknown tool/],
])("a reload that %s holds for a running script", async (_, change, expected) => {
  const { host, gateway, upstream, waiting, written } = await scripting();
  const running = run(host, WAIT_THEN_WRITE);
  await until(() => expect(waiting).toHaveLength(1));
  const mcpServers = { up: { ...upstream.config, era: upstream.era } };
  gateway.reconfigure({ mcpServers, auth: AUTH, views, ...change });
  waiting[0]!();
  expect(textIn(await running)).toMatch(expected);
  expect(written).toEqual([]);
});

test("a gateway that is stopping lets a script finish", async () => {
  const { host, gateway, waiting, written } = await scripting();
  const running = run(host, WAIT_THEN_WRITE);
  await until(() => expect(waiting).toHaveLength(1));
  const stopped = gateway.stop();
  waiting[0]!();
  expect([textIn(await running), written]).toEqual(["done", [1]]);
  await stopped;
});

test.each(PAIRINGS)(
  "a question frees its server, and the call can be made directly: $host, $era $transport",
  async (pairing) => {
    const { host, upstream } = await scripting({}, { ask: asking([form()]) }, pairing);
    const code = `await Promise.allSettled([call("up__ask"), call("up__same"), call("up__ask")])`;
    expect(textIn(await run(host, code))).toMatch(/needs a person.*\nup__ask/s);
    expect(upstream.requests("tools/call").filter(({ params }) => params.inputResponses)).toEqual([]);
    expect(valueIn((await converse(host, "tools/call", ASK)).result)).toMatchObject([[{ action: "accept" }]]);
  },
);

test("a call that only carried another's question is not named as the one to make again", async () => {
  const pairing = PAIRINGS.find(({ era, transport }) => era === "legacy" && transport === "stdio");
  const ask: Handler = async (context) => {
    await until(() => expect(waiting).toHaveLength(1));
    return asking([form()])(context);
  };
  const { host, waiting } = await scripting({}, { ask }, pairing);
  const result = await run(host, `await Promise.all([call("up__ask"), call("up__wait")])`);
  expect(textIn(result)).toMatch(
    /did not say which\. Any of these may have run.*\nup__ask \{}\nup__wait \{}\n/,
  );
});

test("a server that sends the user to a page stops the script", async () => {
  const elicitations = [{ mode: "url", elicitationId: "1", url: "https://example.com", message: "Pay" }];
  const pay = () => new RpcError(-32042, "Visit first", { elicitations });
  const { host } = await scripting(
    {},
    { pay },
    PAIRINGS.find(({ era }) => era === "legacy"),
  );
  expect(textIn(await run(host, `try { await call("up__pay") } catch {}`))).toContain("needs a person");
});

test.each(SDKS)("SDK %s cancels a script, and the server hears of it", async (sdk) => {
  const upstream = await startUpstream("legacy");
  upstream.addTool("hang", () => NEVER);
  const { url } = await runGateway({ mcpServers: { up: upstream.config }, views });
  const host = await sdkHost(sdk, `${url}/lean`);
  const controller = new AbortController();
  const params = { name: "run_script", arguments: { code: `await call("up__hang")` } };
  const options = { signal: controller.signal };
  const running = host.callTool(params, ...(sdk === "1.x" ? [undefined, options] : [options]));
  await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
  controller.abort();
  await expect(running).rejects.toThrow(/abort/i);
  await until(() => expect(upstream.requests("notifications/cancelled")).toHaveLength(1));
});

test("results that a script has dropped free its memory", async () => {
  const { host } = await scripting({}, { large: () => text("é".repeat(1_000_000)) });
  const code = `let sum = 0; for (let n = 0; n < 50; n++) sum += (await call("up__large")).text.length; return sum`;
  expect(textIn(await run(host, code))).toBe("50000000");
});
