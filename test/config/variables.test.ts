import { join, resolve, sep } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { callerSegment } from "../../src/config/reader/slug.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { load, loadHttp, loadStdio, onlyError, summary, withServer } from "./support.js";

const env = { A: "a", EMPTY: "", TRICKY: "${A} ${caller} $& $A", HOME: "/home/me" };

test.each([
  ["${A}-${env:A}", "a-a"],
  ["${UNSET:-x:-y} ${EMPTY:-z} ${A:-z} ${UNSET:-}.", "x:-y z a ."],
  ["${UNSET:-${A}}", "a"],
  ["<${EMPTY}>", "<>"],
  ["${TRICKY}/${caller}", "${A} ${caller} $& $A/key-alice"],
  ["$${A} ${A}", "${A} a"],
  ["pa$$word $5", "pa$$word $5"],
  ["$A", "a"],
  ["${userHome}${/}", `/home/me${sep}`],
  ["${file:token.txt}", "from-file"],
])("%s expands to %s", (text, expanded) => {
  const stdio = loadStdio({ args: [text] }, { env, files: { "token.txt": "from-file\n" } });
  expect(stdio.launch("key:alice").args).toEqual([expanded]);
});

test.each([
  [{ args: ["${env:UNSET}"] }, "the variable UNSET is not set"],
  [{ args: ["${toString}"] }, "the variable toString is not set"],
  [{ args: ["${input:api-key}"] }, "${input:api-key} needs an editor"],
  [{ args: ["$UNSET"] }, "no such variable"],
  [{ args: ["${A"] }, "not closed"],
  [{ args: ["a\0"] }, "NUL"],
  [{ command: " " }, "is blank"],
  [{ cwd: "${caller}" }, "only expands in"],
  [{ env: { F: "${caller}" }, isolation: "shared" }, "one process serves every caller"],
  [{ excludeTools: ["drop "] }, "takes exact names"],
  [{ envFile: "missing.env" }, '"envFile" does not exist'],
])("%j is refused", (keys, message) => {
  expect(onlyError(withServer({ command: "a", ...keys }), { env })).toContain(message);
});

test("${caller} is refused when sharing is inherited", () => {
  const config = { defaults: { isolation: "shared" }, ...withServer({ command: "a", args: ["${caller}"] }) };
  expect(onlyError(config)).toContain("one process serves every caller");
});

test("a set variable without braces inside a value gets a warning", () => {
  const { warnings } = load(withServer({ command: "a", args: ["$HOME/docs"] }), { env });
  expect(warnings.map(summary)).toEqual([expect.stringContaining("write ${HOME} to expand it")]);
});

test("numbers and switches can come from variables", () => {
  const { config } = load(
    { listen: { port: "${PORT}" }, ...withServer({ command: "a", disabled: "${OFF:-true}" }) },
    { env: { PORT: "9000" } },
  );
  expect(config).toMatchObject({ listen: { port: 9000 }, servers: [] });
});

test("${workspaceFolder} is the folder above .vscode, where paths start too", () => {
  const server = { command: "./run", args: ["${workspaceFolder}"] };
  const { config, folder } = load(withServer(server), { name: ".vscode/mcp.json" });
  const stdio = config.servers[0]!.transport as StdioConfig;
  expect(stdio.launch("shared").args).toEqual([folder]);
  expect(stdio).toMatchObject({ cwd: folder, command: join(folder, "run") });
});

test("a relative command starts at cwd, and ~ is the home folder", () => {
  expect(loadStdio({ command: ".venv/bin/python", cwd: "~/app" }, { env })).toMatchObject({
    cwd: resolve("/home/me/app"),
    command: resolve("/home/me/app/.venv/bin/python"),
  });
});

test("a child gets the baseline, its envFile and its env, and nothing else", () => {
  const stdio = loadStdio(
    { envFile: ".env", env: { B: "own", C: "${A}", TZ: null }, args: ["${B}"] },
    {
      env: { PATH: "/bin", LC_ALL: "C", https_proxy: "http://p", TZ: "UTC", OTHER_SECRET: "x", A: "outer" },
      files: { ".env": '\uFEFFA="one two"\r\n# note\r\nB=file\r\nexport D=${A}\r\n' },
    },
  );
  expect(stdio.launch("anonymous")).toEqual({
    args: ["own"],
    env: {
      PATH: "/bin",
      LC_ALL: "C",
      https_proxy: "http://p",
      A: "one two",
      B: "own",
      C: "one two",
      D: "${A}",
    },
  });
});

test.each(["A=1\rB=2\r", "A=1\n  \nB=2", "A=1\n  # c=3\n  B = 2\n# d=4", "A=\"1\" # c\n\n\nB='2'\n"])(
  "the envFile %j holds A and B",
  (text) => {
    const stdio = loadStdio({ envFile: ".env" }, { files: { ".env": text } });
    expect(stdio.launch("shared").env).toEqual({ A: "1", B: "2" });
  },
);

test.each(["A= \nB=2", "A=\t\r\nB=2", "A= # none\nB=2"])("in the envFile %j, A is empty", (text) => {
  const stdio = loadStdio({ envFile: ".env" }, { files: { ".env": text } });
  expect(stdio.launch("shared").env).toEqual({ A: "", B: "2" });
});

test("an HTTP server's envFile fills its variables", () => {
  const http = loadHttp({ envFile: ".env", headers: { K: "${K}" } }, { files: { ".env": "K=v" } });
  expect(http.headers).toEqual({ k: "v" });
});

test("the top-level envFile fills variables, yields to the environment, and reaches no child", () => {
  const { config } = load(
    { envFile: ".env", ...withServer({ command: "a", args: ["${A}", "${B}"] }) },
    { env: { A: "env" }, files: { ".env": "A=file\nB=file\n" } },
  );
  expect((config.servers[0]!.transport as StdioConfig).launch("shared")).toEqual({
    args: ["env", "file"],
    env: {},
  });
});

test("each caller gets a file of its own in dataDir", () => {
  const server = { command: "a", env: { FILE: "${dataDir}/${caller}.jsonl" } };
  const { config, folder } = load({ dataDir: "state", ...withServer(server) });
  const stdio = config.servers[0]!.transport as StdioConfig;
  expect(["key:alice", "anonymous", "gateway"].map((id) => stdio.launch(id).env.FILE)).toEqual(
    ["key-alice", "anonymous", "gateway"].map((name) => `${join(folder, "state")}/${name}.jsonl`),
  );
});

test("callers' path segments are safe, bounded and distinct without regard to case", () => {
  const name = fc.oneof(
    fc.string({ unit: fc.constantFrom("a", "A", "-", "_", ":", ".", "/", "\\", "é"), maxLength: 3 }),
    fc.string({ unit: "grapheme", maxLength: 200, size: "max" }),
  );
  const id = fc.tuple(fc.constantFrom("key:", "key-", ""), name).map((parts) => parts.join(""));
  fc.assert(
    fc.property(fc.uniqueArray(id, { minLength: 50 }), (ids) => {
      const segments = ids.map(callerSegment);
      for (const segment of segments) expect(segment).toMatch(/^[a-z0-9_][a-z0-9_-]{0,64}$/);
      expect(new Set(segments).size).toBe(ids.length);
    }),
    { seed: 1 },
  );
});
