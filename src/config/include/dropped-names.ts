import { getNodeValue } from "jsonc-parser";
import { Glob, splitPattern } from "../../util/pattern.js";
import { propertiesOf } from "../reader/document.js";
import type { SectionOf } from "../reader/section.js";
import type { TOP_LEVEL } from "../schema.js";
import type { Holders } from "./holders.js";

/** The lists of patterns that restrict a server, by the key whose entries have them. */
const RESTRICTIONS = [
  ["access", "deny"],
  ["views", "exclude"],
  ["guards", "on"],
  ["rateLimits", "on"],
] as const;

/**
 * The names that files have dropped, and for which the main config has a restriction that now matches none of
 * the `current` names. A server that such a file adds may be the same one renamed, and so unrestricted.
 */
export function droppedNames(
  top: SectionOf<typeof TOP_LEVEL>,
  before: Holders,
  current: readonly string[],
): Holders {
  const unmatched = restrictedServers(top).filter((glob) => !current.some((name) => glob.matches(name)));
  return new Map([...before].filter(([name]) => unmatched.some((glob) => glob.matches(name))));
}

/** As they are written, since the rules are read and checked only once all servers are known. */
function restrictedServers(top: SectionOf<typeof TOP_LEVEL>): Glob[] {
  return RESTRICTIONS.flatMap(([key, list]) => {
    const node = top.has(key) ? top.at(key) : undefined;
    const entries =
      node?.type === "array" ? (node.children ?? []) : propertiesOf(node).map(({ value }) => value);
    return entries.flatMap((entry): unknown => getNodeValue(entry)?.[list]);
  })
    .filter((pattern) => typeof pattern === "string")
    .map((pattern) => splitPattern(pattern).server)
    .filter((server) => server !== "*")
    .map((server) => new Glob(server));
}
