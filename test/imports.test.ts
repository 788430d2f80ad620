import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { expect, test } from "vitest";

/** A part may import those after it. */
const ORDER = [
  "index.ts",
  "cli",
  "gateway",
  "downstream",
  "admin",
  "pipeline",
  "search",
  "pins",
  "catalog",
  "cluster",
  "upstream",
  "auth",
  "policy",
  "resilience",
  "store",
  "telemetry",
  "net",
  "config",
  "protocol",
  "json",
  "util",
  "api",
];
const SOURCE = join(import.meta.dirname, "../src");

const partOf = (path: string) => path.split("/")[0]!;
const files = readdirSync(SOURCE, { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => ({ path: path.replaceAll(sep, "/"), text: readFileSync(join(SOURCE, path), "utf8") }));
const imports = files.flatMap(({ path, text }) =>
  [...text.matchAll(/\b(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)].map((match) => ({
    from: path,
    to: posix.join(posix.dirname(path), match[1]!),
  })),
);

test("every file is in a part that has a place in the order", () => {
  expect(files.map(({ path }) => path).filter((path) => !ORDER.includes(partOf(path)))).toEqual([]);
});

test("imports point down the order only", () => {
  expect(imports).toContainEqual({ from: "pipeline/router.ts", to: "catalog/catalog.js" });
  expect(imports.filter(({ from, to }) => ORDER.indexOf(partOf(to)) < ORDER.indexOf(partOf(from)))).toEqual(
    [],
  );
});

test("only cli reads the command line or exits", () => {
  const usesProcess =
    /\bprocess\.(?:argv|exit|exitCode|abort)\b|\b(?:argv|exit)\b[^;]*from "(?:node:)?process"/;
  const parts = files.filter(({ text }) => usesProcess.test(text)).map(({ path }) => partOf(path));
  expect(new Set(parts)).toEqual(new Set(["cli"]));
});

test("behind the hosts' side, only the handshake imports an era's adapter", () => {
  const ofEras = imports.filter(({ to }) => /\/(?:modern|legacy)\//.test(to));
  expect(ofEras).not.toEqual([]);
  const isAdapter = (path: string) => /\/(?:modern|legacy)\//.test(path);
  const outsiders = ofEras
    .map(({ from }) => from)
    .filter((from) => !isAdapter(from) && !["downstream", "cli"].includes(partOf(from)));
  expect(new Set(outsiders)).toEqual(new Set(["upstream/handshake.ts"]));
});
