import { basename } from "node:path";

/** Widely used servers that were written for one person, and need care to be right for many. */
export type KnownServer = "memory" | "filesystem" | "git" | "playwright";

/** A server's entry, with its texts as they are written or as they expand. */
export interface WrittenProgram {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string | null>>;
}

/** A setting that names where a server keeps what its callers leave there. */
export interface StateSetting {
  /** The option or variable. */
  readonly name: string;
  readonly value: string;
}

export const MEMORY_VARIABLE = "MEMORY_FILE_PATH";

/** By package, program, module or image. */
const NAMES: readonly (readonly [KnownServer, RegExp])[] = [
  ["memory", /@modelcontextprotocol\/server-memory(?:$|[@/])|(?:^|bin\/)mcp-server-memory$|^mcp\/memory\b/],
  [
    "filesystem",
    /@modelcontextprotocol\/server-filesystem(?:$|[@/])|(?:^|bin\/)mcp-server-filesystem$|^mcp\/filesystem\b/,
  ],
  ["git", /(?:^|bin\/)mcp[-_]server[-_]git(?:$|[@=])|^mcp\/git(?:$|:)/],
  ["playwright", /@playwright\/mcp(?:$|[@/])|(?:^|bin\/)playwright-mcp$/],
];

export function knownServer({ command, args }: WrittenProgram): KnownServer | undefined {
  const words = [command, ...args].flatMap((text) => text.replaceAll("\\", "/").split(/\s+/));
  return words.flatMap((word) => NAMES.filter(([, pattern]) => pattern.test(word)))[0]?.[0];
}

export function runsInContainer({ command }: WrittenProgram): boolean {
  return /^(?:docker|podman)(?:\.exe)?$/.test(basename(command));
}

/** The settings that make two callers share something, unless they differ by caller. */
export function stateSettings(server: KnownServer, program: WrittenProgram): StateSetting[] {
  const found = (name: string, value: string | null | undefined): StateSetting[] =>
    value ? [{ name, value }] : [];
  const options = (...names: string[]): StateSetting[] =>
    names.flatMap((name) => found(name, optionValue(program.args, name)));
  if (server === "filesystem") return [];
  if (runsInContainer(program)) return options("-v", "--volume", "--mount");
  if (server === "memory") return found(MEMORY_VARIABLE, program.env[MEMORY_VARIABLE]);
  if (server === "git") return options("--repository", "-r");
  return ["user-data-dir", "output-dir", "cdp-endpoint"].flatMap((option) =>
    found(`--${option}`, playwrightSetting(program, option)),
  );
}

/** Playwright reads each option from a variable too. */
export function playwrightSetting({ args, env }: WrittenProgram, option: string): string | undefined {
  return optionValue(args, `--${option}`) ?? env[playwrightVariable(option)] ?? undefined;
}

export function playwrightVariable(option: string): string {
  return `PLAYWRIGHT_MCP_${option.toUpperCase().replaceAll("-", "_")}`;
}

function optionValue(args: readonly string[], name: string): string | undefined {
  const at = args.findLastIndex((arg) => arg === name || arg.startsWith(`${name}=`));
  if (at < 0) return undefined;
  return args[at] === name ? (args[at + 1] ?? "") : args[at]!.slice(name.length + 1);
}

/** `/a/memory.jsonl` becomes `/a/memory-${caller}.jsonl`, and a folder gets one for each caller inside it. */
export function forEachCaller({ name, value }: StateSetting): string | undefined {
  if (name === MEMORY_VARIABLE) return value.replace(/(\.\w+)?$/, "-$${caller}$1");
  if (name === "-v" || name === "--volume") return value.replace(/(?<=..):/, "-$${caller}:");
  return name.endsWith("-dir") ? value.replace(/[\\/]*$/, "/$${caller}") : undefined;
}
