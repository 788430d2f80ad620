// Bounds on the objects that the gateway looks inside and rewrites. Past them, that would stall all other callers.
import type { Json } from "../json/json.js";

const MAX_MEMBERS = 1000;
const MAX_KEY_BYTES = 4096;
/** As it is written, with its quotes. A `data:` URI can be long. */
const MAX_NAME_BYTES = 4 * 1024 * 1024;

const BODIES = ["params", "result", "error"] as const;
/** The members that are decoded to tell what a message is, and where it goes. */
const MESSAGE_NAMES = [
  "jsonrpc",
  "id",
  "method",
  "name",
  "uri",
  "type",
  "resultType",
  "cacheScope",
  "cursor",
  "taskId",
  "progressToken",
];
const BLOCK_NAMES = ["type"];
const PART_NAMES = ["type", "uri"];

/** Says which of a message's own objects is past a bound, if one is. */
export function whyMessageTooLarge(message: Json): string | undefined {
  let problem = whyTooLarge(message, "a message", MESSAGE_NAMES);
  for (const key of BODIES) {
    const body = problem ? undefined : message.get(key);
    if (!body) continue;
    problem =
      whyTooLarge(body, `"${key}"`, MESSAGE_NAMES) ??
      whyTooLarge(body.get("_meta"), '"_meta"', MESSAGE_NAMES) ??
      (key === "params" ? whyTooLarge(body.get("ref"), '"ref"', MESSAGE_NAMES) : undefined);
  }
  return problem;
}

/** For a part of a result whose URI is mapped or judged, such as a block of content. */
export function whyPartTooLarge(part: Json): string | undefined {
  return whyTooLarge(part, "each part of a result", PART_NAMES);
}

/** Whether a block of content is too large even to find its type. */
export function isBlockTooLarge(block: Json): boolean {
  return whyTooLarge(block, "a block", BLOCK_NAMES) !== undefined;
}

function whyTooLarge(object: Json | undefined, what: string, names: readonly string[]): string | undefined {
  if (!object) return undefined;
  if (object.hasKeyLongerThan(MAX_KEY_BYTES, MAX_MEMBERS + 1))
    return `${what} may have keys of at most ${MAX_KEY_BYTES} bytes`;
  if (object.hasMoreMembersThan(MAX_MEMBERS)) return `${what} may have at most ${MAX_MEMBERS} members`;
  if (object.byteLength <= MAX_NAME_BYTES) return undefined;
  const long = names.find((name) => (object.get(name)?.byteLength ?? 0) > MAX_NAME_BYTES);
  return long && `${what} may have a "${long}" of at most ${MAX_NAME_BYTES} bytes`;
}
