import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { evaluator, folderWith, hostOf, processOf, reference } from "./support.js";

const naming = (FILE: string, rest = {}) => evaluator({ env: { FILE }, ...rest });

async function serve(files: Record<string, string>, mcpServers: object, settings = {}) {
  const at = folderWith(files);
  const gateway = await runGateway({ auth: AUTH, mcpServers, ...settings }, { folder: at() });
  const read = async (server: string, suffix = "", name = "alice") =>
    (await processOf(gateway.url, name, server)).run(
      `return fs.readFileSync(process.env.FILE + "${suffix}", "utf8")`,
    );
  return { at, gateway, read };
}

test("the memory files of release 0.1.0 are found, each by its own caller", async () => {
  const entity = (name: string) =>
    JSON.stringify({ type: "entity", name, entityType: "t", observations: [] });
  const memory = { ...reference("memory"), env: { MEMORY_FILE_PATH: "${dataDir}/memory-${caller}.jsonl" } };
  const files = { "data/memory-key-alice.jsonl": entity("hers"), "data/memory-key-bob.jsonl": entity("his") };
  const { at, gateway } = await serve({ ...files, "data/memory-notes.jsonl": "" }, { memory });
  for (const [caller, name] of [
    ["alice", "hers"],
    ["bob", "his"],
  ] as const) {
    const { structuredContent } = await (await hostOf(gateway.url, caller)).call("memory__read_graph");
    expect(structuredContent.entities).toMatchObject([{ name }]);
  }
  expect(readdirSync(at("data")).filter((name) => name.startsWith("memory"))).toEqual(["memory-notes.jsonl"]);
  expect(existsSync(at("data/homes/key-bob/memory/data/memory-key-bob.jsonl"))).toBe(true);
});

test("two servers that named one database each get it, with its journal", async () => {
  const mcpServers = { s: naming("${dataDir}/team.db"), t: naming("${dataDir}/team.db") };
  const { at, read } = await serve({ "data/team.db": "rows", "data/team.db-wal": "latest" }, mcpServers);
  for (const server of ["s", "t"])
    expect([await read(server), await read(server, "-wal")]).toEqual(["rows", "latest"]);
  expect(existsSync(at("data/team.db"))).toBe(false);
});

test("an interrupted move is taken up again, and what is in use is never overwritten", async () => {
  const files = {
    "data/team.db": "rows",
    "data/servers/s/team.db": "copied, and since changed",
    "data/servers/.copying-1": "ro",
    "data/other.db": "old",
    "data/servers/v/other.db": "new",
  };
  const team = naming("${dataDir}/team.db");
  const { at, read, gateway } = await serve(files, {
    s: team,
    t: team,
    u: team,
    v: naming("${dataDir}/other.db"),
  });
  expect(await Promise.all(["s", "t", "u", "v"].map((server) => read(server)))).toEqual([
    "copied, and since changed",
    "rows",
    "rows",
    "new",
  ]);
  expect(readdirSync(at("data/servers"))).toEqual(["s", "t", "u", "v"]);
  expect(readFileSync(at("data/other.db"), "utf8")).toBe("old");
  expect(JSON.stringify(gateway.logs)).toContain("other.db is left where it is");
});

test("a folder goes whole, though another server names a file in it", async () => {
  const mcpServers = { s: naming("${dataDir}/notes"), t: naming("${dataDir}/notes/a") };
  const { read } = await serve({ "data/notes/a": "one", "data/notes/b": "two" }, mcpServers);
  expect([await read("s", "/a"), await read("s", "/b"), await read("t")]).toEqual(["one", "two", "one"]);
});

test("a server that had all of dataDir gets what is nobody else's, and starts there", async () => {
  const files = { "data/state.json": "state", "data/of-key-bob.json": "bob's" };
  const mcpServers = {
    s: naming("${dataDir}", { cwd: "${dataDir}" }),
    t: naming("${dataDir}/of-${caller}.json"),
  };
  const { at, read, gateway } = await serve(files, mcpServers);
  expect([await read("s", "/state.json"), await read("t", "", "bob")]).toEqual(["state", "bob's"]);
  expect(await (await processOf(gateway.url, "alice")).write("new")).toBe("done");
  expect(readdirSync(at("data/servers/s"))).toEqual(["new", "state.json"]);
});

test("a server that has all of dataDir is not given the usage that the gateway has yet to store", async () => {
  const files = { "data/state.json": "state", "data/usage-unsent-1/a-1.json.part": "who called what" };
  const { at, read } = await serve(files, { s: naming("${dataDir}") });
  expect([await read("s", "/state.json"), await read("s", "/usage-unsent-1/a-1.json.part")]).toEqual([
    "state",
    "ENOENT",
  ]);
  expect(readdirSync(at("data/usage-unsent-1"))).toEqual(["a-1.json.part"]);
});

test("the gateway's own files, and paths that are written out, stay where they are", async () => {
  const files = { "data/gateway.env": "A=1", "data/plain": "text" };
  const mcpServers = {
    s: naming("${dataDir}/secret"),
    t: naming("${dataDir}/gateway.env"),
    u: naming("data/plain"),
  };
  const { at, read } = await serve(files, mcpServers, { envFile: "data/gateway.env" });
  expect([await read("s"), await read("t"), await read("u")]).toEqual(["ENOENT", "ENOENT", "text"]);
  expect(readdirSync(at("data"))).toEqual(expect.arrayContaining(["secret", "gateway.env", "plain"]));
});

test("a path within an option, a URL or a script is moved too", async () => {
  const args = ["--db=${dataDir}/my file", "sqlite:///${dataDir}/a.db?mode=rw", "cat ${FILE} ${dataDir}/c"];
  const { at, gateway } = await serve({}, { s: naming("${dataDir}/b", { args }) });
  const own = at("data/servers/s");
  expect(await (await processOf(gateway.url, "alice")).run("return process.argv.slice(2)")).toEqual([
    `--db=${own}/my file`,
    `sqlite:///${own}/a.db?mode=rw`,
    `cat ${own}/b ${own}/c`,
  ]);
});
