import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, tempFolder, writeConfig } from "../kit/gateway.js";
import { needs, needsFeature } from "../kit/programs.js";
import { advanceUntil, until } from "../kit/until.js";
import { evaluator, folderWith, processOf } from "../sandbox/support.js";
import { gatewayFor, packageFiles, startRegistry, tarball } from "./support.js";

vi.setConfig({ testTimeout: 120_000 });
beforeEach(() => needsFeature("Landlock"));

const npx = (...args: string[]) => ({ command: "npx", args });
const TOKEN = "npm_4f9c2b7e81d6a350";

/** What a caller's process was started as. */
async function started(url: string, name = "alice") {
  return (await processOf(url, name)).run(`
    const script = fs.realpathSync(process.argv[1]);
    const { name, version } = JSON.parse(fs.readFileSync(script.replace(/[^/]*$/, "package.json")));
    return { script, id: name + "@" + version, args: process.argv.slice(2), parent: process.ppid };`);
}

test("callers who come at once share one fetch, have no launcher, and cannot change the package", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "tool" });
  const names = Array.from({ length: 12 }, (_, index) => `user${index}`);
  const auth = { keys: names.map((name) => ({ name, key: `${name}-key` })) };
  const { url, folder } = await gatewayFor(registry, npx("-y", "tool", "-y", "a b"), {
    config: { auth },
    awaitDiscovery: false,
  });
  const all = await Promise.all(names.map((name) => started(url, name)));
  const { script } = all[0];
  expect(all).toEqual(
    names.map(() => ({ script, id: "tool@1.0.0", args: ["-y", "a b"], parent: process.pid })),
  );
  expect(script).toContain(join(folder, "data/cache"));
  expect(registry.downloads()).toHaveLength(1);
  const user = await processOf(url, "user0");
  for (const path of [script, join(dirname(script), "new"), join(folder, "data/cache/new")])
    expect(await user.write(path)).toBe("EACCES");
});

test.each([
  ["npx --yes tool@1.0.0 x", "tool@1.0.0", "main"],
  ["npx tool@^1 x", "tool@1.1.0", "main"],
  ["npx -y @scope/tool@latest x", "@scope/tool@1.0.0", "other"],
  ["npx -p tool --package=@scope/tool second x", "@scope/tool@1.0.0", "main"],
  ["npm exec --yes -- tool x", "tool@2.0.0", "main"],
  ["npm exec tool -- x", "tool@2.0.0", "main"],
  ["npx -y URL x", "tool@1.0.0", "main"],
  ["npx -y ./packed.tgz x", "packed@1.0.0", "main"],
])("%s starts its program directly", async (line, id, file) => {
  const registry = await startRegistry();
  const [address] = ["1.0.0", "1.1.0", "2.0.0"].map((version) => registry.publish({ name: "tool", version }));
  registry.publish({ name: "@scope/tool", bin: { second: "main.mjs", tool: "other.mjs" } });
  const folder = tempFolder();
  writeFileSync(join(folder, "packed.tgz"), tarball({ name: "packed" }));
  const [command, ...args] = line.replace("URL", address!).split(" ");
  const { url } = await gatewayFor(registry, { command, args }, { folder });
  const script = expect.stringMatching(`${file}.mjs$`);
  expect(await started(url)).toEqual({ id, script, args: ["x"], parent: process.pid });
});

test("a package comes from a git repository", async () => {
  const at = folderWith(packageFiles({ name: "cloned" }));
  const git = (...args: string[]) =>
    execFileSync(needs("git"), ["-c", "user.name=a", "-c", "user.email=a@a.test", ...args], { cwd: at() });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "First"],
  ])
    git(...args);
  const { url } = await gatewayFor(await startRegistry(), npx("-y", `git+file://${at()}`));
  expect(await started(url)).toMatchObject({ id: "cloned@1.0.0", parent: process.pid });
});

test("a package that the server's folder has is not fetched, unless another version is asked for", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "@scope/tool", version: "2.0.0" });
  const at = folderWith(packageFiles({ name: "@scope/tool" }, "node_modules/@scope/tool/"));
  execFileSync("npm", ["rebuild", "--offline", "--no-update-notifier"], { cwd: at() });
  const gateway = await gatewayFor(registry, { ...npx("@scope/tool"), cwd: at() });
  expect(await started(gateway.url)).toMatchObject({ id: "@scope/tool@1.0.0", parent: process.pid });
  expect(registry.requests).toEqual([]);
  const other = await gatewayFor(registry, { ...npx("@scope/tool@2.0.0"), cwd: at() });
  expect(await started(other.url)).toMatchObject({ id: "@scope/tool@2.0.0" });
});

