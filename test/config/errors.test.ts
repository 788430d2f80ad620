import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../src/config/reader/issue.js";
import { loadConfig } from "../../src/config/load.js";
import { failure, load, onlyError, SAMPLES, summary, withServer } from "./support.js";

const MANY_ERRORS = `{
  "listen": { "host": "0.0.0.0", "port": 70000 },
  "mcpServers": {
    "docs": { "command": "a", "args": ["\${UNSET}", {}] },
    "Docs": { "url": "ftp://a", "timeoutMs": "5s" }
  },
  "acess": []
}`;

test.each([
  ["LF", MANY_ERRORS],
  ["a byte order mark and CRLF", `\uFEFF${MANY_ERRORS.replaceAll("\n", "\r\n")}`],
])("all errors come at once, in order and in place, with %s", (_, text) => {
  const { issues, message } = failure(text);
  expect(issues.map(({ line, column, problem }) => `${line}:${column} ${problem}`)).toEqual([
    '2:23 "host" is not a loopback address, and "auth" is not set',
    '2:42 "port" is not valid',
    "4:40 the variable UNSET is not set",
    "4:52 this must be text or a number",
    '5:5 the namespace "docs" is already used on line 4',
    '5:22 "url" is not an http or https URL',
    '5:46 "timeoutMs" is not valid',
    '7:3 unknown key "acess" at the top level',
  ]);
  expect(message).toBe(issues.map(explain).join("\n"));
  expect(message).toMatch(/gateway\.json:7:3: unknown key .*\n {2}fix: did you mean "access"\?$/);
});

test.each([
  ["", /is empty/],
  ["[]", /must be an object/],
  ["{}", /"mcpServers" is missing/],
  ['{ "mcpServers": [] }', /write an object/],
  ['{ "mcpServers": {} "a": 1 }', /comma is missing/],
  ['{ "mcpServers": {}', /not closed/],
  ["{ 'mcpServers': {} }", /straight double quotes/],
  ['{ "dataDir": "C:\\Users\\me" }', /double each backslash/],
  ['"mcpServers": {}', /inside one pair of/],
  [Buffer.from("\uFEFF{}", "utf16le"), /is not UTF-8/],
])("the text %j is refused", (text, message) => {
  expect(onlyError(text)).toMatch(message);
});

test("a Windows path whose single backslashes make valid escapes is warned of", () => {
  const text = String.raw`{ "mcpServers": { "a": { "command": "a", "args": ["C:\temp\new", "C:\\temp"] } } }`;
  expect(load(text).warnings).toMatchObject([{ column: 51, fix: expect.stringContaining("double each") }]);
});

test("a missing file is a config error", () => {
  expect(() => loadConfig(join(SAMPLES, "missing.json"), { env: {} })).toThrow(/json:1:1: .* does not exist/);
});

test.each([
  [withServer({ command: "a", disabledTool: [] }), 'did you mean "disabledTools"?'],
  [withServer({ command: "a", exclude_tools: [] }), 'did you mean "excludeTools"?'],
  [withServer({ command: "a", enabledTools: [] }), 'did you mean "includeTools"?'],
  [withServer({ command: "a", disabled: true, evn: {} }), 'did you mean "env"?'],
  [{ access: [{ who: ["*"], allow: ["*"], readonly: true }] }, 'did you mean "readOnly"?'],
  [withServer({ command: "a", access: [] }), "it belongs at the top level"],
  [withServer({ command: "a", acess: [] }), 'did you mean "access"? It belongs at the top level'],
  [{ auht: "none" }, 'did you mean "auth"?'],
  [{ authentication: {} }, 'did you mean "auth"?'],
  [{ port: 1 }, 'it belongs in "listen"'],
  [{ excludeTools: [] }, "it belongs in a server"],
  [{ defaults: { timeout: 5 } }, 'did you mean "timeoutMs"?'],
  [{ defaults: { breaker: { colour: 1 } } }, "use one of: failures, resetMs"],
  [{ listen: { constructor: 1 } }, "use one of: host, port, publicUrl, allowedOrigins, tls"],
])("the unknown key in %j is an error", (config, fix) => {
  expect(onlyError(config).split(" | ")).toEqual([expect.stringContaining("unknown key"), fix]);
});

test("a key unlike all of ours is a warning where hosts write their own", () => {
  const { warnings } = load({ numStartups: 3, ...withServer({ command: "a", managedBy: "x" }) });
  expect(warnings.map(summary)).toEqual([
    expect.stringContaining('"managedBy" in a server is ignored'),
    expect.stringContaining('"numStartups" at the top level is ignored'),
  ]);
});

test.each([
  [{ views: { lean: { always: ["*"] } } }, 'add "search": true'],
  [{ views: { lean: { serch: true } } }, 'did you mean "search"'],
  [withServer({ command: "a", pin: [] }), "true or false"],
  [withServer({ command: "a", pinn: true }), 'did you mean "pin"'],
  [withServer({ command: "a", pinned: true }), 'did you mean "pin"'],
])("%j is an error that says %s", (config, advice) => {
  expect(onlyError(config)).toContain(advice);
});

test.each([
  '{ "mcpServers": {},\n"mcpServers": {} }',
  '{ "mcpServers": {},\n"servers": {} }',
  '{ "mcpServers": { "a": { "command": "a" },\n"\\u0061": { "command": "a" } } }',
  '{ "mcpServers": { "a": { "command": "a", "env": { "A": "1",\n"A": "2" } } } }',
  '{ "mcpServers": { "a": { "url": "http://a", "headers": { "X-A": "1",\n"x-a": "2" } } } }',
])("a repeated key gives both lines: %j", (text) => {
  expect(failure(text).issues).toMatchObject([{ line: 2, problem: expect.stringMatching(/on line 1$/) }]);
});

test.each([
  [{ defaults: { idleMs: 2 ** 31 } }, "at most 2147483647"],
  [{ defaults: { timeoutMs: 0 } }, "at least 1"],
  [{ defaults: { maxConcurrent: 1.5 } }, "a whole number"],
  [{ defaults: { isolation: "user" } }, 'one of "auto", "caller", "shared", "session"'],
  [{ defaults: { proxy: true } }, "a proxy's URL, or false"],
  [{ limits: { maxNameLength: 23 } }, "at least 24"],
  [{ limits: 5 }, "write an object"],
  [{ secret: "short" }, "at least 16 characters"],
  [{ auth: false }, 'or "none"'],
])("the value in %j is refused", (config, fix) => {
  expect(onlyError(config)).toContain(fix);
});

test("no error shows a value", () => {
  const secret = "hunter2-hunter2";
  const { issues, message } = failure(
    {
      listen: { host: `${secret}:1`, publicUrl: `https://a:${secret}@b`, tls: { cert: secret, key: "${S}" } },
      auth: { keys: [secret, { name: "a", key: `${secret} ` }, { name: "b", key: `${secret} ` }] },
      logLevel: "${S}",
      mcpServers: {
        a: { url: secret, proxy: secret, headers: { [`Authorization: ${secret}`]: "", B: `${secret}\n.` } },
        b: { command: "b", type: secret, args: [`\${${secret}}`], env: { [`A=${secret}`]: "" } },
      },
    },
    { env: { S: secret } },
  );
  expect(issues).toHaveLength(16);
  expect(message).not.toContain("hunter2");
});
