import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { hostFiles } from "../../src/cli/import/locations.js";
import { loadConfig } from "../../src/config/load.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { SAMPLES } from "../config/support.js";
import { CONFIG, sandbox } from "./support.js";

const sample = (name: string) => readFileSync(join(SAMPLES, name), "utf8");
const program = (name: string) => ({ command: name });
const THREE = { a: program("a"), b: program("b"), c: program("c") };

/** Always offline, since the samples name hosts that are not ours. */
async function init(box: ReturnType<typeof sandbox>, ...args: string[]) {
  Object.assign(box.env, { TOKEN: "t0ken" });
  const { stdout, stderr } = await box.run("init", "--offline", "--json", ...args);
  expect(stderr).toBe("");
  const { servers: verdicts, unreadable } = JSON.parse(stdout);
  const { config, warnings } = loadConfig(box.path(CONFIG), { env: box.env });
  const statuses = Object.fromEntries(verdicts.map(({ name, status }: any) => [name, status]));
  return { verdicts, statuses, unreadable, warnings, servers: config.servers };
}

test.each(["codex.toml", "opencode.jsonc", "zed.json"])("--from %s imports every server", async (name) => {
  const box = sandbox({ [`app/${name}`]: sample(name) });
  const { verdicts, servers, warnings } = await init(box, "--from", `app/${name}`);
  expect(verdicts).toMatchObject([
    { name: "local", status: "imported", notes: [] },
    { name: "remote", status: "imported", notes: [] },
    { name: "off", status: "disabled" },
  ]);
  expect(warnings).toEqual([]);
  expect(servers).toMatchObject([
    {
      transport: { command: "node", cwd: box.path("app") },
      excludeTools: name === "zed.json" ? [] : ["drop"],
    },
    {
      transport: {
        endpoint: { url: "https://mcp.example.com/mcp", headers: { authorization: "Bearer t0ken" } },
      },
    },
  ]);
  expect((servers[0]!.transport as StdioConfig).launch("anonymous")).toMatchObject({
    args: ["server.js", "--port", "3000"],
    env: { RATIO: "1.10", CITY: "Zürich" },
  });
});

test("Codex's variables, headers, timeouts and tool lists carry over", async () => {
  const [local, remote] = (await init(sandbox({ "home/.codex/config.toml": sample("codex.toml") }))).servers;
  expect(local).toMatchObject({
    timeoutMs: 90_500,
    connectTimeoutMs: 20_000,
    includeTools: ["read", "drop"],
  });
  expect((local!.transport as StdioConfig).launch("anonymous").env.TOKEN).toBe("t0ken");
  expect(remote).toMatchObject({
    transport: { endpoint: { headers: { "x-team": "blue", "x-again": "t0ken" } } },
  });
});

test("Codex's seconds may be in quotes", async () => {
  const box = sandbox({ ".codex/config.toml": '[mcp_servers.a]\ncommand = "a"\ntool_timeout_sec = "90"' });
  expect((await init(box)).servers).toMatchObject([{ timeoutMs: 90_000 }]);
});

test("Zed's older form, with the program in an object, is imported", async () => {
  const a = { command: { path: "a", args: ["b"], env: { C: "d" } }, settings: {} };
  const [server] = (await init(sandbox({ ".zed/settings.json": { context_servers: { a } } }))).servers;
  const transport = server!.transport as StdioConfig;
  expect([transport.command, transport.launch("anonymous")]).toMatchObject([
    "a",
    { args: ["b"], env: { C: "d" } },
  ]);
});

test("opencode's {file:...} starts beside its file", async () => {
  const headers = { Authorization: "Bearer {file:token.txt}" };
  const box = sandbox({
    "home/.config/opencode/opencode.json": { mcp: { a: { type: "remote", url: "https://a.test", headers } } },
    "home/.config/opencode/token.txt": "from-a-file\n",
  });
  expect((await init(box)).servers).toMatchObject([
    { transport: { endpoint: { headers: { authorization: "Bearer from-a-file" } } } },
  ]);
});

