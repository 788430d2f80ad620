import { existsSync, readdirSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { Glob } from "../../util/pattern.js";
import { Section, type SectionOf } from "../reader/section.js";
import { suggestKey } from "../reader/suggest.js";
import type { TOP_LEVEL } from "../schema.js";
import { INCLUDE_ENTRY } from "./config.js";
import { GRANTABLE, type FileGrants } from "./grants.js";
import type { ConfigLocation } from "../reader/report.js";

export interface IncludeEntry extends FileGrants {
  readonly at: ConfigLocation;
  /** Absolute. */
  readonly path: string;
  /** For a pattern, the folder above its first `*`. */
  readonly folder: string | undefined;
}

export interface FoundFile {
  readonly path: string;
  /** The position of the first entry of `include` that names it. */
  readonly rank: number;
  /** Those of every entry that names it. */
  readonly grants: FileGrants;
}

export function readIncludeEntries(top: SectionOf<typeof TOP_LEVEL>): IncludeEntry[] {
  const { files, report, variables } = top.context;
  return top.items("include").flatMap((at) => {
    const entry = at.type === "string" ? undefined : Section.open(at, INCLUDE_ENTRY, top.context);
    const written = at.type === "string" ? variables.expand(at.value as string, at) : entry?.require("path");
    const allow = entry?.get("allow") ?? [];
    for (const [index, key] of allow.entries()) {
      if (GRANTABLE.includes(key)) continue;
      const likely = suggestKey(key, GRANTABLE);
      const fix = likely ? `did you mean "${likely}"?` : `write a server's key, such as "command", or "file"`;
      report.error(entry!.at("allow", index), `${JSON.stringify(key)} is nothing that can be allowed`, fix);
    }
    if (written === undefined) return [];
    if (written === "" || /\*\*|[?{}]/.test(written)) {
      const fix = 'write a path, with * for any part of one name, such as "teams/*/mcp.json"';
      report.error(at, "this is not a path or a pattern", fix);
      return [];
    }
    const path = files.resolve(written);
    const folder = path.includes("*") ? dirname(path.slice(0, path.indexOf("*") + 1)) : undefined;
    if (folder !== undefined && !existsSync(folder)) {
      const fix = `create it, or correct the path; a relative path starts at ${files.folder}`;
      report.warn(at, "this pattern's folder does not exist", fix);
    }
    return { at, path, folder, allow, variables: entry?.get("variables") ?? [] };
  });
}

/** The files that the entries name, and the paths at which a change may add one or remove one. */
export function findFiles(entries: readonly IncludeEntry[]): { found: FoundFile[]; watched: string[] } {
  const found = new Map<string, FoundFile>();
  const watched = new Set<string>();
  for (const [rank, entry] of entries.entries()) {
    const { folder, path: pattern } = entry;
    const paths = folder ? matches(folder, relative(folder, pattern).split(sep), watched) : [pattern];
    for (const path of paths) {
      const earlier = found.get(path);
      const union = (key: keyof FileGrants): string[] => [...(earlier?.grants[key] ?? []), ...entry[key]];
      const grants = { variables: union("variables"), allow: union("allow") };
      found.set(path, { path, rank: earlier?.rank ?? rank, grants });
      watched.add(path);
    }
  }
  return { found: [...found.values()], watched: [...watched] };
}

/** As in a shell, `*` passes over hidden names, which are editors' drafts and Kubernetes's own folders. */
function matches(folder: string, [first, ...rest]: readonly string[], watched: Set<string>): string[] {
  if (first === undefined) return [folder];
  watched.add(folder);
  const glob = new Glob(first);
  return namesIn(folder)
    .filter((name) => glob.matches(name) && (first.startsWith(".") || !name.startsWith(".")))
    .flatMap((name) => matches(join(folder, name), rest, watched));
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}
