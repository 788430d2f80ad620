import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { adminApi, ADMINS } from "../admin/api-support.js";
import { sandbox as commandLine } from "../cli/support.js";
import { press, row, shows, useBrowser } from "../console/support.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { until } from "../kit/until.js";
import { evaluator, folderWith, isRunning, processOf } from "./support.js";

const FOLDERS = ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
const open = useBrowser();

test("each caller has folders of their own for each server, which last across restarts", async () => {
  const folder = tempFolder();
  const config = { auth: AUTH, mcpServers: { s: evaluator(), t: evaluator({ sandbox: false }) } };
  const first = await runGateway(config, { folder });
  const alice = await processOf(first.url, "alice");
  const all = [alice, await processOf(first.url, "bob"), await processOf(first.url, "alice", "t")];
  const envs = [process.env, ...(await Promise.all(all.map((each) => each.env())))];
  for (const name of FOLDERS) expect(new Set(envs.map((env) => env[name])).size, name).toBe(4);
  await alice.run(`fs.writeFileSync(process.env.HOME + "/note", "kept")`);
  await first.stop();

  const again = await processOf((await runGateway(config, { folder })).url, "alice");
  expect(await again.run(`return fs.readFileSync(process.env.HOME + "/note", "utf8")`)).toBe("kept");
});

test("the temp folder has room for a socket's path, however deep dataDir is, and its link goes with the gateway", async () => {
  const dataDir = join(realpathSync(tempFolder()), "deep".repeat(30));
  const gateway = await runGateway({ auth: AUTH, dataDir, mcpServers: { s: evaluator() } });
  const { run, env } = await processOf(gateway.url, "alice");
  const { TMPDIR } = await env();
  expect(realpathSync(TMPDIR!)).toBe(join(dataDir, "homes/key-alice/s/tmp"));
  const socket = join(TMPDIR!, "org.chromium.Chromium.XXXXXX-SingletonSocket");
  expect(await run(`await once(net.createServer().listen("${socket}"), "listening")`)).toBe("done");
  expect(existsSync(socket)).toBe(true);
  await gateway.stop();
  expect(existsSync(dirname(TMPDIR!))).toBe(false);
});

test("a shared process has one home, a shared home is the operator's, and env has the last word", async () => {
  const at = folderWith({ ".aws/credentials": "key", "own/a": "" });
  const mcpServers = {
    one: evaluator({ isolation: "shared" }),
    aws: evaluator({ home: "shared" }),
    own: evaluator({ env: { HOME: at("own") } }),
  };
  const { url, folder } = await runGateway({ auth: AUTH, mcpServers }, { env: { HOME: at() } });
  const homeOf = async (server: string) => (await (await processOf(url, "alice", server)).env()).HOME;
  expect(await homeOf("one")).toBe(join(folder, "data/homes/shared/one/home"));
  expect([await homeOf("aws"), await homeOf("own")]).toEqual([at(), at("own")]);
  expect(await (await processOf(url, "bob", "aws")).read(at(".aws/credentials"))).toBe("key");
  expect(readdirSync(join(folder, "data/homes/gateway"))).toEqual(["aws", "own", ".caller"].sort());
});

async function withHomes() {
  const gateway = await runGateway({ auth: ADMINS, mcpServers: { s: evaluator(), t: evaluator() } });
  const fill = async (name: string, server: string, bytes: number) => {
    const each = await processOf(gateway.url, name, server);
    await each.run(`fs.writeFileSync(process.env.HOME + "/file", Buffer.alloc(${bytes}))`);
    return { ...each, pid: await each.run("return process.pid") };
  };
  const [bob, bobsOther, carol] = [
    await fill("bob", "s", 3e6),
    await fill("bob", "t", 2e6),
    await fill("carol", "s", 1e6),
  ];
  const has = (path: string) => existsSync(join(gateway.folder, "data/homes", path));
  return { gateway, bob, bobsOther, carol, has };
}

test("an admin sees each home's size, and removes a person's after their processes have ended", async () => {
  const { gateway, bob, bobsOther, carol, has } = await withHomes();
  const api = adminApi(gateway.origin);
  const kept = folderWith({ big: "x".repeat(9e6) });
  await bob.run(`fs.symlinkSync("${kept()}", process.env.HOME + "/link")`);
  const { homes } = (await api("homes").expect(200)).body;
  expect(
    homes.slice(0, 3).map(({ caller, server, bytes }: any) => [caller, server, Math.round(bytes / 1e6)]),
  ).toEqual([
    ["key:bob", "s", 3],
    ["key:bob", "t", 2],
    ["key:carol", "s", 1],
  ]);

  await adminApi(gateway.origin, { authorization: "Bearer bob-key" })("homes/remove", {
    caller: "key:carol",
  }).expect(403);
  for (const removal of [
    { caller: ".." },
    { caller: "key:dan" },
    { caller: "key:bob", server: "../key-carol" },
  ])
    await api("homes/remove", removal).expect(404);
  await api("homes/remove", { caller: "key:bob", sever: "s" }).expect(400);

  await api("homes/remove", { caller: "key:bob" }).expect(200);
  await until(() =>
    expect([bob, bobsOther, carol].map(({ pid }) => isRunning(pid))).toEqual([false, false, true]),
  );
  expect(readdirSync(join(gateway.folder, "data/homes"))).toEqual(["gateway", "key-carol"]);
  expect([has("key-carol/s/home/file"), existsSync(kept("big"))]).toEqual([true, true]);
  expect(await bob.run("return fs.readdirSync(process.env.HOME)")).toEqual([]);

  await gateway.stop();
  const trail = join(gateway.folder, "data/audit");
  const records = readdirSync(trail).flatMap((name) =>
    readFileSync(join(trail, name), "utf8").trim().split("\n"),
  );
  expect(records.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ caller: "key:alice", method: "admin/remove-home", name: "key:bob" }),
  );
});

test("the command line shows homes, and removes one only when told to", async () => {
  const { gateway, has } = await withHomes();
  const { start, run } = commandLine();
  const command = ["homes", "key:bob", "--url", gateway.origin, "--key", "alice-key"];
  expect((await run(...command)).stdout).toMatch(
    /key:bob +s +3\.0 MB\nkey:bob +t +2\.0 MB\n2 homes, 5\.0 MB/,
  );
  const asked = start(...command, "--remove");
  asked.input.end("n\n");
  expect((await asked.ended).stderr).toContain("nothing was removed");
  expect((await run(...command, "--server", "s", "--remove", "--yes")).code).toBe(0);
  expect([has("key-bob/s"), has("key-bob/t")]).toEqual([false, true]);
});

test("the console shows homes, and removes one", async () => {
  const { gateway, has } = await withHomes();
  const page = await open(`${gateway.origin}/admin/homes?caller=bob`, { key: "alice-key", expected: /401/ });
  await shows(page, "5.0 MB at ");
  await press(page, "Remove key:bob's home for s");
  await press(page, "Remove");
  await shows(page, "2.0 MB at ");
  expect(await row(page, "key:bob").count()).toBe(1);
  expect([has("key-bob/s"), has("key-bob/t")]).toEqual([false, true]);
});
