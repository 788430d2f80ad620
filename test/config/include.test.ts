import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shortFormOf } from "../../src/catalog/namespaces.js";
import { FREE_KEYS } from "../../src/config/include/grants.js";
import { SERVER } from "../../src/config/schema.js";
import { AUTH } from "../kit/gateway.js";
import { load, loadOnAnyMachine, onlyError, type Setup } from "./support.js";

const url = "https://mcp.example.com/mcp";
const team = (mcpServers: object): string => JSON.stringify({ mcpServers }, null, 2);
const GOOD = { "teams/good.json": team({ good: { url } }) };

function outcome({ config, warnings }: ReturnType<typeof loadOnAnyMachine>) {
  const errors = config.included!.errors.map(({ file, line, problem }) => `${file}:${line}: ${problem}`);
  return { config, warnings, errors, names: config.servers.map(({ name }) => name) };
}

function withFile(text: string, grants: object = {}, setup: Setup = {}, rest: object = {}) {
  const include = ["teams/*.json", { path: "teams/a.json", ...grants }];
  const files = { ...GOOD, "teams/a.json": text, ...setup.files };
  return outcome(load({ include, dataDir: "data", ...rest }, { ...setup, files }));
}

test("servers follow the main config's, say which file they are from, and take its defaults", () => {
  const entry = { type: "http", url, headers: { a: "b" }, timeoutMs: 5, excludeTools: ["x"], env: {} };
  const main = { mcpServers: { own: { url } }, defaults: { maxConcurrent: 7 } };
  const files = { "teams/.draft.json": "{", "teams/a.json~": "{" };
  const { config, errors } = withFile(team({ "Team A": entry }), {}, { files }, main);
  expect(errors).toEqual([]);
  expect(config.servers).toMatchObject([
    { name: "own" },
    { name: "team-a", file: "teams/a.json", timeoutMs: 5, maxConcurrent: 7, excludeTools: ["x"] },
    { name: "good", file: "teams/good.json" },
  ]);
});

test("every key that is not free is refused, and nothing that it names is read", () => {
  for (const key of Object.keys(SERVER.shape).filter((each) => !FREE_KEYS.includes(each))) {
    const { names, errors, config } = withFile(team({ a: { url, [key]: { some: "thing" } }, b: { url } }));
    expect([names, errors]).toEqual([["b", "good"], [`teams/a.json:5: this file may not set "${key}"`]]);
    expect(config.files).toHaveLength(2);
  }
});

test.each([
  [{ transport: { command: "node" } }, '"command"', "command"],
  ...["localhost", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]", "169.254.7.7", "[fe80::7]"].map(
    (host): [object, string, string] => [
      { url: `https://${host}/mcp` },
      "loopback or link-local",
      "localAddresses",
    ],
  ),
  [{ url, openapi: "http://localhost/api.json" }, "loopback or link-local", "localAddresses"],
  [{ url, prefix: false }, '"prefix"', "prefix"],
  [{ url, forwardHeaders: ["x-a"] }, '"forwardHeaders"', "forwardHeaders"],
  [{ url, listTimeoutMs: 2001 }, '"listTimeoutMs" above 2000', "listTimeoutMs"],
  [{ url, envFile: "token" }, '"envFile"', "envFile"],
  [{ url, headers: { a: "${file:token}" } }, "other files", "file"],
  [{ url, headers: { a: "${userHome}" } }, "${userHome}", "file"],
])("%j needs a grant", (entry, problem, grant) => {
  const setup = { files: { token: "A=b" } };
  expect(withFile(team({ a: entry }), {}, setup)).toMatchObject({
    names: ["good"],
    errors: [expect.stringContaining(problem)],
  });
  expect(withFile(team({ a: entry }), { allow: [grant] }, setup).names).toEqual(["a", "good"]);
});

test("a command brings its arguments, but not a way out of confinement", () => {
  const local = { command: "node", args: ["${dataDir}/x"], env: { A: "b" } };
  const { names, errors } = withFile(team({ a: local, b: { ...local, sandbox: false } }), {
    allow: ["command"],
  });
  expect([names, errors]).toEqual([["a", "good"], [expect.stringContaining('"sandbox"')]]);
});

test.each(["${NAME}", "${env:NAME}", "$NAME", "Bearer $NAME", "${NAME:-x}", "${DATA_NONE:-${NAME}}"])(
  "%s reads only a granted variable, and does not tell whether another is set",
  (form) => {
    const env = { DATA_KEY: "of the data team", OTHER: "of the operator" };
    const read = (name: string) =>
      withFile(
        team({ a: { url, headers: { a: form.replace("NAME", name) } } }),
        { variables: ["DATA_*"] },
        { env },
      );
    const { config } = read("DATA_KEY");
    expect(config.servers[0]!.transport.endpoint!.headers.a).toContain(env.DATA_KEY);
    expect(config.secrets).toContain(env.DATA_KEY);
    expect(read("OTHER").names).toEqual(["good"]);
    expect(read("OTHER").errors).toEqual(read("UNSET").errors.map((each) => each.replace("UNSET", "OTHER")));
  },
);

test("a file cannot have ordinary words hidden from the log", () => {
  const headers = { "x-token": "tools/call", "x-key": "k3J9x7Qm2Lp8Zr4Tw6Yb" };
  expect(withFile(team({ a: { url, headers } })).config.secrets).toEqual([headers["x-key"]]);
});

