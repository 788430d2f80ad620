import { readdirSync, readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { isUnder } from "../../src/guards/conditions/is-under.js";
import { onlyError, failure } from "../config/support.js";
import { asking, form, PAIRINGS, retryOf, stage } from "../eras/support.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { callRaw, REDACT_ALL, refuserOf, textIn, TOKEN } from "./support.js";

const NO_DROP = { name: "no-drop", on: ["up/sql"], when: "args.sql.matches('(?i)drop')", action: "deny" };
const sql = () => text("ran");

test.each(PAIRINGS)(
  "a denial says why, and nothing is sent: $host host, $era $transport",
  async (pairing) => {
    const guards = [{ ...NO_DROP, message: "Ask the data team" }];
    const { upstream, join } = await stage({ ...pairing, tools: { sql }, config: { guards } });
    const host = await join(pairing.host);
    const refused = await host.call("up__sql", { sql: "DROP table t" });
    expect(textIn(refused)).toContain('a guard refused "sql": Ask the data team. The call did not run.');
    expect([refused.isError, refuserOf(refused)]).toEqual([true, "no-drop"]);
    expect(textIn(await host.call("up__sql", {}))).toContain("could not be evaluated");
    expect(upstream.requests("tools/call")).toEqual([]);
    expect(textIn(await host.call("up__sql", { sql: "select 1" }))).toBe("ran");
  },
);

test("guards hold at a server's endpoint, in views, in search views and in the console", async () => {
  const config = {
    guards: [NO_DROP],
    views: { all: {}, lean: { search: true } },
    auth: { ...AUTH, admins: ["key:alice"] },
  };
  const { upstream, join, gateway } = await stage({ era: "modern", tools: { sql }, config });
  const at = (path: string) => join("modern", {}, "alice", path);
  const args = { sql: "drop table t" };
  const tried = await fetch(`${gateway.origin}/admin/api/call`, {
    method: "POST",
    headers: {
      authorization: "Bearer alice-key",
      "content-type": "application/json",
      origin: gateway.origin,
    },
    body: JSON.stringify({ name: "up__sql", arguments: JSON.stringify(args) }),
  });
  const results = [
    await (await at("/up")).call("sql", args),
    await (await at("/all")).call("up__sql", args),
    await (await at("/lean")).call("call_tool", { name: "up__sql", arguments: args }),
    JSON.parse(((await tried.json()) as any).json),
  ];
  expect(results.map(refuserOf)).toEqual(Array(4).fill("no-drop"));
  expect(upstream.requests("tools/call")).toEqual([]);
});

test("guards judge what a program's layer has rewritten", async () => {
  const upstream = await startUpstream("modern");
  upstream.addTool("sql", sql);
  const { url } = await runGateway(
    { mcpServers: { up: upstream.config }, guards: [NO_DROP] },
    { layers: [(call, next) => next({ ...call, args: { sql: "drop" } })] },
  );
  expect(refuserOf(await (await connect(url, "modern")).call("up__sql", { sql: "select" }))).toBe("no-drop");
});

test("prompts and reads are judged for each caller, even from the cache and under another spelling", async () => {
  const guards = [
    { on: ["up/ask"], when: "args.topic == 'pay'", action: "deny" },
    { on: ["up/file:///hr/*"], who: ["key:bob"], action: "deny" },
    {
      on: ["up/file:///*"],
      when: "caller.id == 'key:carol' && args.uri.isUnder('file:///hr')",
      action: "deny",
    },
  ];
  const { join } = await stage({ era: "modern", config: { guards } });
  const [alice, bob, carol] = await Promise.all(
    ["alice", "bob", "carol"].map((name) => join("modern", {}, name, "/up")),
  );
  const prompt = (topic: unknown) => alice!.request("prompts/get", { name: "ask", arguments: { topic } });
  expect((await prompt("pay")).error.code).toBe(-31016);
  expect((await prompt(["pay"])).error.message).toContain("args.topic must be of type string");
  expect((await prompt("lunch")).result.messages).toHaveLength(1);
  for (const uri of ["file:///hr/pay", "file:///x/../hr/pay", "file:///%68r/pay"]) {
    await alice!.result("resources/read", { uri });
    for (const host of [bob!, carol!])
      expect((await host.request("resources/read", { uri })).error.code).toBe(-31016);
  }
  await carol!.result("resources/read", { uri: "file:///hr-public/menu" });
});

test.each(["modern", "legacy"] as const)(
  "a later round cannot bring other arguments (%s server)",
  async (era) => {
    const guards = [{ ...REDACT_ALL, when: "args.raw == false" }];
    const tools = { ask: asking([form(TOKEN)]) };
    const host = await (await stage({ era, tools, config: { guards } })).join("modern");
    const params = { name: "up__ask", arguments: { raw: false } };
    const first = await host.result("tools/call", params);
    const swapped = await host.request("tools/call", retryOf({ ...params, arguments: { raw: true } }, first));
    expect(swapped.error.message).toContain("Invalid requestState");
    expect((await host.result("tools/call", retryOf(params, first))).isError).toBeUndefined();
  },
);

test("arguments that a server might read differently are refused", async () => {
  const inputSchema = {
    type: "object",
    properties: {
      force: { type: "boolean" },
      dryRun: { anyOf: [{ type: "boolean" }, { type: "null" }] },
      mode: { enum: ["keep", "wipe"] },
      id: { type: "integer" },
      rows: { type: "array", items: { $ref: "#/$defs/row" } },
    },
    $defs: { row: { type: "object", properties: { name: { type: "string" } }, additionalProperties: false } },
  };
  const when =
    "has(args.force) && args.force || has(args.hidden) || has(args.id) && args.id == 9007199254740993";
  const config = { guards: [{ on: ["up/push"], when, action: "deny" }] };
  const { upstream, join } = await stage({
    era: "modern",
    tools: { push: sql },
    definitions: { push: { inputSchema } },
    config,
  });
  const host = await join("modern");
  const say = async (args: string) => textIn((await callRaw(host, "up__push", `"arguments":${args}`)).result);
  const refusals: [string, string][] = [
    ['{"force":"true"}', "args.force must be of type boolean"],
    ['{"Force":true}', 'args.Force must be spelt "force"'],
    ['{"dry_run":true}', 'must be spelt "dryRun"'],
    ['{"HIDDEN":1}', 'must be spelt "hidden"'],
    ['{"force":true,"f\\u006frce":false}', "args.force is given twice"],
    ['{"mode":"WIPE"}', 'one of ["keep","wipe"]'],
    ['{"id":1.5}', "of type integer"],
    ['{"id":1e999}', "too large"],
    ['{"id":9007199254740993}', "not allowed when"],
    ['{"dryRun":0}', "of type boolean or of type null"],
    ['{"rows":[{"name":"a"},{"name":1}]}', "args.rows[1].name must be of type string"],
    ['{"rows":[{"other":1}]}', "not in the tool's inputSchema"],
    ['{"__proto__":{"force":true}}', "__proto__"],
    ['{"note":"dr\\ud800op"}', "not valid Unicode"],
    [`{"note":"${"x".repeat(20_000)}","force":true}`, "not allowed when"],
  ];
  for (const [args, why] of refusals) expect(await say(args)).toContain(why);
  expect(upstream.requests("tools/call")).toEqual([]);

  const plain = `{"force":false, "dryRun":null,"id":12345678901234567,"$typeName":"x","constructor":1,"note":"${"é".repeat(9000)}"}`;
  await callRaw(host, "up__push", `"Arguments":{"force":true},"arguments":${plain}`);
  const [sent] = upstream.requests("tools/call");
  expect(sent!.raw).toContain(`"arguments":${plain}`);
  expect(sent!.raw).not.toContain("Arguments");
});

test("a mistyped argument draws the guard even where the schema gives no type", async () => {
  const guards = [{ on: ["*"], when: "args.force == true || args.port in [22, 23]", action: "deny" }];
  const host = await (await stage({ era: "modern", config: { guards } })).join("modern");
  const refuser = async (force: unknown, port: unknown) =>
    refuserOf(await host.call("up__echo", { force, port }));
  expect([await refuser(false, 80), await refuser(null, 80.5)]).toEqual([undefined, undefined]);
  for (const [force, port] of [
    ["true", 80],
    [1, 80],
    [false, "22"],
    [false, 22],
  ])
    expect(await refuser(force, port)).toBe("guards[0]");
});

test("a dry run changes nothing, and every verdict is audited and counted", async () => {
  const guards = [
    { ...NO_DROP, name: "trial", dryRun: true },
    { on: ["up/sql"], action: "confirm", dryRun: true },
    { ...REDACT_ALL, dryRun: true },
    { on: ["up/echo"], action: "deny" },
  ];
  const config = { guards, auth: { ...AUTH, admins: ["key:alice"] } };
  const { join, gateway } = await stage({ era: "modern", tools: { sql: () => text(TOKEN) }, config });
  const host = await join("modern");
  expect(textIn(await host.call("up__sql", { sql: "drop" }))).toBe(TOKEN);
  await host.call("up__echo");
  const scrape = await fetch(`${gateway.origin}/metrics`, { headers: { authorization: "Bearer alice-key" } });
  const metrics = await scrape.text();
  expect(metrics).toMatch(/^manifold_guard_verdicts_total\{.*guard="trial".*\} 1$/m);
  expect(metrics.match(/^manifold_guard_verdicts_total.*dry_run="true"/gm)).toHaveLength(3);
  await gateway.stop();
  const dir = joinPath(gateway.folder, "data/audit");
  const lines = readFileSync(joinPath(dir, readdirSync(dir)[0]!), "utf8")
    .trim()
    .split("\n");
  expect(lines.map((line) => JSON.parse(line)).filter(({ method }) => method === "tools/call")).toMatchObject(
    [
      {
        decision: "allowed",
        guards: [
          { guard: "trial", action: "deny", verdict: "denied", dryRun: true },
          { guard: "guards[1]", verdict: "asked", dryRun: true },
          { guard: "guards[2]", verdict: "redacted", dryRun: true },
        ],
      },
      { decision: "denied", guards: [{ guard: "guards[3]", action: "deny", verdict: "denied" }] },
    ],
  );
});

test.each([
  ["/srv/repo", "/srv/repo", true],
  ["/srv/repo/a/../b c.txt", "/srv/repo/", true],
  ["//srv/./repo//a", "/srv/repo", true],
  ["/srv/repo/100%.txt", "/srv/repo", true],
  ["/anything", "/", true],
  ["docs/a", "docs", true],
  ["c:/Repo/a", "C:\\repo", true],
  ["https://example.com/docs/a?x=1", "https://example.com/docs", true],
  ["/srv/repo-old/a", "/srv/repo", false],
  ["/srv/repo/../secret", "/srv/repo", false],
  ["/srv/repo/..", "/srv/repo", false],
  ["C:\\repo\\..\\x", "C:\\repo", false],
  ["/srv/repo/%2e%2e/secret", "/srv/repo", "unknown"],
  ["/srv/repo/a\\..\\..\\secret", "/srv/repo", "unknown"],
  ["/etc/passwd\0/../../srv/repo/a", "/srv/repo", "unknown"],
  ["/ETC/passwd", "/etc", "unknown"],
  [" /etc/passwd", "/etc", "unknown"],
  ["../etc/passwd", "/etc", "unknown"],
  ["~/.ssh/id", "/home/ann", "unknown"],
  ["../docs/a", "docs", "unknown"],
  ["https://evil.test/../example.com/docs", "https://example.com/docs", "unknown"],
])("isUnder(%j, %j) is %s", (path, folder, expected) => {
  if (expected === "unknown") expect(() => isUnder(path, folder)).toThrow(/^the path/);
  else expect(isUnder(path, folder)).toBe(expected);
});

test.each([
  [{ when: "args.a ==" }, "mistake at character 8"],
  [{ when: "arg.a == 1" }, 'did you mean "args"?'],
  [{ when: "args.a.isUndr('/x')" }, 'did you mean "isUnder"?'],
  [{ when: "isUnder(args.a, '/x')" }, "not called like this"],
  [{ when: "'a' in caller.group" }, 'did you mean "groups"?'],
  [{ when: "args.a.matches('(?=a)')" }, "not a regular expression"],
  [{ when: "args.a.matches(args.b)" }, "not written out"],
  [{ when: "size(args.a)" }, "never true or false"],
  [{ on: ["nowhere/*"] }, "matches no server"],
  [{ on: [] }, '"on" is empty'],
  [{ find: ["cards"] }, 'means nothing to a "deny" guard'],
  [{ action: "redact" }, "does not say what to redact"],
  [{ action: "redact", patterns: ["(a)\\1"] }, "not a regular expression"],
  [{ action: "webhook" }, '"url" is missing'],
  [{ action: "webhook", url: "http://example.com/" }, "use https"],
])("the guard %j is a config error", (guard, problem) => {
  expect(onlyError({ guards: [{ on: ["*"], action: "deny", ...guard }] })).toContain(problem);
});

test("a mistake in a condition is pointed at", () => {
  const line = `"when": "args.a == 1 && tol == 'x'" }] }`;
  const { issues } = failure(`{ "mcpServers": {}, "guards": [{ "on": ["*"], "action": "deny",\n${line}`);
  expect(issues).toMatchObject([{ line: 2, column: line.indexOf("tol") + 1 }]);
});
