import { delimiter } from "node:path";
import { Secrets } from "../../../../config/reader/secrets.js";
import { failure, type Failure } from "../../../../protocol/outcome.js";
import { isWithin } from "../../../../sandbox/paths.js";
import type { Launch } from "../../../../sandbox/plan.js";
import { confinementOf, hasOwnFolders, type Program } from "../../../../sandbox/settings.js";
import { DAY_MS, type Timer } from "../../../../util/clock.js";
import { fingerprint } from "../../../../util/fingerprint.js";
import type { TransportContext } from "../../transport.js";
import { baselineEnv } from "../baseline-env.js";
import { browserFolders, browserToDownload } from "./browsers.js";
import { isWhole, PackageCache, type Install } from "./cache.js";
import type { PackageConfig } from "./config.js";
import type { Env, PackageFetch, InstalledProgram } from "./recipe.js";
import { credentialsIn, filterEnv, isRegistrySetting, usersIn } from "./registry-settings.js";
import { stopReadabilipyInstalling } from "./readabilipy.js";
import { runToEnd } from "./run-to-end.js";

const INSTALL_MS = 15 * 60_000;
/** With a copy at hand, a registry that does not answer must not hold the server up. */
const LOOKUP_MS = 10_000;
/** So that the calls which were waiting, and their second tries, do not each fetch again. */
const FAILURE_KEPT_MS = 2000;
const MARK_USED_MS = DAY_MS;
const HOME_VARIABLES = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

export interface InstallerOptions
  extends PackageConfig, Pick<TransportContext, "processes" | "clock" | "log"> {
  readonly program: Program;
  readonly hasAuth: boolean;
}

/** Fetches one server's package once for all its processes, and starts its program in place of the launcher. */
export class Installer {
  readonly #cache: PackageCache;
  readonly #hasOwnHome: boolean;
  readonly #isConfined: boolean;
  #install: Install | undefined;
  #fetching: Promise<Failure | undefined> | undefined;
  #users = 0;
  #marking: Timer | undefined;

  constructor(private readonly options: InstallerOptions) {
    const { recipe, line, program, hasAuth } = options;
    this.#hasOwnHome = hasOwnFolders(program, hasAuth) && program.home !== "shared";
    this.#isConfined = confinementOf(program, hasAuth) !== undefined;
    const browsers = this.#hasOwnHome && [browserFolders(line, "/"), browserToDownload(line)];
    this.#cache = new PackageCache(program.dataDir, [recipe.identity, browsers, this.#isConfined]);
  }

