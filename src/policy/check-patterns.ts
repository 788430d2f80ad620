import type { Node } from "jsonc-parser";
import { Glob, splitPattern, type Pattern } from "../util/pattern.js";
import type { Report } from "../config/reader/report.js";
import { suggestKey } from "../config/reader/suggest.js";

/** The servers of included files, which come and go without the rules' author. */
export interface IncludedNames {
  readonly names: readonly string[];
  /** Whether a pattern's server may be one that a team has removed, and not a slip. */
  mayBeGone(server: string): boolean;
}

interface PatternOptions {
  /** The namespace of each configured server, disabled ones included, by its key. */
  readonly namespaces: ReadonlyMap<string, string>;
  readonly included: IncludedNames | undefined;
  readonly report: Report;
  /** Whether matching nothing would leave something unrestricted. */
  readonly protects: boolean;
}

/** Checks the patterns of the list at `node`, and gives them back. */
export function checkPatterns(
  patterns: Pattern[],
  node: Node,
  { namespaces, included, report, protects }: PatternOptions,
): Pattern[] {
  const known = [...namespaces.values(), ...(included?.names ?? [])];
  patterns.forEach((pattern, index) => {
    if (pattern === "*") return;
    const at = node.children?.[index] ?? node;
    const { server, name } = splitPattern(pattern);
    const [, meant] =
      [...namespaces].find(([key, slug]) => key !== slug && pattern.startsWith(`${key}/`)) ?? [];
    const glob = new Glob(server);

    if (meant !== undefined) {
      report.error(
        at,
        "this pattern names a server by its key, not its namespace",
        `start it with "${meant}/"`,
      );
    } else if (!/^[a-z\d*-]+$/.test(server) || name === "" || name !== name.trim()) {
      const fix = `write "*", or a namespace, a slash and the server's own name or URI, such as "github/delete_*"`;
      report.error(at, "this is not a pattern", fix);
    } else if (/\{[^{}]*\}/.test(name)) {
      report.error(
        at,
        "this pattern holds a template's {variable}, which no URI does",
        "write * in its place",
      );
    } else if (server !== "*" && !known.some((namespace) => glob.matches(namespace))) {
      const likely = suggestKey(server, known);
      const fix =
        likely === undefined ? `remove it, or use one of: ${known.join(", ")}` : `did you mean "${likely}"?`;
      report[protects && !included?.mayBeGone(server) ? "error" : "warn"](
        at,
        "this pattern matches no server",
        fix,
      );
    }
  });
  return patterns;
}
