import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema, defaultsSchema, limitsSchema } from "../../src/config/schema.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { loadOnAnyMachine, CERTIFICATE, CERTIFICATE_KEY, load, REPOSITORY } from "./support.js";

const read = (page: string): string => readFileSync(join(REPOSITORY, page), "utf8");
const pages = ["README.md", ...readdirSync(join(REPOSITORY, "docs")).map((name) => `docs/${name}`)].filter(
  (page) => page.endsWith(".md") && existsSync(join(REPOSITORY, page)),
);

/** Tells a config from other JSON, such as a message or a log line, by its first key. */
function isConfig(text: string): boolean {
  const firstKey = /"([^"]+)"\s*:/.exec(text)?.[1] ?? "";
  return firstKey in configSchema.shape || /"(mcpServers|servers)"\s*:\s*\{/.test(text);
}

const examples = pages.flatMap((page) =>
  Array.from(read(page).matchAll(/```jsonc?\r?\n(.*?)```/gs), ([, text = ""]) => text)
    .filter(isConfig)
    .map((text, index) => ({ page, number: index + 1, text })),
);

/** The servers and callers that a fragment about rules takes for granted. */
function surroundingsOf(fragment: string): string {
  const named = new Set(Array.from(fragment.matchAll(/"([a-z]+)\/(?:[^"]*\*|\w+)"/g), ([, name]) => name));
  const server = { url: "https://example.com/mcp", trustAnnotations: true };
  const servers = Object.fromEntries([...named].map((name) => [name, server]));
  const oidc = { issuer: "https://login.example.com", audience: "https://mcp.example.com/mcp" };
  const auth = { keys: [{ name: "ci", key: "a-key-that-is-long-enough" }], oidc };
  const needsAuth = fragment.includes('"who"') && !fragment.includes('"auth"');
  return `"mcpServers": ${JSON.stringify(servers)}, ${needsAuth ? `"auth": ${JSON.stringify(auth)},` : ""}`;
}

test("the reference has examples", () => {
  expect(examples.map(({ page }) => page)).toContain("docs/configuration.md");
});

test.each(examples)("config example $number in $page loads with no warning", ({ text }) => {
  // An example may leave out the outer braces and the servers, and names variables and files that its reader supplies.
  const object = text.trimStart().startsWith('"') ? `{ ${text} }` : text;
  const whole = /"(mcpServers|servers)"/.test(text)
    ? object
    : object.replace("{", `{ ${surroundingsOf(text)}`);
  const runnable = whole
    .replace(/"(cert|ca)": "[^"]*"/g, '"$1": "cert.pem"')
    .replace(/("tls": \{[^}]*"key"): "[^"]*"/, '$1: "key.pem"')
    .replace(/"envFile": "[^"]*"/g, '"envFile": ".env"')
    .replace("${file:${dataDir}/secret}", "${file:secret}");
  const names = Array.from(text.matchAll(/\$\{(?:env:)?([A-Z_\d]+)\}/g), ([, name]) => name);
  const env = Object.fromEntries(names.map((name) => [name, `the-value-of-variable-${name}`]));
  const files = {
    "teams/data.json": '{ "mcpServers": {} }',
    "cert.pem": CERTIFICATE,
    "key.pem": CERTIFICATE_KEY,
    ".env": "",
    secret: "0f".repeat(32),
  };
  expect(load(runnable, { env, files }).warnings).toEqual([]);
});

test("the reference names every key", () => {
  const reference = read("docs/configuration.md");
  const keys: string[] = [];
  z.toJSONSchema(configSchema, {
    override: ({ jsonSchema }) => keys.push(...Object.keys(jsonSchema.properties ?? {})),
  });
  expect(keys).toEqual(expect.arrayContaining(["mcpServers", "cwd", "assumePkce", "perMs"]));
  expect(keys.filter((key) => !new RegExp(`[\`.]${key.replace("$", "\\$")}[\`.]`).test(reference))).toEqual(
    [],
  );
});

test("the reference states every numeric default", () => {
  const reference = read("docs/configuration.md");
  for (const [key, value] of Object.entries({ ...limitsSchema.parse({}), ...defaultsSchema.parse({}) })) {
    if (typeof value === "number") expect(reference).toMatch(new RegExp(`\\| \`${key}\` +\\| ${value} `));
  }
});

test("the shipped config runs installed servers, and keeps memory per caller in dataDir", () => {
  const { config, warnings } = loadOnAnyMachine(join(REPOSITORY, "gateway.config.json"), { env: {} });
  expect(warnings).toEqual([]);
  expect(config.servers).toMatchObject([
    { name: "everything" },
    { name: "memory", maxConcurrent: 1, isolation: "auto" },
    { name: "filesystem", roots: false },
  ]);
  const launches = config.servers.map(({ transport }) => (transport as StdioConfig).launch("key:alice"));
  const paths = launches.flatMap(({ args }) => args.filter((arg) => arg.includes("/")));
  expect(paths.map((path) => existsSync(join(REPOSITORY, path)))).toEqual([true, true, true, true]);
  expect(launches[1]!.env).toEqual({ MEMORY_FILE_PATH: `${config.dataDir}/memory-key-alice.jsonl` });
});