  /** `undefined` if a process can start at once. */
  prepare(): Promise<Failure | undefined> | undefined {
    if (this.options.recipe.local || (this.#install && isWhole(this.#install))) return undefined;
    const { clock, recipe } = this.options;
    const forget = (): undefined => void (this.#fetching = undefined);
    return (this.#fetching ??= this.#fetch().then(forget, (error: Error) => {
      clock.after(FAILURE_KEPT_MS, forget);
      return failure("unreachable", `its package ${recipe.name} cannot be fetched (${error.message})`);
    }));
  }

  /** What to start in place of `written`, once prepared. Call `release` when that process has ended. */
  acquire(written: Launch): Launch {
    const { recipe, line, credentials } = this.options;
    const folder = this.#install?.folder;
    const { command, bin, readable = [] } = recipe.local ?? this.#install!.program;
    const browsers = this.#hasOwnHome ? browserFolders(line, folder) : {};
    if (this.#users++ === 0) this.#markUsed();
    const env = filterEnv(written.env, (name) => !credentials.includes(name));
    return {
      command,
      args: written.args.slice(recipe.argsStart),
      cwd: written.cwd,
      env: { ...env, ...browsers, PATH: [bin, ...(env.PATH ? [env.PATH] : [])].join(delimiter) },
      readable: [...readable, ...Object.values(browsers)],
    };
  }

  release(): void {
    if (--this.#users === 0) this.#marking?.cancel();
  }

  #markUsed(): void {
    const { clock } = this.options;
    if (!this.#install) return;
    void this.#cache.markUsed(this.#install, clock.now());
    this.#marking = clock.after(MARK_USED_MS, () => this.#markUsed());
  }

  async #fetch(): Promise<void> {
    const { recipe, clock, log } = this.options;
    const cached = this.#cache.current();
    try {
      this.#install = cached && (await this.#isCurrent(cached)) ? cached : await this.#installAnew();
    } catch (error) {
      if (!cached) throw error;
      log.warn(`${recipe.name} cannot be updated, so the copy at hand is used (${(error as Error).message})`);
      this.#install = cached;
    }
    await this.#cache.markUsed(this.#install, clock.now());
    void this.#cache.removeUnused(clock.now());
  }

  async #isCurrent({ folder, version }: Install): Promise<boolean> {
    const { recipe } = this.options;
    if (recipe.isPinned) return true;
    const latest = await this.#cache.withScratch((scratch) =>
      recipe.lookUp(this.#fetchIn(folder, scratch, false)),
    );
    return fingerprint(latest, 32) === version;
  }

  #installAnew(): Promise<Install> {
    const { recipe, log } = this.options;
    log.info(`fetching ${recipe.name}`);
    return this.#cache.add((folder) =>
      this.#cache.withScratch(async (scratch) => {
        const fetch = this.#fetchIn(folder, scratch, true);
        const { version, program } = await recipe.install(fetch);
        if (this.#isConfined) await stopReadabilipyInstalling(program);
        await this.#downloadBrowser(fetch, program);
        return { version: fingerprint(version, 32), program };
      }),
    );
  }

  async #downloadBrowser(fetch: PackageFetch, { command }: InstalledProgram): Promise<void> {
    const { line } = this.options;
    const browser = browserToDownload(line);
    const folder = browserFolders(line, fetch.folder).PLAYWRIGHT_BROWSERS_PATH;
    if (this.#hasOwnHome && browser && folder && isWithin(folder, fetch.folder))
      await fetch.run(command, ["install-browser", browser]);
  }

  /** A package's scripts run here. They are confined as its server is, but have the network and none of its data. */
  #fetchIn(folder: string, scratch: string, installs: boolean): PackageFetch {
    const { line, program, hasAuth } = this.options;
    const confinement = confinementOf(program, hasAuth);
    const inherited = baselineEnv(line.env);
    const homes = this.#hasOwnHome ? ["TMPDIR", ...HOME_VARIABLES] : ["TMPDIR"];
    const common: Env = {
      ...filterEnv(line.env, (name, value) =>
        isRegistrySetting(name) ? false : inherited.has(name) || !confinement || !looksSecret(name, value),
      ),
      ...(this.#hasOwnHome && browserFolders(line, folder)),
      ...Object.fromEntries(homes.map((name) => [name, scratch])),
    };
    const fetcher: Program = {
      ...program,
      server: ".fetch",
      args: [],
      // Named, so that the sandbox does not replace them.
      env: Object.fromEntries(homes.map((name) => [name, ""])),
      hasCwd: false,
      dataTexts: [],
      sandbox: confinement ? { read: confinement.read, write: [], network: undefined } : false,
    };
    return {
      folder,
      scratch,
      run: (command, args, { env = {}, readable = [], secrets = [] } = {}) => {
        const writable = installs ? [scratch, folder] : [scratch];
        const launch = { command, args, cwd: scratch, env: { ...common, ...env }, readable, writable };
        return runToEnd(launch, {
          ...this.options,
          program: fetcher,
          timeoutMs: installs ? INSTALL_MS : LOOKUP_MS,
          secrets: [...secrets, ...credentialsIn(launch.env), ...args.flatMap(usersIn)],
        });
      },
    };
  }
}

function looksSecret(name: string, value: string): boolean {
  const secrets = new Secrets();
  secrets.addNamed(name, [value]);
  return secrets.list().length > 0;
}
