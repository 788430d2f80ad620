import type { Readable } from "node:stream";

/**
 * Feeds a stream to `push`, which gives back what it leaves for a later turn of the event loop. The stream
 * is paused until then, so a flood slows its sender and nobody else.
 */
export function readInTurns(
  stream: Readable,
  push: (chunk: Buffer) => Buffer | undefined,
  later: (resume: () => void) => void = setImmediate,
): void {
  stream.on("data", (chunk: Buffer) => {
    const rest = push(chunk);
    if (!rest) return;
    stream.pause().unshift(rest);
    later(() => stream.resume());
  });
}
