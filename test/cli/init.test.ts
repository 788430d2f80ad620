import { chmodSync, readdirSync, statSync } from "node:fs";
import { relative } from "node:path";
import { expect, test } from "vitest";
import { SecretMover } from "../../src/cli/edit/secret-mover.js";
import { hostFiles } from "../../src/cli/import/locations.js";
import { loadConfig } from "../../src/config/load.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { CONFIG, sandbox } from "./support.js";

const SECRET = "hunter2-hunter2";

test("init, then serve, is all it takes to a first call", async () => {
  const upstream = await startUpstream("legacy", "stdio");
  upstream.handlers.echo = ({ client }) => text(client.process!.env.API_TOKEN);
  const {
    command,
    args: [bridge, port],
  } = upstream.config;
  const token = `${SECRET} '#$& \${`;
  const host = JSON.stringify({
    servers: { app: { command, args: ["./server.mjs", port], env: { API_TOKEN: token } } },
  });
  const box = sandbox({
    "app/.vscode/mcp.json": host,
    "app/server.mjs": `import ${JSON.stringify(bridge)};`,
  });

  const { code, stdout } = await box.run("init", "--from", "app/.vscode/mcp.json");
  expect([code, stdout]).toEqual([0, expect.stringContaining("Next: mcp-manifold serve\n")]);
  expect(stdout + box.read(CONFIG)).not.toContain(SECRET);
  expect(statSync(box.path("gateway.config.env")).mode & 0o777).toBe(0o600);
  expect(box.read("app/.vscode/mcp.json")).toBe(host);
  expect(JSON.parse(box.read(JSON.parse(box.read(CONFIG)).$schema)).title).toBe("Manifold's config");

  const { output } = box.start("serve", "--port", "0");
  await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("listening on");
  const url = await until(() => /listening on ([^"]+)/.exec(output.stdout)![1]!);
  expect(JSON.stringify(await (await connect(url, "modern")).call("app__echo"))).toContain(token);

  const written = box.read(CONFIG);
  expect(await box.run("init")).toMatchObject({ code: 1, stderr: expect.stringContaining("exists already") });
  expect(box.read(CONFIG)).toBe(written);
});

test.each([0o600, 0o644])("the config is as private as a file of mode %i that it came from", async (mode) => {
  const box = sandbox({ "host.json": { mcpServers: { db: { command: "db", args: ["swordfish"] } } } });
  const allowed = statSync(box.path("host.json")).mode & 0o777;
  chmodSync(box.path("host.json"), mode);
  await box.run("init", "--from", "host.json");
  expect(statSync(box.path(CONFIG)).mode & 0o777).toBe(mode & allowed);
});

test("every host's servers are found and merged into a config that loads", async () => {
  const docs = { command: "docs", env: { RATIO: 1.5 } };
  const box = sandbox({
    ".mcp.json": { mcpServers: { docs, self: { url: "http://localhost:8420/mcp" } } },
    ".cursor/mcp.json": "{ broken",
    ".vscode/mcp.json": {
      servers: { Docs: { command: "other" }, asks: { command: "x", env: { KEY: "${input:api-key}" } } },
    },
    "home/.cursor/mcp.json": {
      mcpServers: {
        bridge: { command: "npx", args: ["-y", "mcp-manifold@latest", "serve", "--stdio"] },
        typo: { command: "y", disabledTool: ["drop"] },
        odd: { command: "z", args: 3 },
      },
    },
  });
  const desktop = hostFiles({
    platform: process.platform,
    home: box.env.HOME,
    cwd: box.folder,
    env: {},
  }).find((file) => file.includes("desktop"))!;
  box.write(relative(box.folder, desktop), {
    mcpServers: { same: { type: "stdio", args: [], ...docs, autoApprove: [] } },
  });
  const projects = {
    [box.folder]: { mcpServers: { here: { url: "http://127.0.0.1:1/mcp" } } },
    "/elsewhere": { mcpServers: { there: { command: "there" } } },
  };
  box.write("home/.claude.json", { projects });

  const before = readdirSync(box.folder);
  expect((await box.run("init", "--dry-run")).stdout).toContain("Would write 6 servers");
  expect(readdirSync(box.folder)).toEqual(before);

  const { servers, unreadable } = JSON.parse((await box.run("init", "--offline", "--json")).stdout);
  expect(servers.map(({ name, status, as }: any) => [name, status, as])).toEqual([
    ["docs", "imported", "docs"],
    ["self", "skipped", undefined],
    ["Docs", "imported", "Docs-2"],
    ["asks", "disabled", "asks"],
    ["same", "merged", "docs"],
    ["here", "imported", "here"],
    ["there", "disabled", "there"],
    ["bridge", "skipped", undefined],
    ["typo", "disabled", "typo"],
    ["odd", "skipped", undefined],
  ]);
  expect(servers[3].notes).toEqual([expect.stringContaining("INPUT_API_KEY is not set")]);
  expect(unreadable).toMatchObject([{ file: box.path(".cursor/mcp.json") }]);
  const { config } = loadConfig(box.path(CONFIG), { env: box.env });
  expect(config.servers.map(({ name }) => name)).toEqual(["docs", "docs-2", "here"]);
});

test.each([
  ["darwin", "/Users/a", "/Users/a/Library/Application Support/Claude/claude_desktop_config.json"],
  ["win32", "C:\\Users\\a", "C:\\Users\\a\\AppData\\Roaming\\Code\\User\\mcp.json"],
  ["linux", "/home/a", "/home/a/.config/Code/User/settings.json"],
] as const)("hosts' files are looked for on %s", (platform, home, file) => {
  expect(hostFiles({ platform, home, cwd: home, env: {} })).toContain(file);
});

test.each([
  { command: "x", args: ["--api-key", SECRET] },
  { command: "x", args: [`postgres://me:${SECRET}@db/main`] },
  { command: "sh", args: ["-c", `serve --token ${SECRET}`] },
  { command: "x", env: { TOKEN: `\${UNSET:-${SECRET}}`, KEY: `{"a":"${SECRET}"}\n'two'` } },
  { url: `https://a.test/mcp?key=${SECRET}&team=\${TEAM}` },
  { url: `\${BASE}/mcp?key=${SECRET}` },
  { url: "https://a.test/mcp", headers: { Authorization: `Bearer ${SECRET}`, "X-Team": "${TEAM}" } },
])("the secret leaves %j, which loads as before", (entry) => {
  const mover = new SecretMover({});
  const moved = mover.moveFrom("a", entry);
  expect(JSON.stringify(moved)).not.toContain(SECRET);
  const box = sandbox({
    before: { mcpServers: { a: entry } },
    after: { envFile: "env", mcpServers: { a: moved } },
    env: mover.lines.join("\n"),
  });
  const env = { TEAM: "blue", BASE: "https://a.test" };
  const [before, after] = ["before", "after"].map(
    (name) => loadConfig(box.path(name), { env }).config.servers[0]!,
  );
  expect(after!.fingerprint).toBe(before!.fingerprint);
});
