import type { ChildProcess } from "node:child_process";
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import spawn from "cross-spawn";
import type { Config } from "../config/config.js";
import { callerSegment } from "../config/reader/slug.js";
import type { Log } from "../telemetry/log.js";
import { attempt } from "../util/attempt.js";
import { ownPath } from "../util/own-entries.js";
import { accessFor } from "./access.js";
import { Boundary, type GatewayPaths } from "./boundary.js";
import { spawnConfined } from "./confined-process.js";
import { ownDataPath, replaceDataPaths } from "./data-paths.js";
import { Homes } from "./homes.js";
import { moveDataFiles } from "./migration.js";
import { OtherServers } from "./other-servers.js";
import { inodeOf, statOf } from "./paths.js";
import type { Launch } from "./plan.js";
import { Reaper } from "./reaper.js";
import { canRead } from "./rules.js";
import { CALLER, confinementOf, hasOwnFolders, mapTexts, type Program } from "./settings.js";
import { landlockAbi, WAYS_OUT } from "./support.js";

/** Whether children are started as leaders of a process group, so that their descendants can be reached. */
export const USES_PROCESS_GROUPS = process.platform !== "win32";

export interface StartOptions {
  readonly program: Program;
  /** Whose home it gets: a caller's id, `gateway` or `shared`. */
  readonly callerId: string;
  /** Variables that name no path, whatever they look like, as a caller may have chosen them. */
  readonly credentials?: Readonly<Record<string, string>> | undefined;
  readonly log: Log;
}

interface RunningProcess {
  readonly server: string;
  readonly segment: string;
  readonly callerId: string;
  /** Absent if it is not confined. */
  readonly confined?: {
    readonly rights: ReadonlyMap<string, number>;
    readonly inodes: ReadonlySet<string>;
    readonly tag: number;
  };
}

/** Starts servers' processes, each in its caller's home and confined, as far as the config says so. */
export class Sandbox {
  readonly homes: Homes;
  readonly #reaper: Reaper;
  readonly #running = new Map<ChildProcess, RunningProcess>();
  #paths: GatewayPaths;
  /** As of the latest start or reload. */
  #boundary: Boundary | undefined;
  #hasAuth = false;
  /** Those that have folders of their own. */
  #programs: readonly Program[] = [];
  #abi: number | string | undefined;

  /** Homes are in `dataDir`. The config's own is closed to processes even where that is another. */
  constructor(
    private readonly dataDir: string,
    env: NodeJS.ProcessEnv,
    private readonly log: Log,
  ) {
    this.homes = new Homes(dataDir);
    this.#reaper = new Reaper(this.homes.links);
    this.#paths = { files: [], folders: [], dataDir, home: env.HOME || homedir(), searchPath: env.PATH };
  }