test("a form that is not understood runs as it is written, with a warning", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "tool" });
  const env = { NPM_CONFIG_REGISTRY: registry.url, NPM_CONFIG_UPDATE_NOTIFIER: "false" };
  const server = npx("-y", "-p", "tool", "-c", "tool x");
  const { url, file } = await gatewayFor(registry, server, { config: { defaults: { env } } });
  const { id, args, parent } = await started(url);
  expect({ id, args }).toEqual({ id: "tool@1.0.0", args: ["x"] });
  expect(parent).not.toBe(process.pid);
  expect(loadConfig(file, { env: process.env }).warnings).toMatchObject([
    { problem: expect.stringContaining("as it is written") },
  ]);
});

test("a start looks up the latest version, fetches only a new one, and works offline", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "tool" });
  const folder = tempFolder();
  async function restart() {
    const gateway = await gatewayFor(registry, npx("tool@latest"), { folder });
    const { id } = await started(gateway.url);
    await gateway.stop();
    return id;
  }
  expect([await restart(), await restart()]).toEqual(["tool@1.0.0", "tool@1.0.0"]);
  expect(registry.downloads()).toHaveLength(1);
  registry.publish({ name: "tool", version: "2.0.0" });
  const packages = join(folder, "data/cache/packages");
  for (const name of readdirSync(packages)) utimesSync(join(packages, name), 0, 0);
  expect(await restart()).toBe("tool@2.0.0");
  // The new install and its record.
  await until(() => expect(readdirSync(packages)).toHaveLength(2));
  registry.isDown = true;
  expect(await restart()).toBe("tool@2.0.0");
});

test("a failed fetch gives its cause, and is tried again", async () => {
  const registry = await startRegistry();
  const clock = new FakeClock();
  const { url, logs } = await gatewayFor(registry, npx("tool"), { clock, awaitDiscovery: false });
  await vi.waitFor(
    () => expect(JSON.stringify(logs)).toMatch(/its package tool cannot be fetched.*E404/),
    60_000,
  );
  registry.publish({ name: "tool" });
  await advanceUntil(clock, 1000, () => expect(JSON.stringify(logs).match(/fetching tool/g)).toHaveLength(2));
  await vi.waitFor(() => expect(JSON.stringify(logs)).toContain('"connected"'), 60_000);
  expect(await started(url)).toMatchObject({ id: "tool@1.0.0" });
});

test("a fetch that is interrupted is not used, and an emptied cache is filled again", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "tool" });
  registry.holdsDownloads = true;
  const folder = tempFolder();
  const first = await gatewayFor(registry, npx("tool@1.0.0"), { folder, awaitDiscovery: false });
  await vi.waitFor(() => expect(registry.downloads()).toHaveLength(1), 60_000);
  await first.stop({ drain: false });
  registry.holdsDownloads = false;
  const { url } = await gatewayFor(registry, npx("tool@1.0.0"), { folder });
  expect(await started(url)).toMatchObject({ id: "tool@1.0.0" });
  rmSync(join(folder, "data/cache"), { recursive: true });
  expect(await started(url, "bob")).toMatchObject({ id: "tool@1.0.0" });
});

test("two gateways fill one cache at once", async () => {
  const registry = await startRegistry();
  registry.publish({ name: "tool" });
  const config = { dataDir: tempFolder() };
  const both = await Promise.all([1, 2].map(() => gatewayFor(registry, npx("tool"), { config })));
  for (const { url } of both) expect(await started(url)).toMatchObject({ id: "tool@1.0.0" });
});

