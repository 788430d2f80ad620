import { hash } from "node:crypto";
import type { RoutedCall } from "../../protocol/call.js";
import { argumentsOf } from "../arguments.js";
import { looseKey } from "../conditions/read-arguments.js";

/**
 * Equal for the same caller, tool and arguments. A model that makes a call again may name its arguments in another
 * order, so that alone is ignored, except among names that a server could take for one. Values count byte for byte.
 */
export function callDigest(call: RoutedCall): string {
  const { host, method, target } = call;
  const members = argumentsOf(call)
    .allEntries()
    .map(([name, value]) => [looseKey(name), name, value.toString()] as const)
    .sort(([one], [other]) => Number(one > other) - Number(one < other));
  const parts = [host.caller.id, method, target.server, target.name, members];
  return hash("sha256", JSON.stringify(parts), "base64url");
}
