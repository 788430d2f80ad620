import { beforeEach, expect, test, vi } from "vitest";
import { tempFolder } from "../kit/gateway.js";
import { needs, needsFeature } from "../kit/programs.js";
import { folderWith, processOf } from "../sandbox/support.js";
import { gatewayFor, startRegistry } from "./support.js";

vi.setConfig({ testTimeout: 120_000 });
beforeEach(() => (needsFeature("Landlock"), void needs("uv")));

const uvx = (...args: string[]) => ({ command: "uvx", args });

test.each([
  ["uvx tool -w x", "VERSION", "2.0"],
  ["uvx tool@1.0 -w x", "VERSION", "1.0"],
  ["uvx --from tool<2 tool -w x", "VERSION", "1.0"],
  ["uvx --from=extra helper -w x", "__name__", "extra"],
  ["uv tool run --python 3 --with extra tool@latest -w x", "__import__('extra').VERSION", "1.0"],
])("%s is fetched once, and started directly", async (line, code, value) => {
  const registry = await startRegistry();
  for (const version of ["1.0", "2.0"]) registry.publishWheel("tool", version);
  registry.publishWheel("extra", "1.0", "helper");
  const [command, ...args] = line.split(" ");
  const { url } = await gatewayFor(registry, { command, args });
  const requests = [...registry.requests];
  for (const name of ["alice", "bob"]) {
    const { run } = await processOf(url, name);
    expect(await run(`[${code}, sys.argv[1:], os.getppid()]`)).toEqual([value, ["-w", "x"], process.pid]);
    expect(await run("open(__file__, 'a')")).toBe("PermissionError");
  }
  expect(registry.requests).toEqual(requests);
});

test("a start takes a new version, keeps an unchanged one, and works offline", async () => {
  const registry = await startRegistry();
  registry.publishWheel("tool");
  const folder = tempFolder();
  async function restart() {
    const gateway = await gatewayFor(registry, uvx("tool"), { folder });
    const found = await (await processOf(gateway.url, "alice")).run("[VERSION, __file__]");
    await gateway.stop();
    return { found, warnings: gateway.logs.filter(({ level }) => level === "warn").length };
  }
  const first = await restart();
  expect(await restart()).toEqual(first);
  registry.publishWheel("tool", "2.0");
  const { found } = await restart();
  expect(found[0]).toBe("2.0");
  registry.isDown = true;
  expect(await restart()).toEqual({ found, warnings: first.warnings + 1 });
});

test.each(["address", "netrc"])("an index's password in the %s reaches no caller", async (place) => {
  const registry = await startRegistry(`Basic ${btoa("user:hunter2hunter2")}`);
  registry.publishWheel("tool");
  const at = folderWith({ netrc: "machine 127.0.0.1 login user password hunter2hunter2" });
  const index = `${registry.url.replace("//", "//user:hunter2hunter2@")}/simple`;
  const env = place === "netrc" ? { NETRC: at("netrc") } : { UV_DEFAULT_INDEX: index };
  const { url } = await gatewayFor(registry, { ...uvx("tool"), env });
  const { run } = await processOf(url, "alice");
  expect(await run("VERSION")).toBe("1.0");
  expect(await run("str(os.environ)")).not.toContain("hunter2");
  expect(await run("os.popen('grep -rl hunter2 ' + sys.prefix + '/../..').read()")).toBe("");
  if (place === "netrc") expect(await run(`open('${at("netrc")}')`)).toBe("PermissionError");
});

test("a package that the index lacks is reported with uv's own words", async () => {
  const { logs } = await gatewayFor(await startRegistry(), uvx("missing"));
  expect(JSON.stringify(logs)).toMatch(
    /its package missing cannot be fetched.*not found in the package registry/,
  );
});

test("the fetch server's page reader is left no reason to install into the cache", async () => {
  const registry = await startRegistry();
  registry.publishWheel("tool", "1.0", "tool", {
    "readabilipy/javascript/package.json": "{}",
    "readabilipy/javascript/a.js": "",
  });
  const { run } = await processOf((await gatewayFor(registry, uvx("tool"))).url, "alice");
  expect(await run("os.listdir(os.path.dirname(__file__) + '/readabilipy/javascript')")).toEqual(["a.js"]);
});
