import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { readText } from "../../src/config/reader/files.js";
import { REPOSITORY, SAMPLES } from "../config/support.js";
import { DIST } from "../kit/paths.js";
import { sandbox } from "./support.js";

const shipped = readFileSync(join(DIST, "config.schema.json"), "utf8");
const schema = JSON.parse(shipped);
const validate = new Ajv({ strictTypes: false }).compile(schema);
const errorsOf = (config: unknown) => (validate(config) ? [] : validate.errors);

test("the command prints the schema that is shipped", async () => {
  expect((await sandbox().run("schema")).stdout).toBe(shipped);
});

test.each(readdirSync(SAMPLES).filter((name) => name.endsWith(".json")))("it accepts %s", (name) => {
  expect(errorsOf(parse(readText(join(SAMPLES, name))))).toEqual([]);
});

test("it accepts the docs' examples, and variables for numbers", () => {
  const pages = ["README.md", ...readdirSync(join(REPOSITORY, "docs")).map((name) => `docs/${name}`)];
  const examples = pages
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) => [...readText(join(REPOSITORY, page)).matchAll(/```jsonc?\r?\n(.*?)```/gs)])
    .map(([, text = ""]) => parse(text.startsWith('"') ? `{ ${text} }` : text))
    .filter((example) => Object.keys(example ?? {})[0]! in schema.properties);
  expect(examples.length).toBeGreaterThan(5);
  for (const example of [...examples, { listen: { port: "${PORT}" } }])
    expect(
      errorsOf(example.servers ? example : { mcpServers: {}, ...example }),
      JSON.stringify(example),
    ).toEqual([]);
});

test.each([
  { mcpServers: {}, acess: [] },
  { mcpServers: { a: { command: "x", disabledTool: [] } } },
  { mcp: { servers: { a: { comand: "x" } } } },
  { mcpServers: {}, auth: { keys: [{ name: "a", grups: [] }] } },
  { mcpServers: {}, defaults: { isolation: "sharde" } },
  { mcpServers: {}, listen: { port: "eighty" } },
  {},
])("it rejects %j", (config) => {
  expect(validate(config)).toBe(false);
});