test("init finds each host's files, for the project and for the user", async () => {
  const box = sandbox();
  const all = hostFiles({ platform: process.platform, home: box.env.HOME, cwd: box.folder, env: {} });
  const paths = [
    ".codex/config.toml",
    ".gemini/settings.json",
    ".kiro/settings/mcp.json",
    ".roo/mcp.json",
    ".zed/settings.json",
    "opencode.json",
    "home/.aws/amazonq/mcp.json",
    "home/.codeium/windsurf/mcp_config.json",
    "home/.codex/config.toml",
    "home/.config/opencode/opencode.jsonc",
    "home/.config/zed/settings.json",
    "home/.copilot/mcp-config.json",
    "home/.gemini/settings.json",
    relative(
      box.folder,
      all.find((file) => file.includes("cline_mcp"))!,
    ),
  ];
  paths.forEach((path, index) => {
    const name = `s${index}`;
    if (path.endsWith(".toml")) box.write(path, `[mcp_servers.${name}]\ncommand = "${name}"`);
    else if (path.includes("opencode"))
      box.write(path, { mcp: { [name]: { type: "local", command: [name] } } });
    else
      box.write(path, {
        [path.includes("zed") ? "context_servers" : "mcpServers"]: { [name]: program(name) },
      });
  });
  expect((await init(box)).servers.map(({ name }) => name).sort()).toEqual(
    paths.map((_, index) => `s${index}`).sort(),
  );
});

test("Claude Desktop's file is looked for in its Windows package", () => {
  const packages = "D:\\Local\\Packages";
  const machine = {
    platform: "win32",
    home: "C:\\a",
    cwd: "C:\\a",
    env: { LOCALAPPDATA: "D:\\Local" },
  } as const;
  const files = hostFiles(machine, (folder) => (folder === packages ? ["Claude_abc123", "Other_1"] : []));
  expect(files.filter((file) => file.startsWith(packages))).toEqual([
    `${packages}\\Claude_abc123\\LocalCache\\Roaming\\Claude\\claude_desktop_config.json`,
  ]);
});

test("Claude Code's servers of other projects are imported switched off, and take no name", async () => {
  const box = sandbox({ "home/.cursor/mcp.json": { mcpServers: { db: program("mine") } } });
  box.write("home/.claude.json", {
    projects: { [box.path("shop")]: { mcpServers: { db: program("theirs") } } },
  });
  const { verdicts, servers } = await init(box);
  expect(verdicts).toMatchObject([
    {
      as: "db-2",
      status: "disabled",
      notes: [expect.stringContaining(`belongs to the project ${box.path("shop")}`)],
    },
    { as: "db", status: "imported" },
  ]);
  expect(servers).toHaveLength(1);
  expect(JSON.parse(box.read(CONFIG)).mcpServers["db-2"].cwd).toBe(box.path("shop"));
});

test.each([[[]], [["--from", "app/.mcp.json"]]])(
  "a server that Claude Code rejected stays off: init %j",
  async (args) => {
    const project = args.length > 0 ? "app" : ".";
    const box = sandbox({ [`${project}/.mcp.json`]: { mcpServers: THREE }, ".git/HEAD": "" });
    const projects = {
      [box.folder]: { disabledMcpjsonServers: ["b"] },
      "/other": { disabledMcpjsonServers: ["a"] },
    };
    box.write("home/.claude.json", { projects });
    const { verdicts, servers } = await init(box, ...args);
    expect(servers.map(({ name }) => name)).toEqual(["a", "c"]);
    expect(verdicts[1].notes).toEqual([
      expect.stringMatching(/"disabledMcpjsonServers" in .*\.claude\.json/),
    ]);
  },
);

const CLAUDE = { ".mcp.json": { mcpServers: THREE } };
const GEMINI = { "home/.gemini/settings.json": { mcpServers: THREE } };
const CODEX = {
  "home/.codex/config.toml": Object.keys(THREE)
    .map((name) => `[mcp_servers.${name}]\ncommand = "${name}"\n`)
    .join(""),
};
const OPENCODE = {
  "home/.config/opencode/opencode.json": {
    mcp: Object.fromEntries(Object.keys(THREE).map((name) => [name, { type: "local", command: [name] }])),
  },
};
const ZED = { "home/.config/zed/settings.json": { context_servers: THREE } };
const COPILOT = { "home/.copilot/mcp-config.json": { mcpServers: THREE } };

