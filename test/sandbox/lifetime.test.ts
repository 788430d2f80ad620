import { beforeEach, expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { needs, needsFeature } from "../kit/programs.js";
import { until } from "../kit/until.js";
import { evaluator, folderWith, hostOf, isRunning, processOf, serveAs } from "./support.js";

beforeEach(() => needsFeature("Landlock"));

/** The server, which no longer ends with its input, a child, a child in a session of its own, and an orphan. */
const FAMILY = `
  setInterval(() => {}, 1000);
  const sleeper = (detached) => child.spawn("sleep", ["120"], { detached, stdio: "inherit", env: {} }).pid;
  const orphaner = child.spawn("sh", ["-c", "sleep 120 >/dev/null & echo $!"], { detached: true });
  return [process.pid, sleeper(false), sleeper(true), Number(await orphaner.stdout.toArray())]`;

test.each(["this user", "nobody"] as const)(
  "after SIGKILL of the gateway, no confined process is left (%s)",
  async (user) => {
    const { url, child } = await serveAs(user, folderWith()(), {
      auth: AUTH,
      mcpServers: { s: evaluator() },
    });
    const pids: number[] = await (await processOf(url, "alice")).run(FAMILY);
    expect(pids.filter(isRunning)).toHaveLength(4);
    await child.stop("SIGKILL");
    await until(() => expect(pids.filter(isRunning)).toEqual([]));
  },
);

test("what a process leaves running ends with it, and another caller's does not", async () => {
  const gateway = await runGateway({ auth: AUTH, mcpServers: { s: evaluator() } });
  const alices: number[] = await (await processOf(gateway.url, "alice")).run(FAMILY);
  const bobs: number[] = await (await processOf(gateway.url, "bob")).run(FAMILY);
  process.kill(alices[0]!, "SIGKILL");
  await until(() => expect(alices.filter(isRunning)).toEqual([]));
  expect(bobs.filter(isRunning)).toEqual(bobs);
  await gateway.stop();
  await until(() => expect(bobs.filter(isRunning)).toEqual([]));
});

test("a process sets its own limits, but neither the one that it is found by nor another's", async () => {
  const prlimit = needs("prlimit");
  const { url } = await runGateway({ auth: AUTH, mcpServers: { s: evaluator() } });
  const { run } = await processOf(url, "alice");
  const bobs = await (await processOf(url, "bob")).run("return process.pid");
  const status = (...args: string[]) =>
    run(`return child.spawnSync("${prlimit}", ${JSON.stringify(args)}).status`);
  expect(await status("--core=0", "true")).toBe(0);
  expect(await status("--locks=1", "true")).toBe(1);
  expect(await status("--core=0", `--pid=${bobs}`)).toBe(1);
});

test.each([
  ["no-such-program", "the command was not found"],
  ["/etc/passwd", "EACCES"],
])("the command %s fails as it would unconfined", async (command, why) => {
  const { url, logs } = await runGateway({ auth: AUTH, mcpServers: { s: { command } } });
  await (await hostOf(url, "alice")).toolNames();
  expect(JSON.stringify(logs)).toContain(`cannot be started (${why})`);
});

test("NODE_OPTIONS reaches the server, and not the launcher before it is confined", async () => {
  const at = folderWith({
    "hook.cjs": `try { require("fs").writeFileSync(__dirname + "/ran", "") } catch (e) { globalThis.hook = e.code }`,
  });
  const server = evaluator({ env: { NODE_OPTIONS: `--require ${at("hook.cjs")}` } });
  const { run, read } = await processOf(
    (await runGateway({ auth: AUTH, mcpServers: { s: server } })).url,
    "alice",
  );
  expect([await run("return globalThis.hook"), await read(at("ran"))]).toEqual(["EACCES", "ENOENT"]);
});
