/** A run of bytes, in the buffers that it arrived in. */
export type Pieces = readonly Buffer[];

export function lengthOf(pieces: Pieces): number {
  let length = 0;
  for (const piece of pieces) length += piece.length;
  return length;
}

/** `Buffer.concat`, without the copy when there is one piece. */
export function joined(pieces: Pieces): Buffer {
  return pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces);
}

/** A range of the bytes, with no copy and no empty piece. */
export function slice(pieces: Pieces, start: number, end = Infinity): Buffer[] {
  const range: Buffer[] = [];
  let offset = 0;
  for (const piece of pieces) {
    const from = Math.max(start - offset, 0);
    const to = Math.min(end - offset, piece.length);
    if (from < to) range.push(to - from === piece.length ? piece : piece.subarray(from, to));
    offset += piece.length;
  }
  return range;
}

const MAX_LOOSE_PIECES = 256;

/**
 * Adds the `count`th piece of a message, and joins the latest whenever they are many: a piece of one byte
 * costs a hundred, and keeps alive the whole chunk that it was cut from.
 */
export function gather(pieces: Buffer[], piece: Buffer, count: number): void {
  pieces.push(piece);
  if (count % MAX_LOOSE_PIECES === 0) pieces.push(Buffer.concat(pieces.splice(-MAX_LOOSE_PIECES)));
}
