import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, rename, rm, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ignore } from "../../../../protocol/call.js";
import { entriesOf, statOf } from "../../../../sandbox/paths.js";
import { attempt } from "../../../../util/attempt.js";
import { DAY_MS } from "../../../../util/clock.js";
import { fingerprint } from "../../../../util/fingerprint.js";
import { ownPath } from "../../../../util/own-entries.js";
import type { InstalledProgram } from "./recipe.js";

const KEPT_UNUSED_MS = 7 * DAY_MS;

export interface Install {
  readonly folder: string;
  /** A hash of what the registry said when it was made. */
  readonly version: string;
  readonly program: InstalledProgram;
}

/**
 * The installs of one package in `<dataDir>/cache/packages`. Each has a folder of its own that never changes, and
 * a record that is renamed into place names the current one. So gateways that share the folder need no lock, and
 * an install that was cut short is never used.
 */
export class PackageCache {
  readonly #root: string;
  readonly #scratchRoot: string;
  readonly #key: string;

  constructor(dataDir: string, identity: unknown) {
    this.#root = ownPath(dataDir, "cache", "packages");
    this.#scratchRoot = ownPath(dataDir, "fetching");
    // Installs hold absolute paths, so a data folder that has moved starts afresh.
    this.#key = fingerprint(JSON.stringify([identity, dataDir, process.platform, process.arch]), 16);
  }

  current(): Install | undefined {
    const install = attempt(() => JSON.parse(readFileSync(this.#record, "utf8")) as Install);
    return install && isWhole(install) ? install : undefined;
  }

  /** Makes what `fill` leaves in a new folder the current install. */
  async add(fill: (folder: string) => Promise<Omit<Install, "folder">>): Promise<Install> {
    const folder = join(this.#root, `${this.#key}-${randomBytes(4).toString("hex")}`);
    await mkdir(folder, { recursive: true });
    try {
      const install = { ...(await fill(folder)), folder };
      await writeFile(`${folder}.json`, JSON.stringify(install), { flush: true });
      await rename(`${folder}.json`, this.#record);
      return install;
    } catch (error) {
      await remove(folder);
      throw error;
    }
  }

  /** A folder outside the cache, since every server can read that, and this one holds credentials. */
  async withScratch<T>(work: (scratch: string) => Promise<T>): Promise<T> {
    const scratch = join(this.#scratchRoot, randomBytes(6).toString("hex"));
    await mkdir(scratch, { recursive: true, mode: 0o700 });
    return work(scratch).finally(() => remove(scratch));
  }

  async markUsed({ folder }: Install, now: number): Promise<void> {
    for (const path of [folder, this.#record]) await utimes(path, now / 1000, now / 1000).catch(ignore);
  }

  /** Of any package, and with what interrupted fetches have left. */
  async removeUnused(now: number): Promise<void> {
    for (const root of [this.#root, this.#scratchRoot]) {
      for (const { name } of entriesOf(root)) {
        const usedAt = statOf(join(root, name))?.mtimeMs ?? now;
        if (now - usedAt > KEPT_UNUSED_MS) await remove(join(root, name));
      }
    }
  }

  get #record(): string {
    return join(this.#root, `${this.#key}.json`);
  }
}

/** Someone may have emptied the cache, or removed the Python that an install runs on. */
export function isWhole({ program: { bin, readable = [] } }: Pick<Install, "program">): boolean {
  return [bin, ...readable].every((path) => existsSync(path));
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(ignore);
}
