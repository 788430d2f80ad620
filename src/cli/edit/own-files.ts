import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, parse, relative, resolve } from "node:path";
import { baselineEnv } from "../../upstream/kinds/stdio/baseline-env.js";
import { Files } from "../../config/reader/files.js";
import { Report } from "../../config/reader/report.js";
import { Secrets } from "../../config/reader/secrets.js";
import { Variables } from "../../config/reader/variables.js";
import { pathsIn, reaches } from "./paths-in-text.js";
import { mapTexts, type ServerEntry } from "./server-entry.js";

/** What separates paths within one argument: `--root=a,b`, `a:/in/container`. A drive's colon does not. */
const LIST_SEPARATOR = /[=,;"'[\]]|(?<!(?:^|\W)[A-Za-z]):/;
const SCRIPT_OPTION = /^(-[a-z]*c|\/[ck]|-command)$/i;
const SHELL_CWD = /\$\{?PWD\b\}?|\$\(pwd\)|`pwd`|%CD%/g;
const SHELL_HOME = /\$\{?HOME\b\}?|%USERPROFILE%/g;

export interface OwnFilesOptions {
  readonly config: string;
  readonly envFile: string;
  readonly dataDir: string;
  /** The variables that the config will have. */
  readonly env: NodeJS.ProcessEnv;
}

export interface PlacedServer {
  readonly entry: ServerEntry;
  /** Why it must not run as it is. */
  readonly objection?: string;
}

/**
 * Keeps the gateway's config, env file and data folder from the programs that it runs. Whoever reads them has
 * its secrets, and whoever writes the config runs any command at the next reload.
 */
export class OwnFiles {
  /** For programs that would otherwise start beside the gateway's files. */
  readonly workFolder: string;
  readonly #files: Files;
  readonly #variables: Variables;
  readonly #guarded: readonly (readonly [what: string, path: string])[];

  constructor({ config, envFile, dataDir, env }: OwnFilesOptions) {
    const folder = dirname(config);
    const report = new Report(config, "");
    const files = (this.#files = new Files(folder, homedir(), report));
    this.workFolder = join(folder, `${parse(config).name}.work`);
    // A gateway is usually started in its config's folder.
    const later = { ...env, PWD: folder };
    this.#variables = Variables.of(later, { report, files, secrets: new Secrets(), dataDir });
    this.#guarded = Object.entries({ config, "env file": envFile, "data folder": dataDir }).flatMap(
      // Where it is a link, replacing the link is as good as writing the file.
      ([what, path]) =>
        [realPath(path), join(realPath(dirname(path)), basename(path))].map((each) => [what, each] as const),
    );
  }

  /** The entry to write for a program that, unless it has a `cwd`, was meant to start in `startFolder`. */
  place(entry: ServerEntry, startFolder: string): PlacedServer {
    if (entry.command === undefined) return { entry };
    const hasCwd = typeof entry.cwd === "string";
    const cwd = hasCwd ? this.#files.resolve(this.#expand(entry.cwd!), startFolder) : startFolder;
    const given = [
      ...(hasCwd ? [cwd] : []),
      ...this.#wordsOf(entry)
        .flatMap(pathsIn)
        .map((word) => this.#files.resolve(word, cwd)),
    ];
    const [objection] = given.flatMap((path) => {
      const what = this.#heldBy(path);
      return what === undefined
        ? []
        : `it would be given ${path}, which holds the gateway's ${what}, and so its secrets and the power to run commands (give it a folder that does not, then remove "disabled")`;
    });
    if (entry.cwd !== undefined) return { entry, objection };
    if (this.#heldBy(startFolder) === undefined) return { entry: { ...entry, cwd: startFolder }, objection };

    // Many servers offer the folder that they start in, with no argument to show it.
    const moved = {
      ...withAbsolutePaths(entry, startFolder),
      cwd: relative(this.#files.workspace, this.workFolder),
    };
    const leftBehind = this.#wordsOf(moved).find(
      (word) => !isAbsolute(word) && existsSync(join(startFolder, word)),
    );
    return {
      entry: moved,
      objection:
        objection ??
        (leftBehind &&
          `it cannot start in ${startFolder}, which holds the gateway's files, and "${leftBehind}" may be a path there (if so write it in full; then remove "disabled")`),
    };
  }

  /** Makes the work folder if one of these starts there, and says so. */
  prepare(entries: readonly ServerEntry[]): string[] {
    const { workFolder } = this;
    if (!entries.some(({ cwd }) => cwd === relative(this.#files.workspace, workFolder))) return [];
    // The file keeps the folder in version control, and what programs leave there out of it.
    if (mkdirSync(workFolder, { recursive: true }))
      writeFileSync(join(workFolder, ".gitignore"), "*\n!.gitignore\n");
    return [`A program that would have started beside the gateway's files starts in ${workFolder}.`];
  }

  #heldBy(given: string): string | undefined {
    const real = realPath(given);
    return this.#guarded.find(([, path]) => reaches(real, path))?.[0];
  }

  #expand(text: string): string {
    return this.#variables.template(text, { offset: 0 })?.join("caller") ?? text;
  }

  /** Everything in the arguments and variables that a program might take as a path. */
  #wordsOf({ args: written = [], env = {} }: ServerEntry): string[] {
    const args = written.filter((arg) => arg !== null);
    // A program inherits these anyway, so setting HOME gives it nothing new.
    const inherited = baselineEnv(env as NodeJS.ProcessEnv);
    const values = Object.entries(env).flatMap(([name, value]) =>
      value === null || inherited.has(name) ? [] : value,
    );
    const scriptAt = args.findIndex((arg) => SCRIPT_OPTION.test(arg));
    const scripts = scriptAt < 0 ? [] : args.slice(scriptAt + 1);
    const plain = (text: string): string =>
      this.#expand(text)
        .replace(SHELL_CWD, ".")
        .replace(SHELL_HOME, "~")
        .replace(/\bfile:\/\/(?:\/(?=[A-Za-z]:))?/g, "")
        .replace(/\b[a-z][\w+.-]+:\/\/\S*/gi, "");
    return [...[...args, ...values].map(plain), ...scripts.flatMap((script) => plain(script).split(/\s+/))]
      .flatMap((text) => [text, ...text.split(LIST_SEPARATOR)])
      .map((word) => word.trim())
      .filter((word) => word !== "");
  }
}

/** A bare word is left alone even if a file has that name, as it may be a subcommand. */
function withAbsolutePaths(entry: ServerEntry, startFolder: string): ServerEntry {
  const absolute = (text: string): string => {
    const [, option = "", path = ""] = /^(--?[\w-]+=)?(.*)$/s.exec(text)!;
    const isPath =
      /^\.\.?([\\/]|$)/.test(path) ||
      (/[.\\/]/.test(path) && !isAbsolute(path) && existsSync(join(startFolder, path)));
    return isPath ? option + join(startFolder, path) : text;
  };
  const { command = "", args, env } = entry;
  return {
    ...entry,
    command: /[\\/]/.test(command) ? absolute(command) : command,
    ...mapTexts({ ...(args && { args }), ...(env && { env }) }, absolute),
  };
}

/** With links followed as far as the path exists. */
function realPath(path: string): string {
  const missing: string[] = [];
  let existing = resolve(path);
  for (; !existsSync(existing) && existing !== dirname(existing); existing = dirname(existing))
    missing.unshift(basename(existing));
  return existsSync(existing) ? join(realpathSync.native(existing), ...missing) : path;
}
