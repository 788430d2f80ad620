import type { Writable } from "node:stream";

/**
 * Bytes on their way out. Short runs gather in one "byte string" (UTF-8 held one byte to a character),
 * which costs no allocation of buffers; long runs stay the buffers that they arrived in.
 */
export class ByteWriter {
  #pieces: (string | Buffer)[] | undefined;
  #tail: string;
  #piecesLength = 0;

  constructor(byteString = "") {
    this.#tail = byteString;
  }

  get length(): number {
    return this.#piecesLength + this.#tail.length;
  }

  add(byteString: string): this {
    this.#tail += byteString;
    return this;
  }

  addBuffer(buffer: Buffer): this {
    this.#pieces ??= [];
    if (this.#tail) this.#pieces.push(this.#tail);
    this.#pieces.push(buffer);
    this.#piecesLength += this.#tail.length + buffer.length;
    this.#tail = "";
    return this;
  }

  writeTo(stream: Writable): void {
    this.#writePieces(stream);
    stream.write(this.#tail, "latin1");
    if (this.#pieces) stream.uncork();
  }

  endTo(stream: Writable): void {
    this.#writePieces(stream);
    stream.end(this.#tail, "latin1");
  }

  /** Its bytes, with no copy of the long runs. */
  toPieces(): Buffer[] {
    const tail = Buffer.from(this.#tail, "latin1");
    if (!this.#pieces) return [tail];
    return [
      ...this.#pieces.map((each) => (typeof each === "string" ? Buffer.from(each, "latin1") : each)),
      tail,
    ];
  }

  /** A copy that shares no memory, so that keeping it keeps nothing else alive. */
  toBuffer(): Buffer {
    const buffer = Buffer.allocUnsafeSlow(this.length);
    let at = 0;
    for (const piece of [...(this.#pieces ?? []), this.#tail]) {
      at += typeof piece === "string" ? buffer.write(piece, at, "latin1") : piece.copy(buffer, at);
    }
    return buffer;
  }

  #writePieces(stream: Writable): void {
    if (!this.#pieces) return;
    stream.cork();
    for (const piece of this.#pieces) stream.write(piece, "latin1");
  }
}
