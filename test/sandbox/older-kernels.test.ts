import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer, type AddressInfo, type ListenOptions } from "node:net";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { landlockAbi } from "../../src/sandbox/support.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { needsFeature } from "../kit/programs.js";
import { until } from "../kit/until.js";
import { evaluator, folderWith, isRunning, processOf } from "./support.js";

createRequire(import.meta.url)("./fixtures/older-landlock.cjs");

beforeEach(() => needsFeature("Landlock"));
afterEach(() => void vi.unstubAllEnvs());

async function start(server: Parameters<typeof evaluator>[0] = {}) {
  const gateway = await runGateway({ auth: AUTH, mcpServers: { s: evaluator(server) } });
  return { gateway, ...(await processOf(gateway.url, "alice")) };
}

async function listener(where: ListenOptions) {
  const server = createServer((socket) => socket.on("error", () => {}).end("HTTP/1.1 204 \r\n\r\n"));
  onTestFinished(() => void server.close());
  await once(server.listen(where), "listening");
  return server.address() as AddressInfo;
}

const connect = (to: object) =>
  `await once(net.connect(${JSON.stringify(to)}).on("error", () => {}), "connect")`;
const serve = (path: string) =>
  `await once(net.createServer((socket) => socket.on("error", () => {}).end("hello")).listen(${JSON.stringify(path)}), "listening")`;
/** Calls the C library, and gives the result or minus the error's number. */
const native = (prototype: string, args: string) =>
  `const koffi = require("koffi"), result = koffi.load("libc.so.6").func("${prototype}")(${args});
  return result < 0 ? -koffi.errno() : result`;

test("Landlock 1, which lets no file move between folders, is refused", () => {
  vi.stubEnv("LANDLOCK_ABI", "1");
  expect(landlockAbi()).toContain("has Landlock 1, and confinement needs 2");
});

