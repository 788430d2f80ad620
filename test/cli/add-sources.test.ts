import { expect, test } from "vitest";
import { scriptedProvider } from "../kit/net.js";
import { described, jsonBody, startApi } from "../openapi/support.js";
import { CONFIG, sandbox } from "./support.js";

const EMPTY = { [CONFIG]: { mcpServers: {} } };
const entryIn = (box: ReturnType<typeof sandbox>) => JSON.parse(box.read(CONFIG)).mcpServers.it;

test("add --openapi moves the secret, and doctor names what is left out", async () => {
  const broken = { requestBody: jsonBody({ $ref: "other.json" }) };
  const api = await startApi(described({ "/a": { get: {}, post: broken, put: broken } }));
  const box = sandbox(EMPTY);
  const openapi = `${api.origin}/openapi.json`;
  const added = await box.run(
    "add",
    "it",
    "--openapi",
    openapi,
    "-H",
    "Authorization: Bearer s3cr3t-t0ken-value",
  );
  expect(added.code, added.stderr).toBe(0);
  expect(entryIn(box)).toEqual({ openapi, headers: { Authorization: expect.stringContaining("${MCP_") } });

  const it = { ...entryIn(box), excludeTools: ["put_a"], excludeTags: ["admn"] };
  box.write(CONFIG, { ...JSON.parse(box.read(CONFIG)), mcpServers: { it } });
  const { stdout } = await box.run("doctor");
  expect(stdout).toContain("1 tool");
  expect(stdout).toMatch(/"post_a" is withheld.*another document/);
  expect(stdout).toContain('no operation has the tag "admn"');
  expect(stdout).not.toMatch(/"put_a" is withheld/);
  expect(api.fetches[0]!.headers.authorization).toBe("Bearer s3cr3t-t0ken-value");
});

test("a file needs a base address, and doctor says what is wrong with a description", async () => {
  const api = await startApi(
    described({ "/a": { get: {} } }, { servers: [{ url: "https://other.test/v1" }] }),
  );
  const box = sandbox({ ...EMPTY, "api.json": "<html>" });
  expect((await box.run("add", "it", "--openapi", "api.json")).stderr).toContain('needs "url"');
  await box.run("add", "it", "--openapi", "api.json", api.origin);
  expect(entryIn(box)).toEqual({ openapi: box.path("api.json"), url: api.origin });
  await box.run("add", "away", "--openapi", `${api.origin}/openapi.json`);
  const { stdout } = await box.run("doctor");
  expect(stdout).toContain("it is a web page");
  expect(stdout).toMatch(/another origin, https:\/\/other.test\/v1[^]*put it in "url"/);
});

const PACKAGE = {
  registryType: "npm",
  identifier: "@example/weather",
  version: "1.2.3",
  transport: { type: "stdio" },
  packageArguments: [
    { type: "named", name: "--units", default: "metric" },
    { type: "named", name: "--verbose" },
    { type: "positional", valueHint: "city", isRequired: true, description: "Where you are" },
  ],
  environmentVariables: [{ name: "WORD", isRequired: true, isSecret: true }, { name: "OPTIONAL" }],
};
const REMOTE = {
  type: "streamable-http",
  url: "https://{region}.example.test/mcp",
  variables: { region: { choices: ["eu", "us"], default: "us" } },
  headers: [
    {
      name: "Authorization",
      value: "Bearer {word}",
      variables: { word: { isRequired: true, isSecret: true } },
    },
  ],
};

test("add --from asks for what a package needs, pins its version, and moves what it calls secret", async () => {
  const box = sandbox({
    ...EMPTY,
    "server.json": `\ufeff${JSON.stringify({ packages: [PACKAGE], remotes: [REMOTE] })}`,
  });
  const add = (...rest: string[]) => box.run("add", "it", "--from", "server.json", "--package", ...rest);
  expect((await add()).stderr).toMatch(/WORD\n {2}city {2}Where you are\n.*--set/);
  expect((await add("--set", "town=Oslo")).stderr).toContain('asks for no "town"');
  await add("--set", "city=Oslo", "--set", "WORD=sesame");
  expect(entryIn(box)).toEqual({
    command: "npx",
    cwd: "gateway.config.work",
    args: ["-y", "@example/weather@1.2.3", "--units", "metric", "Oslo"],
    env: { WORD: "${MCP_IT_WORD}" },
  });
  expect(box.read("gateway.config.env")).toContain("sesame");
});

test("add --from prefers a remote address, and reads a registry's answer", async () => {
  const registry = await scriptedProvider(() => ({
    server: { packages: [PACKAGE], remotes: [REMOTE] },
    _meta: {},
  }));
  const box = sandbox(EMPTY);
  await box.run(
    "add",
    "it",
    "--from",
    `${registry}/v0/x`,
    "--offline",
    "--set",
    "region=eu",
    "--set",
    "word=sesame",
  );
  expect(entryIn(box)).toEqual({
    url: "https://eu.example.test/mcp",
    headers: { Authorization: expect.stringContaining("${MCP_IT_AUTHORIZATION}") },
  });
});

test("a container is told the names of its variables", async () => {
  const image = { ...PACKAGE, registryType: "oci", identifier: "example.test/w:1", packageArguments: [] };
  const box = sandbox({ ...EMPTY, "server.json": { packages: [image] } });
  await box.run("add", "it", "--from", "server.json", "--env", "WORD=sesame");
  expect(entryIn(box).args).toEqual(["run", "-i", "--rm", "-e", "WORD", "example.test/w:1"]);
});

const withHeader = (header: object) => ({ remotes: [{ ...REMOTE, headers: [{ name: "X", ...header }] }] });

test.each([
  [withHeader({ value: "${file:secret}" }), "read as a variable"],
  [
    withHeader({ value: "{a}{b}", variables: { a: { default: "$" }, b: { default: "{PATH}" } } }),
    "read as a variable",
  ],
  [{ packages: [{ ...PACKAGE, identifier: "--call=x" }] }, 'no valid "packages.0.identifier"'],
  [{ packages: [{ ...PACKAGE, registryType: "mcpb" }] }, "no npm, PyPI or OCI package"],
  ["{", "not JSON"],
])("the server.json %j is refused", async (content, cause) => {
  const box = sandbox({ ...EMPTY, "server.json": content });
  expect((await box.run("add", "it", "--from", "server.json", "--offline")).stderr).toContain(cause);
  expect(entryIn(box)).toBeUndefined();
});
