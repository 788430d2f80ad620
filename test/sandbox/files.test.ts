import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { callerSegment } from "../../src/config/reader/slug.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { ROOT } from "../kit/paths.js";
import { needsFeature } from "../kit/programs.js";
import { until } from "../kit/until.js";
import { EVALUATOR, evaluator, folderWith, isRunning, processOf } from "./support.js";

beforeEach(() => needsFeature("Landlock"));

async function alice(server: object, options: Parameters<typeof runGateway>[1] = {}, settings = {}) {
  const gateway = await runGateway({ auth: AUTH, mcpServers: { s: server }, ...settings }, options);
  return { gateway, ...(await processOf(gateway.url, "alice")) };
}

/** Opening for writing changes nothing, so it is safe to try on what must not change. */
const openToWrite = (path: string) => `fs.closeSync(fs.openSync(${JSON.stringify(path)}, "r+"))`;

test("a process writes its home, what its settings name and nothing else, and reads the rest", async () => {
  const at = folderWith({ "arg/a": "", "option/a": "", "env/a": "", "listed/a": "", "other/a": "text" });
  const { write, read, env } = await alice(
    evaluator({
      args: [at("arg"), `--root=${at("option")}`],
      env: { STORE: at("env") },
      sandbox: { write: [at("listed"), at("new/listed")] },
    }),
  );
  const { HOME, TMPDIR } = await env();
  for (const folder of [HOME!, TMPDIR!, ...["arg", "option", "env", "listed", "new/listed"].map(at)])
    expect(await write(join(folder, "b")), folder).toBe("done");
  for (const path of [at("other/a"), at("other/b"), at("b")]) expect(await write(path), path).toBe("EACCES");
  expect(await read(at("other/a"))).toBe("text");
});

test("given /, it gets none of the gateway's files, by any name, nor another caller's home", async () => {
  const at = folderWith({ ".env": "A=1", ".env.bak": "A=0", token: "t", "notes.txt": "notes", "out/a": "" });
  const server = evaluator({ args: ["/"], env: { TOKEN: "${file:token}" } });
  const settings = { envFile: ".env", audit: { dir: "trail" } };
  const { gateway, read, write, fs, run } = await alice(server, { folder: at() }, settings);
  const bob = await processOf(gateway.url, "bob");
  const diary = join((await bob.env()).HOME!, "diary");
  await bob.write(diary, "bob's");

  const own = ["gateway.config.json", ".env", ".env.bak", "token", "data/secret", "data/store.mdb"].map(at);
  for (const [index, path] of [...own, diary].entries()) {
    const link = at(`out/link-${index}`);
    expect(await fs("symlink", path, link)).toBe("done");
    for (const name of [path, link, `/proc/self/root${path}`]) {
      expect(await read(name), name).toBe("EACCES");
      expect(await write(name), name).toBe("EACCES");
    }
    expect(await fs("truncate", path)).toBe("EACCES");
    expect(await fs("unlink", path)).toBe("EACCES");
    expect(await fs("rename", at("out/a"), path)).toBe("EACCES");
    expect(await fs("link", path, at("out/hard"))).toBe("EXDEV");
  }
  for (const folder of [at("trail"), at("data"), at("data/homes"), dirname(diary)])
    expect(await fs("readdir", folder), folder).toBe("EACCES");
  expect(await fs("rename", at(), `${at()}-moved`)).toBe("EACCES");
  for (const code of ["src/index.ts", "package.json", "node_modules/koffi/index.cjs"])
    expect(await run(openToWrite(join(ROOT, code))), code).toBe("EACCES");
  expect(await run(openToWrite("/etc/passwd"))).toBe("EACCES");

  expect(await fs("readdir", at())).toContain("notes.txt");
  expect(await read(at("notes.txt"))).toBe("notes");
  expect(await write(at("notes.txt"))).toBe("done");
});

test("a config that an editor replaces, or that is reached by a link, stays closed", async () => {
  const at = folderWith({ "gateway/a": "", "elsewhere/real.env": "A=1", "elsewhere/next/real.env": "A=2" });
  symlinkSync(at("elsewhere/real.env"), at("gateway/.env"));
  const { gateway, read, fs } = await alice(
    evaluator({ args: [at()] }),
    { folder: at("gateway") },
    { envFile: ".env" },
  );
  expect(await read(at("elsewhere/next/real.env"))).toBe("A=2");
  for (const path of [gateway.file, at("elsewhere/real.env")]) {
    writeFileSync(`${path}.new`, readFileSync(path));
    renameSync(`${path}.new`, path);
    expect(await read(path)).toBe("EACCES");
  }
  expect(await fs("unlink", at("gateway/.env"))).toBe("EACCES");
});