describe.each([
  ["6.1", "2"],
  ["6.8", "4"],
  ["6.12", "6"],
  ["7.1", "9"],
])("as on Linux %s", (_, abi) => {
  beforeEach(() => void vi.stubEnv("LANDLOCK_ABI", abi));

  test("a process empties only the files that it may write", async () => {
    const at = folderWith({ "work/a": "text", "other/a": "text" });
    const { gateway, run, read, write, fs } = await start({ args: [at("work")] });
    const truncate = (path: string) => run(native("int truncate(const char *, long)", `"${path}", 2`));
    for (const path of [gateway.file, at("other/a")]) {
      const before = readFileSync(path, "utf8");
      expect(await truncate(path)).toBe(-13);
      for (const mode of [0, 1, 2, 3])
        expect(await run(`fs.openSync("${path}", fs.constants.O_TRUNC | ${mode})`)).toBe("EACCES");
      expect(readFileSync(path, "utf8")).toBe(before);
    }
    expect([await truncate(at("work/a")), await read(at("work/a"))]).toEqual([0, "te"]);
    expect(await write(at("work/a"))).toBe("done");
    await fs("mkdir", at("work/folder"));
    expect(await fs("rename", at("work/a"), at("work/folder/a"))).toBe("done");
    expect(await read(gateway.file)).toBe("EACCES");
  });

  test("it signals its descendants and their groups, and nothing else", async () => {
    const { gateway, run } = await start();
    const bobs = await (await processOf(gateway.url, "bob")).run("return process.pid");
    const unconfined = spawn("sleep", ["60"], { detached: true });
    onTestFinished(() => void unconfined.kill());
    for (const pid of [process.pid, bobs, -bobs, unconfined.pid, -unconfined.pid!])
      expect(await run(`process.kill(${pid}, 0)`), `${pid}`).toBe("EPERM");
    expect(await run(native("int tgkill(int, int, int)", `${bobs}, ${bobs}, 0`))).toBe(-1);
    for (const pid of ["process.pid", "0"]) expect(await run(`process.kill(${pid}, 0)`)).toBe("done");
    expect(await run(`return child.spawnSync("sh", ["-c", "kill -0 $PPID"]).status`)).toBe(0);

    const [sleeper, group, orphan] = await run(`
      const leader = child.spawn("sh", ["-c", "sleep 60 >/dev/null 2>&1 & echo $!"], { detached: true });
      const [output] = await Promise.all([leader.stdout.toArray(), once(leader, "exit")]);
      return [child.spawn("sleep", ["60"]).pid, leader.pid, Number(output)]`);
    expect(await run(`process.kill(${sleeper}); process.kill(-${group})`)).toBe("done");
    await until(() => expect([sleeper, orphan].filter(isRunning)).toEqual([]));
    await until(async () => expect(await run(`process.kill(${sleeper}, 0)`)).toBe("ESRCH"));
  });

  // Later kernels accept the owner, and drop the signal.
  if (Number(abi) < 6)
    test("it cannot have the kernel signal another process for it", async () => {
      const { run } = await start();
      const setOwner = (pid: number | string) => run(native("int fcntl(int, int, long)", `0, 8, ${pid}`));
      expect([await setOwner(process.pid), await setOwner("process.pid")]).toEqual([-13, 0]);
      expect(
        await run(native("int ioctl(int, long, void *)", `0, 0x8901, Int32Array.of(${process.pid})`)),
      ).toBe(-13);
    });

  test("it reaches the Unix sockets that it is given or makes, and no others", async () => {
    const at = folderWith();
    const abstract = `\0${at()}`;
    for (const path of [at("named.sock"), at("other.sock"), abstract]) await listener({ path });
    const { gateway, run, env, fs } = await start({ env: { DB: `unix://${at("named.sock")}` } });
    const { TMPDIR } = await env();
    await fs("symlink", at("other.sock"), `${TMPDIR}/link.sock`);
    expect(await run(connect({ path: at("named.sock") }))).toBe("done");
    for (const path of [at("other.sock"), `${TMPDIR}/link.sock`])
      expect(await run(connect({ path })), path).toBe("EACCES");
    expect(await run(connect({ path: abstract }))).toMatch(/^(EPERM|ECONNREFUSED)$/);
    expect(await run(connect({ path: `${TMPDIR}/missing.sock` }))).toBe("ENOENT");
    expect([await run(serve(at("new.sock"))), existsSync(at("new.sock"))]).toEqual(["EACCES", false]);

    const bob = await processOf(gateway.url, "bob");
    for (const path of [`${TMPDIR}/own.sock`, `${abstract}-own`]) {
      expect([await run(serve(path)), await run(serve(path))]).toEqual(["done", "EADDRINUSE"]);
      expect(await run(`return String(await net.connect(${JSON.stringify(path)}).toArray())`)).toBe("hello");
      expect(await bob.run(connect({ path }))).toMatch(/^(EACCES|EPERM|ECONNREFUSED)$/);
    }
  });

  test.each([
    ["open", undefined, "done"],
    ["closed", false, "EACCES"],
    ["listed", ["127.0.0.1"], "EACCES"],
  ])("with the network %s, a direct connection is what it should be", async (_, network, outcome) => {
    const { port } = await listener({ host: "127.0.0.1", port: 0 });
    const { run, env } = await start({ sandbox: { network } });
    expect(await run(connect({ host: "127.0.0.1", port }))).toBe(outcome);
    const listening = await run(`await once(net.createServer().listen(0, "127.0.0.1"), "listening")`);
    expect(listening).toBe(outcome);
    expect(await run(serve(`${(await env()).TMPDIR}/own.sock`))).toBe("done");
    expect(await run(`return String(child.execSync("echo pipes work"))`)).toBe("pipes work\n");
    if (!network) return;
    const viaProxy = `const { port } = new URL(process.env.HTTP_PROXY);
      return (await once(http.get({ host: "127.0.0.1", port, path: "http://127.0.0.1:${port}/" }), "response"))[0].statusCode`;
    expect(await run(viaProxy)).toBe(204);
  });
});
