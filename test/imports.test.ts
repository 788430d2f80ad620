import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { expect, test } from "vitest";
import { KINDS } from "../src/upstream/kinds/index.js";

/** A folder may import those after it. Any may import the types of the loaded config. */
const ORDER = [
  "index.ts",
  "cli",
  "gateway",
  "config",
  "downstream",
  "admin",
  "usage",
  "pipeline",
  "guards",
  "search",
  "pins",
  "catalog",
  "cluster",
  "upstream",
  "sandbox",
  "auth",
  "policy",
  "scripts",
  "results",
  "resilience",
  "store",
  "telemetry",
  "net",
  "config/reader",
  "protocol",
  "json",
  "util",
  "api",
];
const SOURCE = join(import.meta.dirname, "../src");

const folderOf = (path: string) =>
  path.startsWith("config/reader/") ? "config/reader" : path.split("/")[0]!;
const files = readdirSync(SOURCE, { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => ({ path: path.replaceAll(sep, "/"), text: readFileSync(join(SOURCE, path), "utf8") }));
const imports = files.flatMap(({ path, text }) =>
  [...text.matchAll(/\b(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)].map((match) => ({
    from: path,
    to: posix.join(posix.dirname(path), match[1]!),
  })),
);

test("every file is in a folder that has a place in the order", () => {
  expect(files.map(({ path }) => path).filter((path) => !ORDER.includes(folderOf(path)))).toEqual([]);
});

test("imports point down the order only", () => {
  expect(imports).toContainEqual({ from: "config/load.ts", to: "auth/config.js" });
  const upwards = imports.filter(
    ({ from, to }) => ORDER.indexOf(folderOf(to)) < ORDER.indexOf(folderOf(from)),
  );
  expect(upwards.filter(({ to }) => to !== "config/config.js")).toEqual([]);
});

test("the loaded config's file holds types alone, so importing it loads nothing", () => {
  const { text } = files.find(({ path }) => path === "config/config.ts")!;
  expect(text.match(/^(?:import|export) (?!type |interface ).*/gm)).toBeNull();
});

test("no two files import each other, even for types", () => {
  const pairs = imports.map(({ from, to }) => [from, to.replace(/\.js$/, ".ts")] as const);
  const edges = new Set(pairs.map((pair) => pair.join()));
  expect(pairs.filter(([from, to]) => from < to && edges.has([to, from].join()))).toEqual([]);
});

test("no two types share a name, outside the browser client", () => {
  const declared = files
    .filter(({ path }) => !path.startsWith("admin/console/client/"))
    .flatMap(({ path, text }) =>
      Array.from(
        text.matchAll(/^(?:export )?(?:abstract )?(?:class|interface|type|enum) (\w+)/gm),
        ([, name]) => ({ name, path }),
      ),
    );
  expect(declared).toContainEqual({ name: "ServerConfig", path: "config/config.ts" });
  const repeated = declared.filter((one) =>
    declared.some((other) => other !== one && other.name === one.name),
  );
  expect(repeated.map(({ name, path }) => `${name} in ${path}`).sort()).toEqual([]);
});

test("only the kinds of upstream ask which kind a server is", () => {
  const types = KINDS.map(({ type }) => type).join("|");
  const asks = new RegExp(
    `\\b(?:transport|kind)[?!]?\\.type\\b|\\b(?:type|transport) [!=]== "(?:${types})"|case "(?:${types})"`,
  );
  // The second reads a registry's own words for transports.
  const readers = ["config/kinds.ts", "cli/edit/server-json.ts"];
  const lines = files
    .filter(({ path }) => !path.startsWith("upstream/kinds/") && !readers.includes(path))
    .flatMap(({ path, text }) =>
      text
        .split("\n")
        .filter((line) => asks.test(line))
        .map((line) => `${path}: ${line.trim()}`),
    );
  // Status shows the type to people.
  expect(lines).toEqual([expect.stringMatching(/status\.ts: transport: config\.transport\.type,$/)]);
});

test("outside the kinds, only two files import from a kind's own folder", () => {
  const intoKinds = imports.filter(
    ({ from, to }) => /^upstream\/kinds\/(?!http\/)[^/]+\//.test(to) && !from.startsWith("upstream/kinds/"),
  );
  // One ends all child processes at exit. The other tells what a host's servers would inherit.
  expect(new Set(intoKinds.map(({ from }) => from))).toEqual(
    new Set(["gateway/process-services.ts", "cli/edit/own-files.ts"]),
  );
});

test("no module relies on its own path, which bundling changes", () => {
  const ownPath = /(?<!createRequire\()import\.meta\./;
  const users = files.filter(({ path, text }) => !path.includes("console/client/") && ownPath.test(text));
  expect(users.map(({ path }) => path)).toEqual([]);
});

test("only cli reads the command line or exits", () => {
  const usesProcess =
    /\bprocess\.(?:argv|exit|exitCode|abort)\b|\b(?:argv|exit)\b[^;]*from "(?:node:)?process"/;
  const folders = files.filter(({ text }) => usesProcess.test(text)).map(({ path }) => folderOf(path));
  expect(new Set(folders)).toEqual(new Set(["cli"]));
});

test("behind the hosts' side, only the handshake imports an era's adapter", () => {
  const ofEras = imports.filter(({ to }) => /\/(?:modern|legacy)\//.test(to));
  expect(ofEras).not.toEqual([]);
  const isAdapter = (path: string) => /\/(?:modern|legacy)\//.test(path);
  const outsiders = ofEras
    .map(({ from }) => from)
    .filter((from) => !isAdapter(from) && !["downstream", "cli"].includes(folderOf(from)));
  expect(new Set(outsiders)).toEqual(new Set(["upstream/handshake.ts"]));
});