test.each([
  ["half-written", '{ "mcpServers": { "a": { "url": "ht', "not closed"],
  ["empty", "", "is empty"],
  ["with rules", JSON.stringify({ mcpServers: { a: { url } }, access: [] }), 'not "access"'],
  ["that includes", JSON.stringify({ mcpServers: { a: { url } }, include: ["x"] }), 'not "include"'],
  ["with a list", '{ "mcpServers": [] }', "lists no servers"],
  ["nested deeply", "[".repeat(60_000), "cannot be read"],
  ["too large", team({ a: { url } }).padEnd(65_537), "larger than 65536"],
])("a file %s costs only its own, even if rules name its servers", (_, text, problem) => {
  const rules = {
    access: [{ who: ["*"], allow: ["*"], deny: ["a/drop"] }],
    views: { some: { exclude: ["a/*"] } },
    rateLimits: [{ on: ["a/*"], calls: 1, perMs: 1 }],
  };
  const { names, errors, warnings } = withFile(text, {}, {}, rules);
  expect([names, errors[0], warnings.length]).toEqual([["good"], expect.stringContaining(problem), 3]);
});

test("a file saved on Windows loads, and its errors have the right line", () => {
  const text = `\uFEFF${team({ a: { url }, b: { url: "nowhere" } })}`.replaceAll("\n", "\r\n");
  expect(withFile(text)).toMatchObject({
    names: ["a", "good"],
    errors: [expect.stringContaining("a.json:7:")],
  });
});

test("pipes, folders and links to other files are refused, and a Kubernetes volume loads", () => {
  const files = {
    ...GOOD,
    "private/link.json": team({ own: { url } }),
    "teams/..1/k8s.json": team({ k8s: { url } }),
  };
  const { folder, config } = load({ include: ["teams/*.json"] }, { files });
  const at = (name: string): string => join(folder, "teams", name);
  execFileSync("mkfifo", [at("pipe.json")]);
  mkdirSync(at("folder.json"));
  symlinkSync("../private/link.json", at("link.json"));
  symlinkSync("good.json", at("alias.json"));
  symlinkSync("..1", at("..data"));
  symlinkSync("..data/k8s.json", at("k8s.json"));
  writeFileSync(at("wide.json"), `\uFEFF${team({})}`, "utf16le");
  expect(outcome(loadOnAnyMachine(config.file, { env: {} }))).toMatchObject({
    names: ["good", "k8s"],
    errors: [
      "teams/alias.json:1: this file is a link to another",
      "teams/folder.json:1: this file is not an ordinary file",
      "teams/link.json:1: this file is a link to another",
      "teams/pipe.json:1: this file is not an ordinary file",
      "teams/wide.json:1: this file is not UTF-8 text",
    ],
  });
});

test("the main config's names are its own, in any spelling, switched off or shortened", () => {
  const long = "a-server-with-a-name-that-is-far-too-long-to-fit";
  const main = {
    mcpServers: { git: { url }, off: { url, disabled: true }, [long]: { url } },
    views: { lean: {} },
  };
  const claims = ["GIT!", "off", "lean", shortFormOf(long, 46), "mine"].map((name) => [name, { url }]);
  const { names, errors } = withFile(team(Object.fromEntries(claims)), {}, {}, main);
  expect(names).toEqual(["git", long, "mine", "good"]);
  expect(errors).toEqual(Array(4).fill(expect.stringContaining("belongs to the main config")));
});

test("a name with no holder goes to the earlier entry of include, and within one pattern to neither", () => {
  const files = { ...GOOD, "teams/a.json": team({ Good: { url } }) };
  expect(outcome(load({ include: ["teams/*.json"] }, { files }))).toMatchObject({
    names: [],
    errors: Array(2).fill(expect.stringContaining("neither has it")),
  });
  const { config, errors } = outcome(load({ include: ["teams/good.json", "*s/a.json"] }, { files }));
  expect(config.servers).toMatchObject([{ file: "teams/good.json" }]);
  expect(errors).toEqual(['teams/a.json:3: the name "good" belongs to teams/good.json']);
});

test("a mistake in include itself is the main config's", () => {
  expect(onlyError({ include: [{ path: "a.json", allow: ["comand"] }] })).toContain('did you mean "command"');
  expect(onlyError({ include: ["teams/**/*.json"] })).toContain("not a path or a pattern");
  const local = { auth: AUTH, mcpServers: { local: { command: "node" } } };
  expect(onlyError({ ...local, include: ["team-*.json"] })).toContain("a folder of their own");
});

test("a check fails on a deny that matches no server", () => {
  const config = { include: ["teams/*.json"], access: [{ who: ["*"], deny: ["goood/*"] }] };
  expect(onlyError(config, { files: GOOD, isCheck: true })).toContain('did you mean "good"');
});

test("renaming a server of the main config does not leave its deny behind", () => {
  const rest = { include: ["teams/*.json"], access: [{ who: ["*"], deny: ["own/drop"] }] };
  const { config: running } = load({ ...rest, mcpServers: { own: { url } } });
  expect(onlyError({ ...rest, mcpServers: { renamed: { url } } }, { running })).toContain(
    "matches no server",
  );
});
