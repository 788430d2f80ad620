import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

export type Env = Readonly<Record<string, string>>;

/** A server's command line, as its entry gives it. */
export interface CommandLine {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** With the registry settings and credentials that a fetch gets. */
  readonly env: Env;
}

/** How a package launcher's command line is carried out without the launcher. */
export interface Recipe {
  /** Where the server's own arguments begin. */
  readonly argsStart: number;
  /** For messages. */
  readonly name: string;
  /** Set if the package is installed already, and so is not fetched. */
  readonly local?: InstalledProgram | undefined;
  /** The settings files that may hold credentials, which no server may read. */
  readonly privateFiles: readonly string[];
  /** A JSON value that differs whenever what would be installed does. It holds no registry credential. */
  readonly identity: unknown;
  /** Whether it names one version for good. */
  readonly isPinned: boolean;
  /** Text that changes when the registry has something newer than the install in `fetch.folder`. */
  lookUp(fetch: PackageFetch): Promise<string>;
  /** Fills `fetch.folder`, and gives what `lookUp` would say of it. */
  install(fetch: PackageFetch): Promise<{ version: string; program: InstalledProgram }>;
}

export interface InstalledProgram {
  readonly command: string;
  /** Goes first in PATH. */
  readonly bin: string;
  /** What it needs to read outside the cache. */
  readonly readable?: readonly string[];
}

/** One lookup or install. */
export interface PackageFetch {
  readonly folder: string;
  /** Closed to every server, and removed afterwards. */
  readonly scratch: string;
  /** Runs a program with no registry setting but those given. Gives its output, or throws the cause. */
  run(command: string, args: readonly string[], options?: RunOptions): Promise<string>;
}

interface RunOptions {
  readonly env?: Env;
  readonly readable?: readonly string[];
  /** Text to keep out of error messages, besides the credentials in `env`. */
  readonly secrets?: readonly string[];
}

export function findCommand(
  name: string,
  { cwd, env }: Pick<CommandLine, "cwd" | "env">,
): string | undefined {
  const folders = name.includes("/") ? [""] : (env.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(cwd, folder, name)).find((path) => existsSync(path));
}

/** The options before the first other word. `undefined` if one of them is neither of the two kinds. */
export function readOptions(
  args: readonly string[],
  start: number,
  switches: RegExp,
  withValue: RegExp,
): { options: [name: string, value?: string][]; next: number; hasDashes: boolean } | undefined {
  const options: [string, string?][] = [];
  let at = start;
  for (; args[at]?.startsWith("-") && args[at] !== "--"; at++) {
    const [, name = "", inline] = /^([^=]*)(?:=(.*))?$/s.exec(args[at]!)!;
    if (withValue.test(name)) options.push([name, inline ?? args[++at] ?? ""]);
    else if (switches.test(args[at]!)) options.push([args[at]!]);
    else return undefined;
  }
  const hasDashes = args[at] === "--";
  const next = hasDashes ? at + 1 : at;
  return next < args.length ? { options, next, hasDashes } : undefined;
}
