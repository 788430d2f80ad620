import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { CONFIG, sandbox } from "../cli/support.js";
import { AUTH, runGateway, writeConfig } from "../kit/gateway.js";
import { serveHttp } from "../kit/net.js";
import { ROOT } from "../kit/paths.js";
import { needs, needsFeature } from "../kit/programs.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { folderWith, hostOf, reference } from "../sandbox/support.js";

vi.setConfig({ testTimeout: 120_000 });
beforeEach(() => needsFeature("Landlock"));

const PACKAGE = "@modelcontextprotocol/server-memory";
/** As its README has it. The project's own copy is found, so nothing is fetched. */
const MEMORY = { command: "npx", args: ["-y", PACKAGE], cwd: ROOT };
const NAMES = ["alice", "bob", "carol", "dave", "erin"];
const FIVE = { keys: NAMES.map((name) => ({ name, key: `${name}-key` })) };

const textOf = (result: any): string => result.content.map((part: any) => part.text).join("\n");
const entity = (name: string) => ({ name, entityType: "note", observations: [] });

async function remember(host: RawHost, name: string): Promise<void> {
  expect((await host.call("s__create_entities", { entities: [entity(name)] })).isError).toBeFalsy();
}

async function recall(host: RawHost): Promise<string[]> {
  return JSON.parse(textOf(await host.call("s__read_graph")))
    .entities.map(({ name }: any) => name)
    .sort();
}

function warningsOf(s: object, auth: object | undefined = AUTH, env = {}): string[] {
  const { warnings } = loadConfig(writeConfig({ auth, mcpServers: { s } }), {
    env: { ...process.env, ...env },
  });
  return warnings
    .map(({ problem, fix }) => `${problem} / ${fix}`)
    .filter((text) => text.includes("share one"));
}

/** Five callers with two windows each, whose hosts differ, write twenty notes each, all at once. */
async function writeAtOnce(url: string) {
  return Promise.all(
    NAMES.map(async (name) => {
      const key = `${name}-key`;
      const windows = [
        await hostOf(url, name),
        await connect(url, "legacy", { key, capabilities: { sampling: {} } }),
      ];
      const notes = Array.from({ length: 20 }, (_, index) => `${name} ${index}`);
      await Promise.all(notes.map((note, index) => remember(windows[index % 2]!, note)));
      return { host: windows[0]!, notes: notes.sort() };
    }),
  );
}

test("the memory server, as its README has it, keeps every write and each caller's apart", async () => {
  const { url } = await runGateway(
    { auth: FIVE, mcpServers: { s: MEMORY } },
    { env: { HOME: folderWith()() } },
  );
  for (const { host, notes } of await writeAtOnce(url)) expect(await recall(host)).toEqual(notes);
  expect(warningsOf(MEMORY)).toEqual([expect.stringMatching(/each has their own.*\$\{caller\}.*"shared"/)]);
});

test.each([
  ["all share", { auth: FIVE }, { isolation: "shared" }],
  ["there is no auth", {}, {}],
])("one memory file keeps all of 100 writes where %s", async (_, config, settings) => {
  const s = { ...MEMORY, env: { MEMORY_FILE_PATH: folderWith()("memory.jsonl") }, ...settings };
  const callers = await writeAtOnce((await runGateway({ ...config, mcpServers: { s } })).url);
  expect(await recall(callers[0]!.host)).toEqual(callers.flatMap(({ notes }) => notes).sort());
});

test("one memory file for several callers waits for the operator's choice", async () => {
  const s = { ...MEMORY, env: { MEMORY_FILE_PATH: folderWith()("memory.jsonl") } };
  const { url, logs } = await runGateway({ auth: AUTH, mcpServers: { s } });
  expect(JSON.stringify(logs)).toMatch(/should all callers share one memory/);
  const answer = await (
    await hostOf(url, "alice")
  ).request("tools/call", {
    name: "s__create_entities",
    arguments: { entities: [entity("private")] },
  });
  expect(JSON.stringify(answer)).toContain("its operator has yet to choose");
  expect(existsSync(s.env.MEMORY_FILE_PATH)).toBe(false);
});

test.each([
  [{ command: "uvx", args: ["mcp-server-git", "--repository", "/srv/repo"] }, "/srv/repo"],
  [{ command: "npx", args: ["@playwright/mcp@latest", "--user-data-dir=/srv/profile"] }, "/srv/profile"],
  [{ command: "npx", args: ["@playwright/mcp"], env: { PLAYWRIGHT_MCP_OUTPUT_DIR: "/srv/out" } }, "/srv/out"],
  [{ command: "docker", args: ["run", "-i", "-v", "notes:/app/dist", "--rm", "mcp/memory"] }, "notes"],
  [{ ...MEMORY, env: { MEMORY_FILE_PATH: "/srv/notes/memory.jsonl" } }, "/srv/notes"],
])("%j asks whether callers share, until its entry says", (s, path) => {
  expect(warningsOf(s)).toHaveLength(1);
  expect(warningsOf({ ...s, isolation: "shared" })).toEqual([]);
  expect(warningsOf(JSON.parse(JSON.stringify(s).replace(path, `${path}-$\${caller}`)))).toEqual([]);
});

