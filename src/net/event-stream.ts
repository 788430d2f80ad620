import { LineSplitter } from "./line-splitter.js";
import { gather, joined, lengthOf, slice, type Pieces } from "../json/pieces.js";

const NEWLINE = Buffer.from("\n");
const LONGEST_FIELD = "retry".length;
/** Enough of a line to hold a byte order mark and a field's name. */
const HEAD_BYTES = 16;
/** How much of each end of an overlong event is kept, for telling whose it was. */
const EDGE_BYTES = 256;

export interface EventHandlers {
  event(type: string, data: Pieces): void;
  /** The event being read has passed the size limit. It may be said more than once. */
  overlong?(): void;
  /** An overlong event has ended. Gives only the two ends of its data. */
  skipped?(ends: Pieces): void;
}

/** Reads server-sent events as bytes: decoding a large event to text would cost more than relaying it. */
export class EventStreamReader {
  lastEventId: string | undefined;
  retryMs: number | undefined;
  readonly #lines: LineSplitter;
  #data: Buffer[] = [];
  #added = 0;
  #dataLength = 0;
  #type = "";
  #id: string | undefined;
  #atStart = true;
  #isCut = false;

  constructor(
    private readonly maxBytes: number,
    private readonly handlers: EventHandlers,
  ) {
    const lineHandlers = {
      line: (line: Pieces) => this.#read(line),
      overlong: (ends: Pieces) => {
        this.#read(ends, true);
        handlers.overlong?.();
      },
    };
    this.#lines = new LineSplitter(maxBytes + "data: ".length, lineHandlers, true);
  }

  push(chunk: Buffer): void {
    this.take(chunk, Infinity);
  }

  /** See `LineSplitter.take`. */
  take(chunk: Buffer, maxLines?: number): Buffer | undefined {
    const rest = this.#lines.take(chunk, maxLines);
    if (this.#lines.isOverlong) this.handlers.overlong?.();
    return rest;
  }

  /** The bytes that are kept of the unfinished event. */
  get held(): number {
    return this.#lines.held + this.#type.length + (this.#isCut ? 0 : this.#dataLength);
  }

  /** Treats the unfinished event as overlong. */
  skip(): void {
    this.#lines.skip();
    this.#type = "";
    this.#cut();
  }

  #read(line: Pieces, isCut = false): void {
    const isFirst = this.#atStart;
    this.#atStart = false;
    if (line.length === 0) return this.#dispatch();
    const head = line[0]!.length >= HEAD_BYTES ? line[0]! : joined(slice(line, 0, HEAD_BYTES));
    if (isFirst && head[0] === 0xef && head[1] === 0xbb && head[2] === 0xbf)
      return this.#read(slice(line, 3), isCut);
    let colon = 0;
    while (colon < head.length && colon <= LONGEST_FIELD && head[colon] !== 0x3a) colon++;
    const value = slice(line, head[colon + 1] === 0x20 ? colon + 2 : colon + 1);
    const field = head.toString("latin1", 0, colon);
    if (field === "data") return this.#addData(value, isCut);
    if (isCut) return;
    switch (field) {
      case "event":
        this.#type = joined(value).toString();
        return;
      case "id": {
        // Kept byte for byte, since it goes back in a header.
        const id = joined(value).toString("latin1");
        if (!id.includes("\0")) this.#id = id;
        return;
      }
      case "retry": {
        const text = joined(value).toString("latin1");
        if (/^\d+$/.test(text)) this.retryMs = Number(text);
      }
    }
  }

  #addData(data: Pieces, isCut: boolean): void {
    const length = lengthOf(data);
    this.#isCut ||= isCut || this.#dataLength + length > this.maxBytes;
    if (this.#dataLength > 0) gather(this.#data, NEWLINE, ++this.#added);
    this.#dataLength += length + 1;
    for (const piece of data) gather(this.#data, piece, ++this.#added);
    if (this.#isCut) this.#cut();
  }

  #cut(): void {
    const data = this.#data;
    const tail = slice(data, Math.max(EDGE_BYTES, lengthOf(data) - EDGE_BYTES));
    this.#isCut = true;
    this.#data = [Buffer.concat([...slice(data, 0, EDGE_BYTES), ...tail])];
    this.handlers.overlong?.();
  }

  #dispatch(): void {
    const data = this.#data;
    const hasData = this.#dataLength > 0;
    const type = this.#type || "message";
    const isCut = this.#isCut;
    this.#isCut = false;
    this.#data = [];
    this.#added = 0;
    this.#dataLength = 0;
    this.#type = "";
    if (this.#id !== undefined) this.lastEventId = this.#id || undefined;
    if (isCut) this.handlers.skipped?.(data);
    else if (hasData) this.handlers.event(type, data);
  }
}
