import { promisify } from "node:util";
import { deflateRawSync, inflateRaw } from "node:zlib";

/** A kept text is stored in pages, so that no step on the event loop handles more than one. */
export const PAGE_CHARS: number = 64 * 1024;
const MAX_KEPT_CHARS = 256 * PAGE_CHARS;
/** Sealed, this takes two thirds of a caller's room. */
const MAX_PACKED_CHARS = 4 * 1024 * 1024;

/** Compresses as much of the text as may be kept. */
export function packPages(text: string): { pages: string[]; keptChars: number } {
  const pages: string[] = [];
  let [keptChars, packedChars] = [0, 0];
  while (keptChars < Math.min(text.length, MAX_KEPT_CHARS)) {
    const page = text.slice(keptChars, keptChars + PAGE_CHARS);
    // As JSON, half a character at the edge of a page survives.
    const packed = deflateRawSync(JSON.stringify(page), { level: 3 }).toString("base64");
    if ((packedChars += packed.length) > MAX_PACKED_CHARS) break;
    pages.push(packed);
    keptChars += page.length;
  }
  return { pages, keptChars };
}

export async function unpackPage(packed: string): Promise<string> {
  return JSON.parse((await promisify(inflateRaw)(Buffer.from(packed, "base64"))).toString()) as string;
}