test("a reload that names a file ends the processes that could read it, and no others", async () => {
  const at = folderWith({ "home/later.env": "A=1" });
  const mcpServers = { s: evaluator({ args: [at("home")] }), t: evaluator() };
  const gateway = await runGateway({ auth: AUTH, mcpServers }, { env: { HOME: at("home") } });
  const [s, t] = [await processOf(gateway.url, "alice"), await processOf(gateway.url, "alice", "t")];
  const [first, second] = [await s.run("return process.pid"), await t.run("return process.pid")];
  expect(await s.read(at("home/later.env"))).toBe("A=1");
  gateway.reconfigure({ auth: AUTH, mcpServers, envFile: at("home/later.env") });
  await until(() => expect(isRunning(first)).toBe(false));
  expect(await t.run("return process.pid")).toBe(second);
});

test("a file that is renamed to be the config ends the processes that could read it", async () => {
  const at = folderWith({ "next.json": "" });
  const { gateway, run, read } = await alice(evaluator(), { folder: at() });
  const pid = await run("return process.pid");
  expect(await read(at("next.json"))).toBe("");
  writeFileSync(at("next.json"), readFileSync(gateway.file));
  renameSync(at("next.json"), gateway.file);
  gateway.reload();
  await until(() => expect(isRunning(pid)).toBe(false));
});

test("it changes the mode of what it may write, and of nothing else", async () => {
  const at = folderWith({ "work/a": "", "other/a": "" });
  const { gateway, fs, run } = await alice(evaluator({ args: [at("work")] }));
  symlinkSync(gateway.file, at("work/link"));
  for (const path of [gateway.file, join(gateway.folder, "data/homes"), at("work/link"), at("other/a")])
    expect(await fs("chmod", path, 0o777), path).toBe("EPERM");
  expect(await run(`fs.fchmodSync(fs.openSync("${at("other/a")}"), 0o777)`)).toBe("EPERM");
  expect(await fs("chmod", at("work/missing"), 0o777)).toBe("ENOENT");
  expect(await run(`child.execSync("chmod 4750 a && cp -p a b", { cwd: "${at("work")}" })`)).toBe("done");
  expect(["work/a", "work/b"].map((name) => statSync(at(name)).mode & 0o7777)).toEqual([0o750, 0o750]);
});

test("its children can read their own /proc only if sandbox.read says so", async () => {
  const code = `return child.spawnSync("cat", ["/proc/self/stat"]).status`;
  expect(await (await alice(evaluator())).run(code)).toBe(1);
  expect(await (await alice(evaluator({ sandbox: { read: ["/proc"] } }))).run(code)).toBe(0);
});

test("it inherits no descriptor of the gateway's, such as the store's", async () => {
  const { run } = await alice(evaluator());
  const open: string[] = await run(`return fs.readdirSync("/proc/self/fd").flatMap((fd) => {
    try { return fs.readlinkSync("/proc/self/fd/" + fd) } catch { return [] } })`);
  expect(open.filter((target) => /^\/(?!dev\/null)|seccomp|landlock/.test(target))).toEqual([]);
  expect(open.filter((target) => target.startsWith("socket:"))).toHaveLength(3);
});

test("it sees and signals no process but its own, and has none of root's powers", async () => {
  const { gateway, read, run } = await alice(evaluator({ args: ["/"] }));
  const bobs = await (await processOf(gateway.url, "bob")).run("return process.pid");
  for (const pid of [process.pid, bobs]) {
    for (const name of ["environ", "cmdline", "mem", "maps"])
      expect(await read(`/proc/${pid}/${name}`), name).toBe("EACCES");
    expect(await run(`process.kill(${pid}, 0)`)).toBe("EPERM");
  }
  const status = await read("/proc/self/status");
  expect(status).toMatch(/^CapPrm:\s+0+\nCapEff:\s+0+$/m);
  expect(status).toMatch(/^NoNewPrivs:\s+1$/m);
  // The launcher has become the server.
  expect(await run("return process.ppid")).toBe(process.pid);
  expect(await read("/proc/self/maps")).not.toContain("koffi");
});

