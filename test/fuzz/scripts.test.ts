import fc from "fast-check";
import { expect, test } from "vitest";
import { textIn } from "../guards/support.js";
import { text } from "../kit/scripted-server.js";
import { run, scripting } from "../scripts/support.js";
import { mutate, mutations, sample } from "./mutation.js";

const VALUES = [
  ..."undefined null NaN -1n Symbol() [] {} [[]] call globalThis this arguments".split(" "),
  String.raw`"\ud800"`,
  String.raw`"\0"`,
  `'"'`,
  `'{"a":'`,
  `'[1]'`,
  `"é😀".repeat(999)`,
  `"up__same"`,
  `"up__held"`,
  `"up__denied"`,
  `"call_tool"`,
  `{ name: "up__held" }`,
  `{ name: "up__denied", arguments: "{}" }`,
  `{ toJSON: () => "text" }`,
  `{ get a() { throw this } }`,
  `{ then(resolve) { resolve(1); resolve(2) } }`,
  `new Proxy({}, { get() { throw null } })`,
  `(() => { const a = {}; return (a.a = a) })()`,
  `JSON.parse("[".repeat(200) + "]".repeat(200))`,
  `Object.create(null)`,
  `Promise.reject(1)`,
];
const BUILT_INS = [
  "JSON.stringify",
  "JSON.parse",
  "Object.prototype.toJSON",
  "Object.setPrototypeOf",
  "Error.prototype.toString",
  "Array.prototype.join",
  "Map.prototype.get",
  "Promise.prototype.then",
  "globalThis.String",
  "globalThis.Error",
];
const value = fc.constantFrom(...VALUES);
const tool = fc.constantFrom(`"up__same"`, `"up__held"`, `"up__denied"`, `"call_tool"`);
const statement = fc.oneof(
  fc.tuple(fc.oneof(tool, value), value).map(([name, args]) => `await call(${name}, ${args})`),
  fc.tuple(tool, value).map(([name, each]) => `call(${name}, { a: ${each} })`),
  fc.tuple(fc.constantFrom("return", "throw", "await", "console.log"), value).map(([a, b]) => `${a}(${b})`),
  fc
    .tuple(fc.constantFrom(...BUILT_INS), value)
    .map(([name, each]) => `${name} = function () { return ${each} }`),
);
const tried = fc.tuple(statement, fc.boolean()).map(([each, is]) => (is ? `try { ${each} } catch {}` : each));
const programs = fc.array(tried, { minLength: 1, maxLength: 5 }).map((lines) => lines.join(";\n"));
const damaged = fc
  .tuple(programs, fc.nat(80), fc.constantFrom("", "})", "}); (function () {", "/*", "`", "\0", "\ud800"))
  .map(([code, at, odd]) => code.slice(0, at) + odd + code.slice(at + 1));

function expectReport({ content, isError }: any, about: string): void {
  for (const block of content) expect(block.text, about).toMatch(/^\P{Cs}*$/u);
  if (isError) expect(content[0].text, about).toMatch(/^The script stopped(?!.*its thread failed)/);
}

test(
  "any script gets a report, and gets past neither a rule nor a person",
  { timeout: 300_000 },
  async () => {
    const config = {
      access: [{ who: ["*"], allow: ["*"], deny: ["up/denied"] }],
      guards: [{ on: ["up/held"], action: "confirm" }],
    };
    const { host, gateway, upstream } = await scripting(config, {
      held: () => text(1),
      denied: () => text(1),
    });
    for (const code of sample(fc.oneof(programs, programs, damaged), 400))
      expectReport(await run(host, code), code);
    const sent = upstream.requests("tools/call").map(({ params }) => params);
    expect(new Set(sent.map(({ name }) => name))).toEqual(new Set(["same"]));
    for (const { arguments: args } of sent) expect(args?.constructor).toBe(Object);
    expect(textIn(await run(host, `return (await call("up__same", { a: 1 })).data`))).toBe('{"a":1}');
    expect(gateway.logs.filter(({ level }) => level === "error")).toEqual([]);
  },
);

test("any JSON passes through a script to a server and back unchanged", async () => {
  let given = "";
  const { host } = await scripting({}, { get: () => text(given) });
  const code = `return (await call("up__same", (await call("up__get")).data)).data`;
  const digits = fc.stringMatching(/^[\d"\\ -]{16,40}$/);
  for (const each of sample(fc.tuple(fc.jsonValue({ stringUnit: "binary", maxDepth: 3 }), digits), 100)) {
    given = JSON.stringify({ each });
    expect(textIn(await run(host, code))).toBe(given);
  }
});

test("whatever a server answers, a script gets a report and a long result is cut", async () => {
  let answer = "";
  const config = { results: { maxChars: 1000 } };
  const { host, gateway } = await scripting(config, { odd: () => answer });
  const result = {
    content: [
      ...text({ pad: "x".repeat(2000) }).content,
      { type: "resource", resource: { uri: "a:b", text: "c" } },
    ],
    structuredContent: { rows: [1] },
    isError: false,
    _meta: { a: 1 },
  };
  for (const changes of sample(mutations, 100)) {
    answer = mutate(result, changes);
    expectReport(
      await run(host, `const { text, data } = await call("up__odd"); return [text, data]`),
      answer,
    );
    const { content } = await host.call("up__odd");
    if (Array.isArray(content))
      expect(content.map((block) => block?.text ?? "").join("").length, answer).toBeLessThanOrEqual(1000);
  }
  expect(gateway.logs.filter(({ level }) => level === "error")).toEqual([]);
});
