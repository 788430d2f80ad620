import type { Node } from "jsonc-parser";
import type { Report } from "../config/reader/report.js";
import { suggestKey } from "../config/reader/suggest.js";

/** `*`, `group:<name>`, `key:<name>`, `user:<subject or user name>` or `scope:<name>`. */
export type Who = string;

/** Who can be named: the callers that `auth` admits. */
export interface Callers {
  readonly keys: readonly { readonly name: string; readonly groups: readonly string[] }[];
  readonly oidc: object | undefined;
}

interface WhoOptions {
  readonly callers: Callers;
  readonly report: Report;
  /** Whether naming nobody would leave someone unrestricted. */
  readonly protects: boolean;
}

const WHO = /^(group|key|user|scope):([^\s*](?:[^*]*[^\s*])?)$/;

/** Checks the entries of the list at `node`, and gives them back. */
export function checkWho(who: Who[], node: Node, { callers, report, protects }: WhoOptions): Who[] {
  const severity = protects ? "error" : "warn";
  const keyNames = callers.keys.map(({ name }) => name);
  who.forEach((entry, index) => {
    if (entry === "*") return;
    const at = node.children?.[index] ?? node;
    const [, kind, name] = WHO.exec(entry) ?? [];
    if (name === undefined) {
      const fix = 'write "*" alone, or group:, key:, user: or scope: and an exact name, such as "group:eng"';
      report.error(at, "this does not name callers", fix);
    } else if (kind === "key") {
      if (keyNames.includes(name)) return;
      const likely = suggestKey(name, keyNames);
      const fix =
        likely === undefined ? 'remove it, or add the key to "auth"' : `did you mean "key:${likely}"?`;
      report[severity](at, "no key has this name", fix);
    } else if (callers.oidc === undefined && kind !== "group") {
      const problem = `"${kind}:" matches nobody, as "auth" has no "oidc"`;
      report[severity](at, problem, 'write "key:" and a key\'s name, or add "oidc" to "auth"');
    } else if (callers.oidc === undefined && !callers.keys.some(({ groups }) => groups.includes(name))) {
      // Never an error, which would stand in the way of removing a group's last key.
      report.warn(at, "no key is in this group", 'correct its name, or add it to a key\'s "groups"');
    }
  });
  return who;
}
