import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { load, loadServer, loadStdio, onlyError, SAMPLES, summary, withServer } from "./support.js";

test.each([
  "clean",
  "notepad",
  "claude-desktop",
  "claude-code",
  "cursor",
  "vscode",
  "cline",
  "windsurf",
  "gemini",
  "zed",
])("%s.json gives the same two servers, with no warning about its syntax", (sample) => {
  const { config, warnings } = loadConfig(join(SAMPLES, `${sample}.json`), { env: { TOKEN: "t0ken" } });
  // VS Code's sample runs its server in the folder of the config.
  const expected = sample === "vscode" ? [expect.stringContaining("holds the gateway's config")] : [];
  expect(warnings.map(summary)).toEqual(expected);
  expect(config.servers).toMatchObject([
    { name: "local", transport: { type: "stdio", command: "node", cwd: SAMPLES } },
    {
      name: "remote",
      transport: {
        type: "http",
        endpoint: { url: "https://mcp.example.com/mcp", headers: { authorization: "Bearer t0ken" } },
      },
    },
  ]);
  expect((config.servers[0]!.transport as StdioConfig).launch("anonymous")).toEqual({
    args: ["server.js", "--port", "3000"],
    env: { RATIO: "1.10", CITY: "Zürich" },
  });
});

test("servers nested under mcp load, and mcp.allowed leaves the others out", () => {
  const text =
    '{ "mcp": { "allowed": ["b"], "servers": { "a": { "command": "a" }, "b": { "command": "b" } } } }';
  expect(load(text).config.servers.map(({ name }) => name)).toEqual(["b"]);
});

test("Gemini CLI's older lists of servers count too", () => {
  const mcpServers = { a: { command: "a" }, b: { command: "b" }, c: { command: "c" } };
  const { config, warnings } = load({ mcpServers, allowMCPServers: ["a", "b"], excludeMCPServers: ["a"] });
  expect([config.servers.map(({ name }) => name), warnings]).toEqual([["b"], []]);
});

test.each([".vscode", ".cursor", ".gemini", ".kiro/settings", ".roo", ".zed", ".amazonq"])(
  "the programs of a file in %s run in the project",
  (hostFolder) => {
    const mcpServers = { a: { command: "./run", envFile: ".env" }, b: { command: "./run", cwd: "tools" } };
    const options = { name: `${hostFolder}/mcp.json`, files: { ".env": "A=1", "tools/run": "" } };
    const { config, folder, warnings } = load({ mcpServers }, options);
    expect(warnings).toEqual([]);
    expect(config.servers.map(({ transport }) => transport)).toMatchObject([
      { cwd: folder, command: join(folder, "run") },
      { cwd: join(folder, "tools"), command: join(folder, "tools", "run") },
    ]);
    expect((config.servers[0]!.transport as StdioConfig).launch("shared").env).toEqual({ A: "1" });
  },
);

test.each(["settings", "my.vscode", ".manifold"])("the programs of a file in %s run there", (name) => {
  const { config, folder } = load(withServer({ command: "a" }), { name: `${name}/mcp.json` });
  expect(config.servers[0]!.transport).toMatchObject({ cwd: join(folder, name) });
});

test("large numbers keep their digits", () => {
  const { config } = load('{ "mcpServers": { "a": { "command": "a", "args": [9007199254740993, true] } } }');
  expect((config.servers[0]!.transport as StdioConfig).launch("shared").args).toEqual([
    "9007199254740993",
    "true",
  ]);
});

test("sse is kept", () => {
  expect(loadServer({ url: "https://a.example", type: "sse" }).transport.type).toBe("sse");
});

test.each([
  [{}, /neither "command", "url" nor "openapi"/],
  [{ command: "a", url: "https://a.example" }, /both "command" and "url"/],
  [{ type: "stdio", url: "https://a.example" }, /does not go with "url" \| write "http"/],
  [{ type: "ws", url: "https://a.example" }, /names no transport/],
  [{ url: "https://a.example", httpUrl: "https://b.example" }, /"httpUrl" means the same as "url" on line 4/],
  [{ command: "a", excludeTools: ["delete_*"] }, /exact names/],
  [{ command: "a", includeTools: "read" }, /write a list/],
])("the server %j is refused", (server, message) => {
  expect(onlyError(withServer(server))).toMatch(message);
});

test.each([
  [{ timeout: 60 }, /seconds in some hosts.*write "timeoutMs"/],
  [{ sandboxEnabled: true }, /does not sandbox/],
  [{ oauth: { clientId: "a" } }, /sign-in/],
  [{ headers: { A: "b" } }, /"headers" has no effect/],
  [{ command: "npx -y server" }, /move its arguments to "args"/],
  [{ cwd: "missing" }, /"cwd" does not exist/],
])("%j loads with a warning", (keys, message) => {
  const { config, warnings } = load(withServer({ command: "a", ...keys }));
  expect(warnings.map(summary)).toEqual([expect.stringMatching(message)]);
  expect(config.servers[0]!.timeoutMs).toBe(60_000);
});

test.each([{ disabled: true }, { disabled: "true" }, { enabled: false }])(
  "%j needs no variables or files",
  (off) => {
    const server = {
      ...off,
      url: "${UNSET}",
      headers: { A: "${input:a}" },
      envFile: "missing",
      ca: "missing",
    };
    expect(load(withServer(server)).config.servers).toEqual([]);
  },
);

test("both deny lists count, and an empty allow list allows nothing", () => {
  expect(
    loadServer({ command: "a", includeTools: [], excludeTools: ["a.b/c"], disabledTools: ["D"] }),
  ).toMatchObject({ includeTools: [], excludeTools: ["a.b/c", "D"] });
});

test("tools is an allow list, in which * stands for all", () => {
  expect(loadServer({ command: "a", tools: ["read"] }).includeTools).toEqual(["read"]);
  expect(loadServer({ command: "a", tools: ["*"] }).includeTools).toBeUndefined();
});

test("null stands for an absent key", () => {
  expect(loadStdio({ args: null, env: null, url: null }).launch("shared")).toEqual({ args: [], env: {} });
});
