import { isUtf8 } from "node:buffer";
import { ByteWriter } from "./byte-writer.js";
import { Json } from "./json.js";
import {
  jsonFromWorker,
  MAX_INLINE_SCAN_BYTES,
  runJsonJob,
  type JsonJob,
  type JsonJobResult,
} from "./off-thread.js";
import { JsonError } from "./scanner.js";
import { joined, lengthOf, type Pieces } from "./pieces.js";

const SMALLEST_BORROWED = 64 * 1024;

/**
 * Reads messages that arrive in pieces. Joining a large one into a new buffer costs more in garbage
 * collection than the rest of its journey, so it is scanned in a buffer that is used again and again, and
 * its long values go on as the pieces that they came in.
 */
export class JsonReader {
  #scratch = Buffer.alloc(0);

  /** Without `requireUtf8`, stray bytes are replaced. */
  constructor(
    private readonly maxDepth: number,
    private readonly requireUtf8: boolean,
  ) {}

  /** Takes ownership of the pieces. Throws a `JsonError` unless they are one JSON value. */
  read(pieces: Pieces): Json {
    const length = lengthOf(pieces);
    const borrows = pieces.length > 1 && length >= SMALLEST_BORROWED && length <= MAX_INLINE_SCAN_BYTES;
    const bytes = borrows ? this.#copied(pieces, length) : joined(pieces);
    if (!isUtf8(bytes)) {
      if (this.requireUtf8) throw new JsonError("syntax", "invalid JSON: it is not UTF-8");
      return Json.parse(Buffer.from(bytes.toString()), this.maxDepth);
    }
    const json = Json.parse(bytes, this.maxDepth);
    return borrows ? json.movedTo(pieces) : json;
  }

  /** As `read`, but a message that would hold up other work is scanned by a worker. */
  readAnySize(pieces: Pieces): Json | Promise<Json> {
    if (lengthOf(pieces) <= MAX_INLINE_SCAN_BYTES) return this.read(pieces);
    const { maxDepth, requireUtf8 } = this;
    return jsonFromWorker("json/reader.js", readBytes, pieces, { maxDepth, requireUtf8 });
  }

  #copied(pieces: Pieces, length: number): Buffer {
    if (this.#scratch.length < length)
      this.#scratch = Buffer.allocUnsafeSlow(2 ** Math.ceil(Math.log2(length)));
    let at = 0;
    for (const piece of pieces) at += piece.copy(this.#scratch, at);
    return this.#scratch.subarray(0, length);
  }
}

/** A copy that shares no memory, so that keeping it keeps nothing else alive. */
export function copyOf(json: Json): Json | Promise<Json> {
  if (json.byteLength <= MAX_INLINE_SCAN_BYTES) return Json.parse(json.toBuffer(), Infinity);
  return new JsonReader(Infinity, false).readAnySize(json.writeTo(new ByteWriter()).toPieces());
}

/** @public The worker thread imports it by name. */
export function readBytes(job: JsonJob<{ maxDepth: number; requireUtf8: boolean }>): Promise<JsonJobResult> {
  return runJsonJob(job.bytes, (bytes) => new JsonReader(job.maxDepth, job.requireUtf8).read([bytes]));
}
