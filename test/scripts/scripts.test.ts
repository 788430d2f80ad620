import { readdirSync, readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { asking, form, PAIRINGS } from "../eras/support.js";
import { REDACT_ALL, textIn, TOKEN } from "../guards/support.js";
import { AUTH, tempFolder } from "../kit/gateway.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { run, scripting, views } from "./support.js";

test.each(PAIRINGS)(
  "a script chains calls, and stops at a server's question: $host host, $era $transport",
  async (pairing) => {
    const { host, written } = await scripting({}, { ask: asking([form()]) }, pairing);
    expect(await host.toolNames()).toContain("run_script");
    const code = `const all = await Promise.all([1, 2, 3].map((n) => call("up__same", { n })));
    return { sum: all.reduce((sum, { data }) => sum + data.n, 0), first: all[0].content[0].text };`;
    expect(textIn(await run(host, code))).toBe('{"sum":6,"first":"{\\"n\\":1}"}');
    const stopped = await run(
      host,
      `try { await call("up__ask") } finally { await call("up__write", { n: 1 }) }`,
    );
    expect(textIn(stopped)).toMatch(/line 1: a call needs a person.*\nup__ask \{\}/);
    expect(written).toEqual([]);
  },
);

test("code in a Markdown fence runs, and its lines keep their numbers", async () => {
  const { host } = await scripting();
  expect(textIn(await run(host, "```js\nreturn '```';\n```\n"))).toBe("```");
  expect(textIn(await run(host, "\r\n```\r\nnull.a;\r\n```"))).toContain("line 3");
});

test("only a view with scripts has the tool, and no wrapper or script gets round that", async () => {
  const { host, join } = await scripting();
  const plain = await join("modern");
  expect(await plain.toolNames()).not.toContain("run_script");
  expect((await plain.request("tools/call", { name: "run_script" })).error.message).toContain("Unknown tool");
  const wrapped = { name: "run_script", arguments: { code: "return 1" } };
  expect(textIn(await host.call("call_tool", wrapped))).toBe("1");
  expect((await host.call("call_read_only_tool", wrapped)).isError).toBe(true);
  for (const inner of [`"run_script", { code: "1" }`, `"call_tool", ${JSON.stringify(wrapped)}`])
    expect(textIn(await run(host, `await call(${inner})`))).toContain("cannot start another script");
});

test.each([
  ["confirm", {}],
  ["approve", { by: ["key:bob"] }],
])("a call that a %s guard holds stops the script, even inside try", async (action, rest) => {
  const { host, written } = await scripting({
    guards: [{ on: ["up/write"], when: "args.n == 2", action, ...rest }],
  });
  const result = await run(
    host,
    `for (const n of [1, 2, 3])\n  try { await call("up__write", { n }) } catch {}`,
  );
  expect([result.isError, written]).toEqual([true, [1]]);
  expect(textIn(result)).toMatch(
    /at line 2: a call needs a person.*\nup__write \{"n":2\}\nCalls so far:\n- up__write \{"n":1\}: ran$/,
  );
});

test("inner calls meet the rules, guards and rate limits, are audited, and are not cut", async () => {
  const dir = tempFolder();
  const { host, written, gateway } = await scripting(
    {
      access: [{ who: ["*"], allow: ["*"], deny: ["up/write"] }],
      guards: [REDACT_ALL],
      rateLimits: [{ on: ["up/same"], calls: 1, perMs: 60_000 }],
      results: { maxChars: 1000 },
      audit: { dir },
    },
    { long: () => text(`${TOKEN} ${"x".repeat(5000)}`) },
  );
  const code = `const said = [];
    for (const name of ["write", "same", "same"]) await call("up__" + name).catch((error) => said.push(error.message));
    const { text } = await call("up__long");
    return [...said, text.slice(0, 10), text.length];`;
  expect(JSON.parse(textIn(await run(host, code)))).toEqual([
    expect.stringContaining("Unknown tool"),
    expect.stringContaining("did not run"),
    "[redacted]",
    5011,
  ]);
  expect(written).toEqual([]);
  await gateway.stop();
  const audited = () =>
    readFileSync(joinPath(dir, readdirSync(dir)[0]!), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  await until(() =>
    expect(
      audited().map(({ caller, endpoint, name, decision }) => [caller, endpoint, name, decision].join(" ")),
    ).toEqual(
      ["write denied", "same allowed", "same rate_limited", "long allowed", "run_script allowed"].map(
        (each) => `key:alice lean ${each}`,
      ),
    ),
  );
});

test("a script's long answer is cut, and is read only while its tools are allowed", async () => {
  const results = { maxChars: 1000 };
  const { host, gateway, upstream } = await scripting({ results });
  const { _meta } = await run(host, `return (await call("up__same")).text.repeat(2000)`);
  const read = () => host.call("read_result", { id: _meta["mcp-manifold/result"].id });
  expect(textIn(await read())).toMatch(/^(\{\})+$/);
  const lean = { ...views.lean, exclude: ["up/same"] };
  gateway.reconfigure({ mcpServers: { up: upstream.config }, auth: AUTH, results, views: { lean } });
  expect((await read()).isError).toBe(true);
});

test("scripts give what a model would expect, and leave nothing behind", async () => {
  const { host, written } = await scripting(
    {},
    {
      id: () => text('{"id":12345678901234567891,"s":"12345678901234567891"}'),
      rows: () => ({ content: [...text('{"n":1}').content, ...text('{"n":2}').content] }),
      noted: () => ({ content: [...text('{"n":1}').content, ...text("Page 1 of 1").content] }),
      file: () => ({ content: [{ type: "resource", resource: { uri: "a://b", text: '{"n":3}' } }] }),
    },
  );
  for (const [code, expected] of <[string, RegExp][]>[
    [
      `const { data } = await call("up__id"); return [data, data.id + 1n]`,
      /^\[\{"id":12345678901234567891,"s":"12345678901234567891"},12345678901234567892]$/,
    ],
    [`return (await call("up__rows")).data`, /line 1: TypeError: the result has several JSON texts/],
    [`return [(await call("up__noted")).data.n, (await call("up__file")).data.n]`, /^\[1,3]$/],
    [`return new Map([["é😀", new Set([1])]])`, /^\{"é😀":\[1]}$/],
    [`return "a\\0b"`, /^a\0b$/],
    [`return "😀😀".slice(0, 3)`, /^😀\ufffd$/],
    [`throw new Error("x" + "😀".repeat(2000))`, /^\P{Cs}+$/u],
    [`return { a: call("up__same") }`, /was not awaited/],
    [
      `[1, 2].forEach(async (n) => { await call("up__same"); await call("up__write", { n }) })`,
      /^The script returned nothing/,
    ],
    [
      `await call("up__write", { n: 3 });\n\nnull.x`,
      /line 3: TypeError.*\nCalls so far:\n- up__write \{"n":3}: ran$/,
    ],
    [`1;\nawait call("up__fail")`, /line 2: Error: up__fail failed: no such row/],
    [`1;\nlet let = ;`, /line 2: SyntaxError.*\nNo call had run/],
    [`await new Promise(() => {})`, /nothing will settle/],
    [`globalThis.left = Object.prototype.left = 1; JSON.parse = null; return 1`, /^1$/],
    [`return [typeof left, ({}).left, typeof JSON.parse]`, /^\["undefined",null,"function"]$/],
    [
      `return [typeof process, typeof require, typeof fetch, typeof std, typeof os].join("")`,
      /^(undefined){5}$/,
    ],
    [`return null`, /^null$/],
    [`await import("node:fs")`, /could not load module/],
  ])
    expect.soft(textIn(await run(host, code)), code).toMatch(expected);
  expect(written.toSorted((a, b) => a - b)).toEqual([1, 2, 3]);
  const early = await run(host, `async function main() { await call("up__same"); null.x }\nmain()`);
  expect(early.content[1].text).toContain("without awaiting all its calls");
  expect((await run(host, `await call("up__same")`)).content).toHaveLength(1);
  expect((await run(host, `console.log("a", { b: 1 })`)).content[1].text).toBe('Logged:\na {"b":1}\n');
});

test.each([
  ["recurses", "const f = () => f() + 1; f()", /stack/i],
  ["nests data without end", `return JSON.parse("[".repeat(1e6))`, /stack/i],
  ["allocates objects", "const all = []; for (;;) all.push({ n: all.length })", /64 MiB/],
  ["allocates buffers", "const all = []; for (;;) all.push(new Uint8Array(1e6))", /64 MiB/],
  ["floods calls", `for (;;) try { call("up__write") } catch {}`, /more than 500 calls\nNo call had run/],
  ["returns too much", `return "x".repeat(2e6)`, /returned more than/],
  ["loops", "1;\nfor (;;) try { for (;;); } catch {}", /5 s of CPU/],
])("a script that %s is stopped, and the next one runs", { timeout: 180_000 }, async (_, code, expected) => {
  const { host } = await scripting();
  expect(textIn(await run(host, code))).toMatch(expected);
  expect(textIn(await run(host, "return 1"))).toBe("1");
});

test("time runs out in a slow built-in, and the report says what was under way", async () => {
  const { host, clock, written, waiting } = await scripting();
  const running = run(
    host,
    `call("up__wait"); await call("up__write", { n: 1 }); /(a+)+$/.test("a".repeat(60) + "!")`,
  );
  await until(() => expect([written.length, waiting.length]).toEqual([1, 1]));
  await clock.advance(50_000);
  expect(textIn(await running)).toMatch(/more than 50 s\nCalls so far:\n- up__wait \{}: may have run/);
  expect(textIn(await run(host, "return 1"))).toBe("1");
});

test("one caller's scripts wait for each other, not in another's way, and a host can cancel them", async () => {
  const { as, waiting, written } = await scripting();
  const host = await as("alice", "modern");
  const code = `try { await call("up__wait") } finally { await call("up__write", { n: 1 }) }`;
  const streams = Array.from({ length: 11 }, () =>
    host.start("tools/call", { name: "run_script", arguments: { code } }),
  );
  const refused = await Promise.race(streams.map(({ ended }) => ended));
  expect(textIn(refused.messages[0].result)).toContain("8 other scripts of yours already wait");
  await until(() => expect(waiting).toHaveLength(2));
  expect(textIn(await run(await as("bob"), "return 1"))).toBe("1");
  for (const stream of streams.toReversed()) stream.hangUp();
  await until(async () => expect(textIn(await run(host, "return 2"))).toBe("2"));
  for (const finish of waiting) finish();
  await run(host, `await call("up__same")`);
  expect(written).toEqual([]);
});