/** Each switches b off, and where the last is true also withholds the tool drop of c. */
test.each<[string, object | string, object, boolean]>([
  [".claude/settings.local.json", { disabledMcpjsonServers: ["b"] }, CLAUDE, false],
  [
    ".claude/settings.json",
    { permissions: { deny: ["Bash(rm:*)", "mcp__b", "mcp__c__drop"] } },
    CLAUDE,
    true,
  ],
  [".claude/settings.json", { permissions: { deny: ["mcp__b__delete_*"] } }, CLAUDE, false],
  ["home/.claude/settings.json", { deniedMcpServers: [{ serverCommand: ["b"] }] }, CLAUDE, false],
  [
    "home/.claude/settings.json",
    { allowedMcpServers: [{ serverName: "a" }, { serverName: "c" }] },
    CLAUDE,
    false,
  ],
  [".gemini/settings.json", { mcp: { excluded: ["b"] }, tools: { exclude: ["c__drop"] } }, GEMINI, true],
  [".gemini/settings.json", { mcp: { allowed: ["A", "c"] } }, GEMINI, false],
  [".gemini/settings.json", { excludeMCPServers: ["b"] }, GEMINI, false],
  ["home/.gemini/mcp-server-enablement.json", { b: { enabled: false } }, GEMINI, false],
  [".codex/config.toml", '[mcp_servers]\nb.enabled = false\nc.disabled_tools = ["drop"]', CODEX, true],
  ["opencode.json", { mcp: { b: { enabled: false } } }, OPENCODE, false],
  ["opencode.json", { tools: { "b*": false, c_drop: false } }, OPENCODE, true],
  [
    "opencode.json",
    { permission: { "*": "deny", "a_*": "allow", "c_*": "ask", c_drop: "deny" } },
    OPENCODE,
    true,
  ],
  [
    ".zed/settings.json",
    {
      context_servers: { b: { enabled: false } },
      agent: { profiles: { write: { context_servers: { c: { tools: { drop: false, read: true } } } } } },
    },
    ZED,
    true,
  ],
  ["home/.copilot/settings.json", { disabledMcpServers: ["b"] }, COPILOT, false],
])("what %s switches off stays off: %j", async (path, settings, files, dropsTool) => {
  const box = sandbox({ ...files, [path]: settings });
  const { servers, verdicts } = await init(box);
  expect(servers).toMatchObject([
    { name: "a", excludeTools: [] },
    { name: "c", excludeTools: dropsTool ? ["drop"] : [] },
  ]);
  expect(verdicts.find(({ status }: any) => status === "disabled").notes[0]).toContain(box.path(path));
});

test("settings that cannot be read may hold a rejection, so the host's servers stay off", async () => {
  const { statuses, verdicts } = await init(
    sandbox({ ...CLAUDE, ".claude/settings.local.json": "{ broken" }),
  );
  expect(statuses).toEqual({ a: "disabled", b: "disabled", c: "disabled" });
  expect(verdicts[0].notes[0]).toContain("settings.local.json");
});

test("what cannot be imported is named", async () => {
  const { statuses, unreadable } = await init(
    sandbox({
      ".mcp.json": { bare: program("bare") },
      ".cursor/mcp.json": { mcpServers: { "//": "a comment", text: "npx server" } },
      ".roo/mcp.json": { mcpServers: [{ name: "listed", command: "listed" }] },
      ".zed/settings.json": { context_servers: { extension: { settings: { token: "hunter2" } } } },
      ".codex/config.toml": "[mcp_servers.a]\nenv = { TOKEN = hunter2 }",
    }),
  );
  expect(statuses).toEqual({ bare: "imported", text: "skipped", extension: "skipped" });
  expect(unreadable).toMatchObject([
    { line: 2, problem: "this is not TOML" },
    { problem: "these servers are not in an object" },
  ]);
  expect(JSON.stringify(unreadable)).not.toContain("hunter2");
});
