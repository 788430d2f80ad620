import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { RootDatabase } from "lmdb";

interface Extent {
  readonly pageSize: number;
  readonly lastPageNumber: number;
}

/** Reads every value, and then the list of free pages, which only a compacting copy walks. */
const READ_ALL = `
  const [library, path, copy] = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  const root = require(library).open({ path, readOnly: true });
  for (const name of [...root.getKeys()])
    root.openDB(name, { encoding: "binary", keyEncoding: "binary" }).getRange().forEach(() => {});
  root.backup(copy, true);`;

/**
 * Reading a page beyond the end of the file kills the process, so ask this before any other read.
 * A short file is no proof, as a sound one ends early if its last pages are free. Another process then tries it.
 */
export function isTruncated(root: RootDatabase, path: string): boolean {
  const { pageSize, lastPageNumber } = root.getStats() as Extent;
  // In this order, since a writer adds pages before it counts them.
  const { size } = statSync(path);
  if (size >= (lastPageNumber + 1) * pageSize) return false;
  // Pages are written whole, and the rest of a partial one would read as zeros.
  return size % pageSize !== 0 || killsItsReader(path);
}

function killsItsReader(path: string): boolean {
  const library = createRequire(import.meta.url).resolve("lmdb");
  const folder = mkdtempSync(join(tmpdir(), "manifold-"));
  try {
    const input = JSON.stringify([library, path, join(folder, "copy.mdb")]);
    return spawnSync(process.execPath, ["-e", READ_ALL], { input }).signal === "SIGBUS";
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