  /** For each config, before any of its processes start. */
  apply({ files, dataDir, audit, auth, servers, included }: Config): void {
    const { homes, log } = this;
    const isElsewhere = dataDir !== this.dataDir;
    // A trail stays where it was written when the setting changes.
    const folders = [
      ...new Set(
        [
          ...this.#paths.folders,
          audit?.dir ?? [],
          included?.folders ?? [],
          isElsewhere ? this.dataDir : [],
        ].flat(),
      ),
    ];
    this.#paths = { ...this.#paths, files, folders, dataDir };
    this.#hasAuth = typeof auth === "object";
    this.#programs = servers.flatMap(({ transport: { program } }) =>
      program && hasOwnFolders(program, this.#hasAuth) ? program : [],
    );
    if (!isElsewhere) moveDataFiles(this.#programs, { dataDir, homes, kept: [...files, ...folders], log });

    // A process's rules cannot be narrowed, so one that could read a newly named file has to go.
    if (this.#running.size === 0) return;
    this.#boundary = new Boundary(this.#paths);
    // A missing file brings about another reload when it appears.
    const hidden = this.#boundary.hidden.filter(({ path }) => statOf(path));
    const inodes = hidden.flatMap(({ path }) => inodeOf(path) ?? []);
    for (const [child, { confined, server }] of this.#running) {
      if (!confined) continue;
      const isExposed =
        hidden.some(({ path }) => canRead(confined.rights, path)) ||
        inodes.some((inode) => confined.inodes.has(inode));
      if (!isExposed) continue;
      log.warn("a process was ended, as it could read a file that the config has begun to use", { server });
      kill(child);
    }
  }

  /** Throws if the process cannot be given what the config asks for. */
  start(launch: Launch, options: StartOptions): ChildProcess {
    const { program, callerId, credentials, log } = options;
    if (!hasOwnFolders(program, this.#hasAuth))
      return spawnPlain({ ...launch, env: { ...launch.env, ...credentials } });
    const confinement = confinementOf(program, this.#hasAuth);
    const abi = confinement ? (this.#abi ??= landlockAbi()) : 0;
    if (typeof abi === "string") throw new Error(`it cannot be confined, as ${abi}: ${WAYS_OUT}`);

    const segment = callerSegment(callerId);
    const sharesHome = program.home === "shared";
    const home = this.homes.open(program.server, callerId);
    const ofCaller = (text: string): string => text.replaceAll(CALLER, segment);
    const moved = this.#dataPaths(program, segment);
    const placed = mapTexts(launch, (text) => moved.get(text) ?? text);
    const defaults = Object.entries(this.homes.variables(home, sharesHome)).filter(
      ([name]) => !Object.hasOwn(program.env, name),
    );
    const inHome = { ...placed, env: { ...placed.env, ...Object.fromEntries(defaults) } };
    const whole = { ...inHome, env: { ...inHome.env, ...credentials } };
    if (placed.cwd !== launch.cwd) attempt(() => mkdirSync(placed.cwd));
    const owner = { server: program.server, segment, callerId };
    if (!confinement) return this.#track(spawnPlain(whole), owner);

    const texts = [...program.args, ...Object.values(program.env), ...confinement.write];
    const access = accessFor({
      launch: {
        ...inHome,
        readable: [
          ownPath(this.dataDir, "cache"),
          ...(program.hasCwd ? [inHome.cwd] : []),
          ...(launch.readable ?? []),
        ],
      },
      written: mapTexts(program, (text) => moved.get(ofCaller(text)) ?? ofCaller(text)),
      confinement: {
        ...confinement,
        read: confinement.read.map(ofCaller),
        write: confinement.write.map(ofCaller),
      },
      caller: texts.some((text) => text.includes(CALLER)) ? segment : undefined,
      own: [
        home.home,
        home.temp,
        home.data,
        this.homes.serverData(program.server),
        ...(launch.writable ?? []),
      ],
      sharesHome,
      otherServers: new OtherServers(
        this.#programs.filter(({ server }) => server !== program.server),
        this.#paths.home,
      ),
      boundary: (this.#boundary = new Boundary(this.#paths)),
    });
    const tag = this.#reaper.newTag();
    const brokered = { ...access, isHidden: (path: string) => this.#boundary!.hides(path) };
    const child = spawnConfined(whole, { brokered, network: confinement.network, abi, tag, log });
    const { rights } = access;
    const inodes = this.#boundary.inodesBeside(rights.keys());
    return this.#track(child, { ...owner, confined: { rights, inodes, tag } });
  }

  /** For a process that has been ended. Kills what it left running, even outside its process group. */
  async release(child: ChildProcess): Promise<void> {
    const tag = this.#running.get(child)?.confined?.tag;
    if (tag !== undefined) await this.#reaper.kill(tag);
    this.#running.delete(child);
  }

  /**
   * Kills a caller's processes and deletes their homes, for one server or for all. `ending` is told of each
   * process first.
   */
  async removeHomes(
    caller: string,
    server: string | undefined,
    ending: (server: string, callerId: string) => void,
  ): Promise<void> {
    const segment = this.homes.segmentOf(caller);
    const theirs = [...this.#running].filter(
      ([, each]) => each.segment === segment && (server === undefined || each.server === server),
    );
    for (const [child, each] of theirs) {
      ending(each.server, each.callerId);
      kill(child);
    }
    this.homes.setAside(caller, server);
    await Promise.all(theirs.map(([child]) => this.release(child)));
    await this.homes.purge();
  }

  /** For when every process has been released. */
  close(): void {
    this.#reaper.close();
    this.homes.close();
  }

  /** What each text with `${dataDir}` becomes. The folders that those paths are in are made. */
  #dataPaths(program: Program, segment: string): Map<string, string> {
    const shared = this.homes.serverData(program.server);
    if (program.dataTexts.length > 0) mkdirSync(shared, { recursive: true, mode: 0o700 });
    const place = (rest: string): string => {
      const path = ownDataPath(this.homes, program, rest, segment);
      attempt(() => mkdirSync(dirname(path), { recursive: true }));
      return path;
    };
    return new Map(
      program.dataTexts.map((text) => [
        text.replaceAll(CALLER, segment),
        replaceDataPaths(text, program.dataDir, place).replaceAll(CALLER, segment),
      ]),
    );
  }

  #track(child: ChildProcess, running: RunningProcess): ChildProcess {
    if (child.pid !== undefined) this.#running.set(child, running);
    return child;
  }
}

function spawnPlain({ command, args, env, cwd }: Launch): ChildProcess {
  return spawn(command, args, { cwd, env, detached: USES_PROCESS_GROUPS, windowsHide: true });
}

function kill(child: ChildProcess): void {
  if (child.exitCode !== null || child.signalCode !== null) return;
  attempt(() => process.kill(USES_PROCESS_GROUPS ? -child.pid! : child.pid!, "SIGKILL"));
}