test("a memory in npx's cache goes on for its one owner or for all, and is pointed out otherwise", async () => {
  const file = `.npm/_npx/15b07286cbcc3329/node_modules/${PACKAGE}/dist/memory.jsonl`;
  const at = folderWith({ [file]: JSON.stringify({ type: "entity", ...entity("old") }) });
  const env = { HOME: at(), npm_config_cache: undefined };
  const written = { env: { MEMORY_FILE_PATH: "${dataDir}/s-${caller}.jsonl" } };
  for (const [auth, settings, found] of [
    [undefined, {}, ["old"]],
    [undefined, written, ["old"]],
    [AUTH, { isolation: "shared" }, ["old"]],
    [AUTH, {}, []],
  ] as const) {
    const { url } = await runGateway({ auth, mcpServers: { s: { ...MEMORY, ...settings } } }, { env });
    expect(await recall(await hostOf(url, "alice"))).toEqual(found);
  }
  expect(warningsOf(MEMORY, AUTH, env)[0]).toContain(at(file));
});

test("the filesystem server keeps every edit that callers make to one file at once", async () => {
  const lines = Array.from({ length: 40 }, (_, index) => `<${index}>`);
  const at = folderWith({ list: lines.join("\n") });
  const { url } = await runGateway({ auth: AUTH, mcpServers: { s: reference("filesystem", at()) } });
  const hosts = [await hostOf(url, "alice"), await hostOf(url, "bob")];
  await Promise.all(
    lines.map((oldText, index) =>
      hosts[index % 2]!.call("s__edit_file", { path: at("list"), edits: [{ oldText, newText: "done" }] }),
    ),
  );
  expect(readFileSync(at("list"), "utf8")).toBe(lines.map(() => "done").join("\n"));
});

test("two windows of one caller each get a browser", async () => {
  const site = await serveHttp((request, response) => {
    response.setHeader("content-type", "text/html").end(`<title>${request.url}</title>`);
  });
  const script = join(ROOT, "node_modules/@playwright/mcp/cli.js");
  const args = [script, "--headless", "--executable-path", needs("chromium")];
  // The list keeps Chromium's own requests on this machine. It uses the proxy for loopback only if told to.
  const s = {
    command: "env",
    args: ["no_proxy=<-loopback>", "node", ...args],
    sandbox: { network: [new URL(site).host] },
  };
  const { url } = await runGateway({ auth: AUTH, mcpServers: { s } });
  const windows = [
    await hostOf(url, "alice"),
    await connect(url, "legacy", { key: "alice-key", capabilities: { sampling: {} } }),
  ];
  for (const [index, host] of windows.entries())
    expect(textOf(await host.call("s__browser_navigate", { url: `${site}/${index}` }))).toContain(
      `Title: /${index}`,
    );
  expect(textOf(await windows[0]!.call("s__browser_snapshot"))).toContain("Title: /0");
});

test("add and init write the choice, so that check has nothing to ask", async () => {
  const servers = {
    plain: { command: "npx", args: ["-y", PACKAGE] },
    file: { command: "npx", args: ["-y", PACKAGE], env: { MEMORY_FILE_PATH: "/srv/notes/memory.jsonl" } },
    git: { command: "uvx", args: ["mcp-server-git", "--repository", "/srv/repo"] },
    browser: { command: "npx", args: ["@playwright/mcp", "--user-data-dir", "/srv/profile"] },
  };
  const box = sandbox({ "home/.cursor/mcp.json": { mcpServers: servers } });
  expect((await box.run("init", "--offline")).stdout).toContain("each caller has a memory of their own");
  await box.run("add", "mine", "--", "npx", "-y", PACKAGE);
  await box.run("add", "ours", "--shared", "--", "npx", "-y", PACKAGE);
  const config = JSON.parse(box.read(CONFIG));
  expect(config.mcpServers).toMatchObject({
    plain: { env: { MEMORY_FILE_PATH: "${dataDir}/plain-${caller}.jsonl" } },
    file: { env: { MEMORY_FILE_PATH: "/srv/notes/memory-${caller}.jsonl" } },
    git: { isolation: "shared" },
    browser: { args: ["@playwright/mcp", "--user-data-dir", "/srv/profile/${caller}"] },
    mine: { env: { MEMORY_FILE_PATH: "${dataDir}/mine-${caller}.jsonl" } },
    ours: { isolation: "shared", env: { MEMORY_FILE_PATH: "${dataDir}/ours.jsonl" } },
  });
  box.write(CONFIG, { ...config, auth: AUTH });
  expect((await box.run("check")).stdout).not.toContain("share one");
  box.write(CONFIG, { auth: AUTH, mcpServers: servers });
  expect((await box.run("check")).stdout.match(/should all callers share one/g)).toHaveLength(4);
});
