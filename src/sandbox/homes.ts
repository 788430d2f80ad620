import { randomBytes } from "node:crypto";
import { lstatSync, mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { chmod, lstat, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { callerSegment } from "../config/reader/slug.js";
import { attempt } from "../util/attempt.js";
import { fingerprint } from "../util/fingerprint.js";
import { ownPath } from "../util/own-entries.js";
import { entriesOf, statOf } from "./paths.js";

/** A Unix socket's path has at most 107 bytes, and Chromium's takes 45 of them beneath the temp folder. */
const MAX_TEMP_BYTES = 48;
/** No namespace or caller's folder begins with a dot. */
const [ID_FILE, REMOVED] = [".caller", ".removed-"];

/** One caller's folders for one server. */
export interface Home {
  readonly home: string;
  readonly temp: string;
  /** For paths with both `${dataDir}` and `${caller}`. */
  readonly data: string;
}

export interface HomeUsage {
  readonly caller: string;
  readonly server: string;
  readonly bytes: number;
}

/** The folders in `dataDir` that servers' processes write. */
export class Homes {
  /** Short names for temp folders. `/dev/shm` is writable where the root is not, and no server is given it. */
  readonly links = join(
    statOf("/dev/shm") ? "/dev/shm" : "/tmp",
    `manifold-${randomBytes(6).toString("hex")}`,
  );
  readonly #root: string;

  constructor(private readonly dataDir: string) {
    this.#root = ownPath(dataDir, "homes");
  }

  /** For paths with `${dataDir}` alone. */
  serverData(server: string): string {
    return ownPath(this.dataDir, "servers", server);
  }

  pathsOf(server: string, segment: string): Home {
    const folder = join(this.#root, segment, server);
    return { home: join(folder, "home"), temp: join(folder, "tmp"), data: join(folder, "data") };
  }

  open(server: string, callerId: string): Home {
    const segment = callerSegment(callerId);
    const home = this.pathsOf(server, segment);
    for (const folder of [home.home, home.temp, home.data])
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    const idFile = join(this.#root, segment, ID_FILE);
    if (!statOf(idFile)?.size) writeFileSync(idFile, callerId);
    return home;
  }

  /** The variables that lead a program to these folders. */
  variables({ home, temp }: Home, sharesHome: boolean): Record<string, string> {
    const short = this.#shortName(temp);
    // Playwright would write pages' snapshots where it starts, which is the same folder for every caller.
    const always = {
      TMPDIR: short,
      TMP: short,
      TEMP: short,
      PLAYWRIGHT_MCP_OUTPUT_DIR: join(home, "output"),
    };
    if (sharesHome) return always;
    return {
      ...always,
      HOME: home,
      XDG_CONFIG_HOME: join(home, ".config"),
      XDG_CACHE_HOME: join(home, ".cache"),
      XDG_DATA_HOME: join(home, ".local", "share"),
      XDG_STATE_HOME: join(home, ".local", "state"),
      XDG_RUNTIME_DIR: short,
      ...(process.platform === "win32" && {
        USERPROFILE: home,
        APPDATA: join(home, "AppData", "Roaming"),
        LOCALAPPDATA: join(home, "AppData", "Local"),
      }),
    };
  }

  async measure(found: (home: HomeUsage) => void): Promise<void> {
    for (const segment of foldersIn(this.#root)) {
      const folder = join(this.#root, segment);
      // Files that were moved in have only the folder's name until their owner's first call.
      const caller = await readFile(join(folder, ID_FILE), "utf8").catch(() => segment);
      for (const server of foldersIn(folder))
        found({ caller, server, bytes: await sizeOf(join(folder, server)) });
    }
  }

  /** The name of a caller's folder, by their id or by that name. */
  segmentOf(caller: string): string {
    return foldersIn(this.#root).includes(caller) ? caller : callerSegment(caller);
  }

  has(caller: string, server: string | undefined): boolean {
    const servers = foldersIn(join(this.#root, this.segmentOf(caller)));
    return server === undefined ? servers.length > 0 : servers.includes(server);
  }

  /** Takes folders out of use at once, so that a new process gets new ones. */
  setAside(caller: string, server: string | undefined): void {
    if (!this.has(caller, server)) return;
    const folder = join(this.#root, this.segmentOf(caller), server ?? "");
    renameSync(folder, join(this.#root, REMOVED + randomBytes(8).toString("hex")));
  }

  /** Deletes what has been set aside, including what an interrupted removal left. */
  async purge(): Promise<void> {
    for (const { name } of entriesOf(this.#root)) {
      if (!name.startsWith(REMOVED)) continue;
      await unlock(join(this.#root, name));
      await rm(join(this.#root, name), { recursive: true, force: true, maxRetries: 3 });
    }
  }

  close(): void {
    rmSync(this.links, { recursive: true, force: true });
  }

  #shortName(temp: string): string {
    if (process.platform === "win32" || Buffer.byteLength(temp) <= MAX_TEMP_BYTES) return temp;
    const link = join(this.links, fingerprint(temp, 16));
    attempt(() => mkdirSync(this.links, { mode: 0o700 }));
    if (attempt(() => lstatSync(this.links).uid) !== process.geteuid!()) return temp;
    attempt(() => symlinkSync(temp, link));
    return attempt(() => readlinkSync(link)) === temp ? link : temp;
  }
}

function foldersIn(folder: string): string[] {
  return entriesOf(folder)
    .filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))
    .map(({ name }) => name)
    .sort();
}

/** Follows no link, and counts as nothing what a process removes meanwhile. */
async function sizeOf(folder: string): Promise<number> {
  let bytes = 0;
  for (const name of await readdir(folder).catch(() => [])) {
    const stats = await lstat(join(folder, name)).catch(() => undefined);
    bytes += stats?.isDirectory() ? await sizeOf(join(folder, name)) : (stats?.size ?? 0);
  }
  return bytes;
}

/** Some programs, such as Go, leave folders that their owner may not write. */
async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(() => {});
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => []))
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
}
