import { setImmediate as nextTurn } from "node:timers/promises";
import { runInWorker } from "../util/worker-pool.js";
import { Json, type ScannedJson } from "./json.js";
import { lengthOf, slice, type Pieces } from "./pieces.js";
import { JsonError } from "./scanner.js";

/** Scanning this much takes up to about 20 ms, if it is all tiny values. More than that goes to the worker. */
export const MAX_INLINE_SCAN_BYTES = 4 * 1024 * 1024;
const COPIED_PER_TURN = 4 * 1024 * 1024;

export type JsonJob<Options> = Options & { readonly bytes: Uint8Array };
export type JsonJobResult = ScannedJson | Pick<JsonError, "problem" | "message">;

/** Has a worker make a value of many bytes. It comes back scanned, and is moved both ways rather than copied. */
export async function jsonFromWorker<Options extends object>(
  file: string,
  task: (job: JsonJob<Options>) => Promise<JsonJobResult>,
  pieces: Pieces,
  options: Options,
): Promise<Json> {
  const bytes = await joinedInTurns(pieces);
  const result = await runInWorker(file, task, { ...options, bytes }, [bytes.buffer as ArrayBuffer]);
  if ("problem" in result) throw new JsonError(result.problem, result.message);
  return Json.fromScanned(result);
}

/** The body of a task for `jsonFromWorker`. `make` gives a value that was parsed whole. */
export async function runJsonJob(
  { buffer, byteOffset, length }: Uint8Array,
  make: (bytes: Buffer) => Json,
): Promise<JsonJobResult> {
  try {
    return await sentBack(make(Buffer.from(buffer, byteOffset, length)));
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    return { problem: error.problem, message: error.message };
  }
}

/** A value that was parsed whole, as a worker's task returns it so that it is moved rather than copied. */
export async function sentBack(json: Json): Promise<ScannedJson> {
  const scanned = json.toScanned();
  const { move, transferableSymbol, valueSymbol } = await import("piscina");
  // A small buffer shares its memory with others, and so is copied.
  const moved = scanned.bytes.length < Buffer.poolSize ? [] : [scanned.bytes.buffer];
  // Piscina unwraps it on the way.
  return move({ [transferableSymbol]: moved, [valueSymbol]: scanned } as never) as never;
}

/** A copy that can be moved to a worker. */
export async function joinedInTurns(pieces: Pieces): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(lengthOf(pieces));
  for (let at = 0; at < bytes.length;) {
    await nextTurn();
    for (const piece of slice(pieces, at, at + COPIED_PER_TURN)) at += piece.copy(bytes, at);
  }
  return bytes;
}