test("of the operator's home it sees what its command, PATH and settings name", async () => {
  const at = folderWith({
    ".ssh/id": "key",
    ".ssh/deploy": "named",
    ".cargo/credentials.toml": "token",
    ".cargo/bin/tool": "#!/bin/sh\necho tool",
    ".nvm/v1/lib/node_modules/server/package.json": "{}",
    ".nvm/v1/lib/node_modules/server/bin/cli.js": `#!/usr/bin/env node\nrequire("../lib/main.js")`,
    ".nvm/v1/lib/node_modules/server/lib/main.js": `import(${JSON.stringify(EVALUATOR)})`,
    ".nvm/v1/bin/a": "",
    ".pyenv/shims/python": `#!/bin/sh\nexec "$(dirname "$0")/../versions/3/bin/python"`,
    ".pyenv/versions/3/bin/python": "#!/bin/sh\necho python",
    ".local/bin/a": "",
    ".local/share/keyring": "key",
    "notes/a": "note",
  });
  symlinkSync("../lib/node_modules/server/bin/cli.js", at(".nvm/v1/bin/server"));
  symlinkSync(at(".nvm/v1/bin/server"), at(".local/bin/server"));
  const PATH = [...[".local/bin", ".cargo/bin", ".pyenv/shims"].map(at), process.env.PATH].join(":");
  const { read, run, fs, write } = await alice(
    {
      command: "server",
      args: ["/"],
      env: { KEY: "~/.ssh/deploy" },
      sandbox: { read: ["~/notes", dirname(EVALUATOR)] },
    },
    { env: { HOME: at(), PATH } },
  );
  expect(await run(`return String(child.execSync("tool; python"))`)).toBe("tool\npython\n");
  expect([await read(at(".ssh/deploy")), await read(at("notes/a"))]).toEqual(["named", "note"]);
  for (const name of [".ssh/id", ".cargo/credentials.toml", ".local/share/keyring"])
    expect(await read(at(name)), name).toBe("EACCES");
  expect(await fs("readdir", at())).toBe("EACCES");
  for (const name of ["notes/a", ".cargo/bin/tool"]) expect(await write(at(name))).toBe("EACCES");
});

test("a script in the operator's home finds its node_modules, and relative paths start where they did", async () => {
  const at = folderWith({
    "gateway/servers/main.cjs": `require("helper")`,
    "gateway/node_modules/helper/index.js": `import(${JSON.stringify(EVALUATOR)})`,
    "gateway/files/a": "text",
    "gateway/private": "",
  });
  const { read, write } = await alice(
    { command: "node", args: ["servers/main.cjs", "files", EVALUATOR] },
    { env: { HOME: at() }, folder: at("gateway") },
  );
  expect([await read("files/a"), await write("files/b")]).toEqual(["text", "done"]);
  expect([await read("private"), await write("servers/main.cjs")]).toEqual(["EACCES", "EACCES"]);
});

test.each([
  "elsewhere/state.json",
  "home/state/state.json",
  "home/new/state.json",
  "home/state.json",
  "gateway/state.json",
])("the file %s, named in env, can be made and replaced", async (name) => {
  const at = folderWith({ "elsewhere/a": "", "home/a": "", "gateway/a": "" });
  mkdirSync(at("home/state"));
  const { write, fs, read } = await alice(evaluator({ env: { STATE_FILE: at(name) } }), {
    folder: at("gateway"),
    env: { HOME: at("home") },
  });
  for (const text of ["one", "two"]) {
    expect(await write(`${at(name)}.tmp`, text)).toBe("done");
    expect(await fs("rename", `${at(name)}.tmp`, at(name))).toBe("done");
    expect(await read(at(name))).toBe(text);
  }
  expect(await fs("unlink", at(name))).toBe("done");
  expect([await read(at("home/a")), await write(at("gateway/a"))]).toEqual(["EACCES", "EACCES"]);
});

test("a link that one process leaves at a named path gives the next one nothing", async () => {
  const at = folderWith({ "home/.ssh/id": "key", "work/a": "" });
  const server = evaluator({ args: [at("work")], env: { CACHE_DIR: at("work/cache") } });
  const { gateway, fs } = await alice(server, { env: { HOME: at("home") } });
  expect(await fs("rmdir", at("work/cache"))).toBe("done");
  expect(await fs("symlink", at("home/.ssh"), at("work/cache"))).toBe("done");
  expect(await (await processOf(gateway.url, "bob")).read(at("home/.ssh/id"))).toBe("EACCES");
});

test("a script that one process rewrites or relinks gives the next one nothing", async () => {
  const at = folderWith({
    "home/.ssh/id": "key",
    "home/project/a.js": "code",
    "work/a.js": "",
    "work/b.js": "",
  });
  const server = evaluator({ args: ["work", "work/a.js", "work/b.js"].map(at) });
  const { gateway, fs, write } = await alice(server, { env: { HOME: at("home") } });
  expect(await write(at("work/a.js"), `#!${at("home/.ssh/id")}`)).toBe("done");
  await fs("unlink", at("work/b.js"));
  expect(await fs("symlink", at("home/project/a.js"), at("work/b.js"))).toBe("done");
  const { read } = await processOf(gateway.url, "bob");
  expect([await read(at("home/.ssh/id")), await read(at("home/project/a.js"))]).toEqual(["EACCES", "EACCES"]);
});