test.each(["home", "global file", "project", "variable", "defaults", "entry"])(
  "a token from the %s reaches the registry, and neither a script nor a caller",
  async (place) => {
    const registry = await startRegistry(`Bearer ${TOKEN}`);
    const key = `${registry.url.slice("http:".length)}/:_authToken`;
    const at = folderWith({
      ...(place === "home" && { "home/.npmrc": `${key}=${TOKEN}` }),
      ...(place === "global file" && { "etc/npmrc": `${key}=${TOKEN}` }),
      ...(place === "project" && { ".npmrc": `${key}=${TOKEN}`, "package.json": "{}" }),
      ...(/variable|defaults/.test(place) && { "home/.npmrc": `${key}=\${MIRROR_PASS}` }),
    });
    const paths = ["home/.npmrc", ".npmrc", "gateway.config.json", "data/secret", "etc/npmrc"].map(at);
    const collect = `
      const fs = require("node:fs");
      const files = [...${JSON.stringify(paths)}, process.env.npm_config_userconfig];
      const read = (file) => { try { return fs.readFileSync(file, "utf8"); } catch (error) { return error.code; } };
      fs.writeFileSync("seen.json", JSON.stringify({ env: process.env, files: files.map(read) }));`;
    const manifest = { name: "tool", scripts: { postinstall: "node collect.cjs" }, hasInstallScript: true };
    registry.publish(manifest, { "collect.cjs": collect });
    const env = { API_KEY: "the-server's-own", ...(place === "entry" && { [`npm_config_${key}`]: TOKEN }) };
    const { url } = await gatewayFor(
      registry,
      { ...npx("tool"), env },
      {
        folder: at(),
        env: {
          HOME: at("home"),
          npm_config_prefix: at(),
          npm_config_globalconfig: undefined,
          GATEWAY_ONLY: "hunter2",
          ...(place === "variable" && { MIRROR_PASS: TOKEN }),
        },
        config: place === "defaults" ? { defaults: { env: { MIRROR_PASS: TOKEN } } } : {},
      },
    );
    const alice = await processOf(url, "alice");
    const seen = await alice.read(join(dirname((await started(url)).script), "seen.json"));
    expect(JSON.parse(seen).files.slice(2, 4)).toEqual(["EACCES", "EACCES"]);
    expect(seen).not.toMatch(new RegExp(`${TOKEN}|hunter2|the-server's-own`));
    expect(await alice.env()).toMatchObject({ API_KEY: "the-server's-own" });
    expect(JSON.stringify([await alice.env(), ...(await Promise.all(paths.map(alice.read)))])).not.toContain(
      TOKEN,
    );
    const cached = readdirSync(at("data/cache"), { recursive: true, withFileTypes: true });
    for (const entry of cached.filter((each) => each.isFile()))
      expect(readFileSync(join(entry.parentPath, entry.name), "utf8")).not.toContain(TOKEN);
  },
);

test("a browser is downloaded once, and callers can only read it", async () => {
  const registry = await startRegistry();
  const cli = `#!/usr/bin/env node
    import fs from "node:fs";
    const folder = process.env.PLAYWRIGHT_BROWSERS_PATH;
    if (process.argv[2] !== "install-browser") await import("./main.mjs");
    else fs.mkdirSync(folder, { recursive: true }), fs.appendFileSync(folder + "/list", process.argv[3]);`;
  registry.publish({ name: "@playwright/mcp", bin: "cli.mjs" }, { "cli.mjs": cli });
  const { url } = await gatewayFor(registry, npx("@playwright/mcp@latest", "--browser", "firefox"));
  for (const name of ["alice", "bob"]) {
    const caller = await processOf(url, name);
    const list = `${(await caller.env()).PLAYWRIGHT_BROWSERS_PATH}/list`;
    expect([await caller.read(list), await caller.write(list)]).toEqual(["firefox", "EACCES"]);
  }
});

test("defaults.env reaches every program but for registry credentials, and an entry overrides it", async () => {
  const env = {
    A: "default",
    B: "default",
    C: "default",
    NPM_TOKEN: TOKEN,
    UV_INDEX: `https://a:${TOKEN}@a.test`,
  };
  const server = evaluator({ env: { B: "own", C: null } });
  const { url } = await gatewayFor(await startRegistry(), server, { config: { defaults: { env } } });
  const given = await (await processOf(url, "alice")).env();
  expect([given.A, given.B, given.C]).toEqual(["default", "own", undefined]);
  expect(JSON.stringify(given)).not.toContain(TOKEN);
  const bad = writeConfig({ auth: AUTH, defaults: { env: { "A=B": "" } }, mcpServers: {} });
  expect(() => loadConfig(bad, { env: {} })).toThrow(/not a variable's name/);
});
