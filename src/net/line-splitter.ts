import { gather, lengthOf, slice, type Pieces } from "../json/pieces.js";

const LF = 0x0a;
const CR = 0x0d;
/** How much of each end of an overlong line is kept, for telling whose it was. */
const EDGE_BYTES = 256;
const LINES_PER_TURN = 512;

export interface LineHandlers {
  line(line: Pieces): void;
  /** Gives only the two ends of the line. */
  overlong(ends: Pieces): void;
}

/** Splits bytes into lines in linear time, holding at most `maxBytes` of an unfinished one. */
export class LineSplitter {
  #pieces: Buffer[] = [];
  #added = 0;
  #length = 0;
  #overlongHead: Buffer | undefined;
  #afterCr = false;

  /** With `crEndsLine`, as in an event stream, a line also ends at CR or CRLF. */
  constructor(
    private readonly maxBytes: number,
    private readonly handlers: LineHandlers,
    private readonly crEndsLine = false,
  ) {}

  push(chunk: Buffer): void {
    this.take(chunk, Infinity);
  }

  /** As `push`, but stops after a fair share of lines, and gives back the rest of the chunk. */
  take(chunk: Buffer, maxLines = LINES_PER_TURN): Buffer | undefined {
    let start = this.#afterCr && chunk[0] === LF ? 1 : 0;
    let lf = chunk.indexOf(LF, start);
    let cr = this.crEndsLine ? chunk.indexOf(CR, start) : -1;
    for (let lines = 0; lf >= 0 || cr >= 0; lines++) {
      if (lines === maxLines) {
        this.#afterCr = false;
        return chunk.subarray(start);
      }
      const end = cr >= 0 && (lf < 0 || cr < lf) ? cr : lf;
      if (start < end) this.#hold(chunk.subarray(start, end));
      this.#finishLine();
      start = end === cr && lf === end + 1 ? end + 2 : end + 1;
      if (lf >= 0 && lf < start) lf = start < chunk.length ? chunk.indexOf(LF, start) : -1;
      if (cr >= 0 && cr < start) cr = chunk.indexOf(CR, start);
    }
    if (chunk.length > 0) this.#afterCr = this.crEndsLine && chunk[chunk.length - 1] === CR;
    if (start < chunk.length) this.#hold(chunk.subarray(start));
    return undefined;
  }

  /** Delivers a last line that has no line break. */
  end(): void {
    if (this.#length > 0) this.#finishLine();
  }

  /** Whether the unfinished line has already passed the limit. */
  get isOverlong(): boolean {
    return this.#overlongHead !== undefined;
  }

  /** The bytes that are kept of the unfinished line. */
  get held(): number {
    return this.isOverlong ? 0 : this.#length;
  }

  /** Treats the unfinished line as overlong. */
  skip(): void {
    if (this.#length === 0) return;
    this.#overlongHead ??= Buffer.concat(slice(this.#pieces, 0, EDGE_BYTES));
    this.#pieces = [Buffer.concat(slice(this.#pieces, lengthOf(this.#pieces) - EDGE_BYTES))];
  }

  #hold(piece: Buffer): void {
    gather(this.#pieces, piece, ++this.#added);
    this.#length += piece.length;
    if (this.#length > this.maxBytes || this.isOverlong) this.skip();
  }

  #finishLine(): void {
    const line = this.#pieces;
    const head = this.#overlongHead;
    this.#pieces = [];
    this.#added = 0;
    this.#length = 0;
    this.#overlongHead = undefined;
    if (head) this.handlers.overlong([head, ...line]);
    else this.handlers.line(line);
  }
}