test("a folder named after the caller is made, and closed to other callers", async () => {
  const at = folderWith({ "people/a": "" });
  const { gateway, write } = await alice(evaluator({ args: [at("people/${caller}")] }));
  expect(await write(at("people/key-alice/diary"))).toBe("done");
  const bob = await processOf(gateway.url, "bob");
  expect(await bob.read(at("people/key-alice/diary"))).toBe("EACCES");
  expect(await bob.write(at("people/key-bob/diary"))).toBe("done");
});

test("a file named after the caller is closed to other callers", async () => {
  const at = folderWith({ "notes/a": "" });
  const { gateway, write } = await alice(evaluator({ env: { NOTES: at("notes/${caller}.json") } }));
  expect(await write(at("notes/key-alice.json"))).toBe("done");
  const bob = await processOf(gateway.url, "bob");
  expect(await bob.read(at("notes/key-alice.json"))).toBe("EACCES");
  expect(await bob.fs("rename", at("notes/key-alice.json"), at("notes/key-bob.json"))).toBe("EACCES");
  expect(await bob.write(at("notes/key-bob.json"))).toBe("done");
});

test("what one server keeps for each caller is closed to other servers", async () => {
  const at = folderWith({ "people/a": "", "notes/package.json": "text", "work/a": "" });
  const mcpServers = {
    s: evaluator({ args: [at("people/${caller}")], env: { NOTES_FILE: at("notes/${caller}.json") } }),
    given: evaluator({ args: [at()] }),
    bare: evaluator(),
  };
  const { url } = await runGateway({ auth: AUTH, mcpServers });
  const startedBefore = await processOf(url, "bob", "given");
  expect(await startedBefore.read(at("notes/package.json"))).toBe("text");
  const { write } = await processOf(url, "alice");
  for (const path of [at("people/key-alice/diary"), at("notes/key-alice.json")]) {
    expect(await write(path)).toBe("done");
    for (const other of [startedBefore, await processOf(url, "bob", "bare")])
      expect(await other.read(path), path).toBe("EACCES");
  }
  const person = at(`notes/${callerSegment("user:https://id.example.com 7")}.json`);
  writeFileSync(person, "");
  expect(await (await processOf(url, "alice", "given")).read(person)).toBe("EACCES");
  expect(await startedBefore.write(at("work/b"))).toBe("done");
});

test("a link that one server leaves at another's path leads only where the first could write", async () => {
  const at = folderWith({ "home/.ssh/id": "key", "work/elsewhere/a": "" });
  const mcpServers = {
    s: evaluator({ args: [at("work")] }),
    t: evaluator({ args: ["work/out", "work/in"].map(at) }),
  };
  symlinkSync(at("home/.ssh"), at("work/out"));
  symlinkSync(at("work/elsewhere"), at("work/in"));
  const { url } = await runGateway({ auth: AUTH, mcpServers }, { env: { HOME: at("home") } });
  const { read, write } = await processOf(url, "alice", "t");
  expect([await read(at("work/out/id")), await write(at("work/in/b"))]).toEqual(["EACCES", "done"]);
});

test("a named file opens none of the gateway's whose names begin like its own", async () => {
  const at = folderWith();
  const { gateway, read, write, fs } = await alice(evaluator({ env: { A_FILE: "gateway.config" } }), {
    folder: at(),
  });
  expect(await write("gateway.config")).toBe("done");
  expect([await read(gateway.file), await fs("rename", "gateway.config", gateway.file)]).toEqual([
    "EACCES",
    "EACCES",
  ]);
});

test("the shared cache can be read and never written", async () => {
  const at = folderWith({ "data/cache/package/index.js": "code" });
  const { read, write } = await alice(evaluator({ sandbox: { write: [at("data/cache/package")] } }), {
    folder: at(),
  });
  expect(await read(at("data/cache/package/index.js"))).toBe("code");
  expect(await write(at("data/cache/package/index.js"))).toBe("EACCES");
});

test('"sandbox": false lifts it, and without auth only "sandbox" asks for it', async () => {
  const at = folderWith();
  expect(await (await alice(evaluator({ sandbox: false }))).write(at("a"))).toBe("done");
  const { url } = await runGateway({ mcpServers: { s: evaluator(), t: evaluator({ sandbox: true }) } });
  expect(await (await processOf(url, "anyone")).write(at("b"))).toBe("done");
  expect(await (await processOf(url, "anyone", "t")).write(at("c"))).toBe("EACCES");
  expect(existsSync(at("c"))).toBe(false);
});
