import type { Readable } from "node:stream";
import type { Failure } from "../../protocol/outcome.js";
import { readInTurns } from "../../protocol/turns.js";
import { Claim, UNCLAIMED_BYTES, type Inlet } from "../../resilience/intake.js";

/** Finds the messages in a stream. */
interface Splitter {
  /** The bytes that it keeps of an unfinished one. */
  readonly held: number;
  take(chunk: Buffer): Buffer | undefined;
}

/** Reads a stream in turns, and only as fast as there is room for its unfinished message. */
export function readClaimed(
  stream: Readable,
  splitter: Splitter,
  inlet: Inlet,
  drop: (reason: Failure) => void,
): void {
  let claim: Claim | undefined;
  readInTurns(stream, (chunk) => {
    if (claim?.defers(chunk)) return undefined;
    const rest = splitter.take(chunk);
    if (splitter.held > UNCLAIMED_BYTES) claim ??= new Claim(inlet, stream, drop);
    claim?.hold(splitter.held);
    return rest;
  });
}
