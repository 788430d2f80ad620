import { existsSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import type { Shape } from "../../../config/reader/keys.js";
import type { Section } from "../../../config/reader/section.js";
import { CALLER } from "../../../sandbox/settings.js";
import type { EntryOptions } from "../kind.js";
import { knownServer, MEMORY_VARIABLE, runsInContainer, type KnownServer } from "../../known-servers.js";
import { fileInPackage } from "./memory-file.js";
import { isLauncher } from "./packages/config.js";
import type { CommandLine } from "./packages/recipe.js";
import { sharingQuestion } from "./sharing-rules.js";

/** What the gateway makes of an entry for a known server. */
export interface KnownConfig {
  readonly server: KnownServer;
  /** Why it must not start. */
  readonly refusal?: string | undefined;
  /** For a memory server whose entry names no place outside its own package. */
  readonly memoryFile?: string;
  /** The file that a memory starts as a copy of, where one person or everyone has it. */
  readonly earlierMemory?: (() => string | undefined) | undefined;
}

export function readKnownServer(
  entry: Section<Shape>,
  line: CommandLine,
  { name, isolation, hasAuth }: EntryOptions,
  dataDir: string,
): KnownConfig | undefined {
  const server = knownServer(line);
  if (!server) return undefined;
  const warn = (problem: string, fix: string): void =>
    entry.context.report.warn(entry.at("command"), problem, fix);
  const isShared = isolation === "shared";
  const hasOneOwner = isShared || !hasAuth;
  const isMemory = server === "memory" && !runsInContainer(line);
  const path = line.env[MEMORY_VARIABLE] || undefined;

  if (isMemory && !(path && isAbsolute(path))) {
    const find = (): string | undefined => fileInPackage(line, path?.replaceAll(CALLER, "anonymous"));
    const memoryFile = join(dataDir, `${name}${isShared ? "" : `-${CALLER}`}.jsonl`);
    if (hasOneOwner) return { server, memoryFile, earlierMemory: find };
    const earlier = find();
    warn(
      "should all callers share one memory, or each have their own? Until the entry says, each has their own" +
        (earlier ? `, and what they stored together in ${earlier} is not used` : ""),
      `for one each, set ${MEMORY_VARIABLE} in "env" to "\${dataDir}/${name}-\${caller}.jsonl"; ` +
        'for one that all share, set "isolation": "shared"',
    );
    return { server, memoryFile };
  }
  if (isMemory && !hasAuth && path!.includes(`-${CALLER}`)) {
    // `init` gives each caller a file. Without auth there is one, whose memory goes on from the host's.
    const isPlaced = path === join(dataDir, basename(path!));
    const original = path!.replace(`-${CALLER}`, "");
    const earlierMemory = (): string | undefined =>
      existsSync(original)
        ? original
        : isPlaced && isLauncher(line)
          ? fileInPackage(line, undefined)
          : undefined;
    return { server, earlierMemory };
  }

  const question = hasOneOwner ? undefined : sharingQuestion(server, line);
  if (!question) return { server };
  const { problem, fix, stopsServer } = question;
  warn(stopsServer ? `${problem} This server does not start until the entry says` : problem, fix);
  return {
    server,
    refusal: stopsServer ? `its operator has yet to choose: ${problem} To answer, ${fix}` : undefined,
  };
}
