import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { isAbsolute, relative, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { shortFormOf } from "../../catalog/namespaces.js";
import { isWithin } from "../../sandbox/paths.js";
import { attempt } from "../../util/attempt.js";
import { fingerprint } from "../../util/fingerprint.js";
import { lastGoodServer, type BrokenServer } from "../broken-servers.js";
import type { Config, ServerConfig } from "../config.js";
import { propertiesOf } from "../reader/document.js";
import { ConfigError, type ConfigIssue } from "../reader/issue.js";
import type { SectionOf } from "../reader/section.js";
import { namespaceOf } from "../reader/slug.js";
import type { TOP_LEVEL } from "../schema.js";
import type { ServersOptions } from "../servers.js";
import { droppedNames } from "./dropped-names.js";
import { findFiles, readIncludeEntries, type IncludeEntry } from "./find-files.js";
import { assignNames, readHolders } from "./holders.js";
import type { Included } from "./included.js";
import { openIncludedFile, ownPathOf } from "./open-file.js";
import { IncludedFile, type FileContents, type NameRefusal } from "./read-file.js";

/** Of one file, so that it cannot crowd the others' out. */
const MAX_ISSUES = 10;
const MAX_SECRETS = 200;

interface IncludeOptions extends ServersOptions, Pick<Config, "file" | "dataDir" | "listen" | "limits"> {
  /** The main config's own. */
  readonly servers: readonly ServerConfig[];
  readonly running: Config | undefined;
}

/** Reads the included files. Only a mistake in `include` itself goes to the main config's report. */
export function readIncluded(
  top: SectionOf<typeof TOP_LEVEL>,
  options: IncludeOptions,
): { included: Included; servers: ServerConfig[]; warnings: ConfigIssue[] } {
  const { running, dataDir, listen, limits, auth } = options;
  const entries = readIncludeEntries(top);
  const { found, watched } = findFiles(entries);
  const via = `1.1 manifold-${fingerprint(listen.publicUrl ?? hostname() + dataDir, 12)}`;
  const opened = found
    .filter(({ path }) => path !== options.file)
    .map(({ path, rank, grants }) => {
      const file = shownPath(path, top.context.files.folder);
      const source = orErrors(
        file,
        () => new IncludedFile(file, openIncludedFile(path, file), grants, { ...top.context, via }),
      );
      return { file, rank, grants, source, names: source instanceof IncludedFile ? source.names : undefined };
    });

  const keyOf = (name: string): string => shortFormOf(name, limits.maxNameLength);
  const reserved = (["mcpServers", "views"] as const)
    .flatMap((key) => (top.has(key) ? propertiesOf(top.at(key)) : []))
    .map(({ name }) => namespaceOf(name));
  const heldBefore = running?.included?.holders ?? readHolders(dataDir);
  const assigned = assignNames(opened, heldBefore, reserved, keyOf);
  const dropped = droppedNames(top, heldBefore, [...assigned.keys(), ...reserved]);
  const droppedBy = new Map([...dropped].map(([name, file]) => [file, name]));
  const holders = new Map(
    [...assigned].filter(([name, file]) => heldBefore.get(name) === file || !droppedBy.has(file)),
  );
  const owners = new Map([
    ...[...holders].map(([name, file]) => [keyOf(name), file] as const),
    ...reserved.map((name) => [keyOf(name), "the main config"] as const),
  ]);

  const results = opened.map(({ file, grants, source }) => {
    const whyTaken = (name: string): NameRefusal | undefined => {
      if (holders.get(name) === file) return undefined;
      const old = droppedBy.get(file);
      if (assigned.get(name) === file) {
        return [
          `this file no longer has "${old}", and the main config's rules for that server would not apply to "${name}"`,
          `keep the name "${old}", or have those rules changed or removed`,
        ];
      }
      const owner = owners.get(keyOf(name));
      return [
        `the name "${name}" ${owner ? `belongs to ${owner}` : "is claimed by another file too, so neither has it"}`,
        "rename it; case and punctuation do not tell names apart",
      ];
    };
    const read =
      source instanceof IncludedFile ? orErrors(file, () => source.read(options, whyTaken)) : source;
    const before = running?.included?.files.get(file);
    // A file must not keep what it is no longer allowed by staying broken.
    const kept =
      running && isDeepStrictEqual(before?.grants, grants)
        ? (read.broken ?? unchanged(running))
            .filter(({ name }) => holders.get(name) === file)
            .flatMap((broken) => lastGoodServer(broken, running, auth, file) ?? [])
        : [];
    const secrets = [...new Set([...(kept.length > 0 ? before!.secrets : []), ...read.secrets])];
    const order = [...holders.keys()];
    const servers = [...read.servers, ...kept].sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
    return { ...read, file, grants, servers, secrets: secrets.slice(0, MAX_SECRETS) };
  });

  return {
    servers: results.flatMap(({ servers }) => servers),
    warnings: results.flatMap(({ warnings }) => warnings.slice(0, MAX_ISSUES)),
    included: {
      files: new Map(results.map(({ file, grants, secrets }) => [file, { grants, secrets }])),
      names: [...holders.keys()],
      holders: new Map([...holders, ...dropped]),
      errors: results.flatMap(({ errors }) => errors.slice(0, MAX_ISSUES)),
      watched,
      folders: closeToProcesses(top, entries, options),
      via,
    },
  };
}

function shownPath(path: string, folder: string): string {
  const inner = relative(folder, path);
  return inner.startsWith("..") || isAbsolute(inner) ? path : inner.replaceAll(sep, "/");
}

/** Whatever a file holds, even nesting that overflows the stack, it costs only itself. */
function orErrors<T>(file: string, read: () => T): T | FileContents {
  try {
    return read();
  } catch (error) {
    const problem = `this file cannot be read (${(error as Error).name})`;
    const unknown = { file, line: 1, column: 1, problem, fix: "write plain JSON, with no deep nesting" };
    const errors = error instanceof ConfigError ? error.issues : [unknown];
    return { servers: [], broken: undefined, errors, warnings: [], secrets: [] };
  }
}

/** Each running server under the filters that it has. */
function unchanged({ servers }: Config): BrokenServer[] {
  return servers.map(({ name }) => ({ name, filters: {} }));
}

/** Adds the single files to those that confined processes never see, and gives the folders to add. */
function closeToProcesses(
  top: SectionOf<typeof TOP_LEVEL>,
  entries: readonly IncludeEntry[],
  options: IncludeOptions,
): string[] {
  const { report, files } = top.context;
  const hasPrograms =
    options.servers.some(({ transport }) => transport.program) ||
    entries.some(({ allow }) => allow.includes("command"));
  return entries.flatMap(({ at, path, folder }) => {
    if (folder === undefined) {
      // What a refused link leads to is not the config's to close.
      if (!existsSync(path) || attempt(() => ownPathOf(path))) files.paths.add(path);
      return [];
    }
    if (!isWithin(options.file, folder) && !isWithin(options.dataDir, folder)) return folder;
    if (hasPrograms && typeof options.auth === "object") {
      const problem =
        "this pattern's folder holds the config or the data, so it cannot be closed to local servers";
      report.error(at, problem, 'give the files a folder of their own, as in "teams/*.json"');
    }
    return [];
  });
}
