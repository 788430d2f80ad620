import { Json, type ScannedJson } from "../../json/json.js";
import { sentBack, type JsonJob } from "../../json/off-thread.js";
import type { Guard } from "../config.js";
import { MAX_INLINE_GUARD_BYTES, runInTurn, withinSeconds } from "../off-thread.js";
import { redactMessage } from "./redact-message.js";
import { TextRedactor, type RedactionRule } from "./text-redactor.js";

const MAX_SECONDS = 10;

/** The known kinds are found many times faster than an operator's patterns. */
const MAX_INLINE_KNOWN_BYTES = 64 * 1024;

const redactors = new WeakMap<RedactionRule, TextRedactor>();

/** Whether `redactNow` would be too brief to hold up other calls. */
export function isQuickToRedact({ byteLength }: Json, { patterns }: RedactionRule): boolean {
  return byteLength <= (patterns.length > 0 ? MAX_INLINE_GUARD_BYTES : MAX_INLINE_KNOWN_BYTES);
}

/** The message with what the guard finds hidden, or the same value if it finds nothing. For a small one. */
export function redactNow(json: Json, guard: Guard<"redact">): Json {
  let redactor = redactors.get(guard);
  if (!redactor) redactors.set(guard, (redactor = new TextRedactor(guard)));
  const written = json.toString();
  const redacted = redactMessage(written, redactor);
  return redacted === written ? json : Json.fromBytes(Buffer.from(redacted));
}

/** As `redactNow`, for any size. It rejects if that takes too long. */
export function redact(json: Json, guard: Guard<"redact">, callerId: string): Json | Promise<Json> {
  if (isQuickToRedact(json, guard)) return redactNow(json, guard);
  const { find, patterns } = guard;
  return runInTurn(callerId, "guards/redact/redact.js", redactBytes, json, { find, patterns }).then(
    (scanned) => (scanned ? Json.fromScanned(scanned) : json),
  );
}

/** @public The worker thread imports it by name. */
export async function redactBytes(task: JsonJob<RedactionRule>): Promise<ScannedJson | undefined> {
  const { buffer, byteOffset, length } = task.bytes;
  const written = Buffer.from(buffer, byteOffset, length).toString();
  const redactor = new TextRedactor(task);
  const redacted = withinSeconds(MAX_SECONDS, () => redactMessage(written, redactor));
  return redacted === written ? undefined : sentBack(Json.fromBytes(Buffer.from(redacted)));
}
