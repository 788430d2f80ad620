import type { Launch } from "./plan.js";

/** Stands where `${caller}` did. No argument or variable can hold it. */
export const CALLER = "\0";

/** What a server's entry says about its processes, with `CALLER` in its texts. */
export interface Program {
  /** The server's namespace. */
  readonly server: string;
  readonly command: string;
  readonly args: readonly string[];
  /** The entry's own variables, without the inherited ones. */
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
  /** Whether the entry names `cwd`. */
  readonly hasCwd: boolean;
  /** What `${dataDir}` expanded to, and the texts that it stood in. */
  readonly dataDir: string;
  readonly dataTexts: readonly string[];
  /** Absent: as `auth` implies. */
  readonly home: "caller" | "shared" | undefined;
  readonly sandbox: Confinement | false | undefined;
}

export interface Confinement {
  /** Absolute paths. */
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** Absent: open. Empty: none. */
  readonly network: readonly string[] | undefined;
}

export const DEFAULT_CONFINEMENT: Confinement = { read: [], write: [], network: undefined };

export function confinementOf({ sandbox }: Program, hasAuth: boolean): Confinement | undefined {
  return (sandbox ?? (hasAuth && DEFAULT_CONFINEMENT)) || undefined;
}

/** Whether its processes get folders of their own, in place of the gateway's. */
export function hasOwnFolders(program: Program, hasAuth: boolean): boolean {
  return hasAuth || program.home === "caller" || confinementOf(program, hasAuth) !== undefined;
}

export function mapTexts<T extends Launch>(launch: T, change: (text: string) => string): T {
  const env = Object.entries(launch.env).map(([name, value]): [string, string] => [name, change(value)]);
  return { ...launch, args: launch.args.map(change), env: Object.fromEntries(env), cwd: change(launch.cwd) };
}
