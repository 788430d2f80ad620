import { mkdirSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { connect } from "../kit/raw-host.js";
import { CONFIG, sandbox } from "./support.js";

const FILESYSTEM = fileURLToPath(
  import.meta.resolve("@modelcontextprotocol/server-filesystem/dist/index.js"),
);
const USER_FILE = "home/.cursor/mcp.json";

async function init(box: ReturnType<typeof sandbox>, servers: object[], ...args: string[]) {
  const entries = servers.map((server, index) => [`s${index}`, { command: `s${index}`, ...server }]);
  box.write(USER_FILE, { mcpServers: Object.fromEntries(entries) });
  const verdicts: any[] = JSON.parse((await box.run("init", "--offline", "--json", ...args)).stdout).servers;
  return servers.map((server, index) => ({ server, ...verdicts[index] }));
}

const running = (box: ReturnType<typeof sandbox>, config = CONFIG) =>
  loadConfig(box.path(config), { env: box.env }).config.servers.map(({ transport }) => {
    const { command, cwd } = transport as StdioConfig;
    return { command, cwd, ...(transport as StdioConfig).launch("anonymous") };
  });

test("a server that would be given the gateway's files is imported switched off, with the reason", async () => {
  const box = sandbox();
  symlinkSync(box.folder, box.path("link"));
  const paths = [
    "${workspaceFolder}",
    "${workspaceRoot}/",
    "${cwd}",
    "${PWD}",
    "${env:PWD}",
    "$PWD",
    "${CLAUDE_PROJECT_DIR:-.}",
    ".",
    "./",
    "..",
    "docs/..",
    "/",
    "~",
    "${userHome}",
    "${HOME}/.local",
    "${dataDir}",
    "${UNSET:-.}",
    "gateway.config.env",
    box.folder,
    box.path("link"),
    `file://${box.folder}`,
    "--root=.",
    "/srv/docs,.",
    "-v${workspaceFolder}:/p",
    "-itv${workspaceFolder}:/p",
    "-C.",
    "-I..",
    "-d~",
    "@${workspaceFolder}",
    "${workspaceFolder}/**/*",
    "${workspaceFolder}/**/*.{md,env}",
    "${workspaceFolder}/gateway.*",
    "${workspaceFolder}/*.json",
    "${workspaceFolder}/{docs,.}",
    `${box.folder.slice(0, -1)}?`,
    "**/*",
    "--root ${workspaceFolder}",
    "/opt|${workspaceFolder}",
  ];
  const verdicts = await init(box, [
    ...paths.map((path) => ({ args: ["-y", "files", path] })),
    { args: ["run", "-v", "${workspaceFolder}:/projects", "image"] },
    { args: ["run", "--mount", "type=bind,src=${workspaceFolder},dst=/projects", "image"] },
    { args: ["-c", 'files "$(pwd)"'] },
    { args: ["-lc", "files $HOME"] },
    { env: { ALLOWED: "." } },
    { env: { ALLOWED: "/opt ${workspaceFolder}" } },
    { env: { ALLOWED: "/opt\n." } },
    { cwd: "${workspaceFolder}" },
    { cwd: "~" },
  ]);
  const isExplained = ({ status, notes }: any) =>
    status === "disabled" && /holds the gateway's/.test(notes.join());
  expect(verdicts.filter((verdict) => !isExplained(verdict))).toEqual([]);
  expect(running(box)).toEqual([]);
});

test("the gateway's folder is found among other words though its name has a space", async () => {
  const box = sandbox({ "my gateway/a.md": "" });
  const folder = box.path("my gateway");
  const servers = [{ env: { ALLOWED: `/opt ${folder} /srv` } }, { args: [`-v${folder}:/p`] }];
  const verdicts = await init(box, servers, "--config", `my gateway/${CONFIG}`);
  expect(verdicts.map(({ status }) => status)).toEqual(["disabled", "disabled"]);
});

test("other folders, and what only looks like a path, leave a server on", async () => {
  const box = sandbox({ "docs/a.md": "" });
  const verdicts = await init(box, [
    { args: ["${workspaceFolder}/docs", "~/notes", `${box.folder}-other`] },
    { args: ["--url", "https://a.test/", "sqlite:///", "and / or", ""] },
    { args: ["-v${workspaceFolder}/docs:/p", "${workspaceFolder}/docs/**/*", "${workspaceFolder}/*.md"] },
    { args: ["--origins", "*", "-v/srv/docs:/p", "0 * * * *", "Be brief. Why?"] },
    { env: { ALLOWED: "/opt ${workspaceFolder}/docs", DEBUG: "app:*" } },
    { env: { HOME: box.env.HOME, MEMORY: "${dataDir}/memory.json" } },
  ]);
  expect(verdicts.filter(({ status }) => status !== "imported")).toEqual([]);
});

test("no program starts beside the config, and its relative paths lead where they did", async () => {
  const box = sandbox({ "docs/a.md": "", "server.js": "", "bin/run": "" });
  const verdicts = await init(box, [
    { command: "bin/run", args: ["server.js", "--dir=./docs", "@scope/name"], env: { DB: "./new.db" } },
    { args: ["docs"] },
    { args: ["-c", "node server.js"] },
  ]);
  expect(running(box)).toMatchObject([
    {
      command: box.path("bin/run"),
      cwd: box.path("gateway.config.work"),
      args: [box.path("server.js"), `--dir=${box.path("docs")}`, "@scope/name"],
      env: { DB: box.path("new.db") },
    },
  ]);
  expect(verdicts.slice(1).map(({ notes }) => notes)).toEqual([
    [expect.stringContaining('"docs" may be a path')],
    [expect.stringContaining('"server.js" may be a path')],
  ]);
});

test("a project that does not hold the config is a server's to have", async () => {
  const box = sandbox({
    "app/.vscode/mcp.json": { servers: { a: { command: "a", args: ["${workspaceFolder}", "."] } } },
  });
  await box.run("init", "--from", "app/.vscode/mcp.json");
  expect(running(box)).toMatchObject([{ cwd: box.path("app"), args: [box.path("app"), "."] }]);
});

test("the filesystem server cannot read the env file after init, even if it offers the folder that it starts in", async () => {
  const box = sandbox({
    "here.mjs": `process.argv[2] = process.cwd(); await import(${JSON.stringify(FILESYSTEM)});`,
  });
  await init(box, [
    { command: process.execPath, args: [FILESYSTEM, "${workspaceFolder}"] },
    { command: process.execPath, args: ["here.mjs"], env: { API_TOKEN: "hunter2-hunter2" } },
  ]);
  const { output } = box.start("serve", "--port", "0");
  await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("listening on");
  const host = await connect(/listening on ([^"]+)/.exec(output.stdout)![1]!, "modern");
  const read = (server: string) =>
    host.call(`${server}__read_text_file`, { path: box.path("gateway.config.env") });
  await expect(read("s0")).rejects.toThrow("Unknown tool");
  expect(JSON.stringify(await read("s1"))).toContain("Access denied");
});

test.each([".", "${workspaceFolder}", "${PWD}", "state", "secrets"])(
  "add switches off a server on %s",
  async (path) => {
    const box = sandbox({
      [CONFIG]: { envFile: "secrets/env", dataDir: "state/data", mcpServers: {} },
      "secrets/env": "",
    });
    Object.assign(box.env, { PWD: box.folder });
    const { code, stdout } = await box.run("add", "files", "--", "files", path);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/switched off\.\n.*holds the gateway's/)]);
    expect(running(box)).toEqual([]);
  },
);

test("add starts a program away from the config, in a host's file too", async () => {
  const box = sandbox({ ".vscode/mcp.json": { servers: {} } });
  mkdirSync(box.path("docs"));
  await box.run("add", "-c", ".vscode/mcp.json", "files", "--", "files", "./docs");
  expect(running(box, ".vscode/mcp.json")).toMatchObject([
    { cwd: box.path(".vscode/mcp.work"), args: [box.path("docs")] },
  ]);
});
