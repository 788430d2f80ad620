import { createHash } from "node:crypto";
import type { RoutedCall } from "../../protocol/call.js";

/**
 * Equal for the same caller, tool and arguments. A model that makes a call again may name its arguments in another
 * order, so that alone is ignored, except among names that a server could take for one. Values count byte for byte.
 */
export function callDigest({ host, method, target, params }: RoutedCall): string {
  const args = params.get("arguments");
  const members = args?.isObject
    ? args
        .allEntries()
        .map(
          ([name, value]) =>
            [name.toUpperCase().toLowerCase().replace(/[-_]/g, ""), name, value.toString()] as const,
        )
        .sort(([one], [other]) => Number(one > other) - Number(one < other))
    : (args?.toString() ?? []);
  return createHash("sha256")
    .update(JSON.stringify([host.caller.id, method, target.server, target.name, members]))
    .digest("base64url");
}
