import { Json } from "../json/json.js";
import { findPattern } from "./find-pattern.js";
import { PAGE_CHARS } from "./pages.js";
import { boundary } from "./shorten.js";

export const READ_RESULT = "read_result";

export const READ_RESULT_TOOL: Json = Json.of({
  name: READ_RESULT,
  title: "Read a cut result",
  description: "Reads more of a result that was cut. Prefer find to reading it all.",
  inputSchema: {
    type: "object",
    properties: {
      id: { type: "string" },
      offset: { type: "integer", minimum: 0, description: "The character to start at." },
      find: { type: "string", description: "Gives only the passages with this literal text, in any case." },
    },
    required: ["id"],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
});

export const MAX_FIND_CHARS = 200;
const CONTEXT_CHARS = 200;
const MAX_PASSAGES = 20;
const NOTE_ROOM = 120;

/** A text that is read in parts. `slice` gives `undefined` once it is gone. */
export interface PagedText {
  readonly chars: number;
  slice(start: number, end: number): Promise<string | undefined>;
}

/** The text from `offset`, and a note on how to go on. */
export async function readFrom(
  kept: PagedText,
  offset: number,
  maxChars: number,
): Promise<string[] | undefined> {
  const part = await wholeCharacters(kept, offset, offset + maxChars - NOTE_ROOM);
  if (!part) return undefined;
  const end = part.start + part.text.length;
  const next = end < kept.chars ? `Go on with offset ${end}.` : "That is the end.";
  return [part.text, `Characters ${part.start} to ${end} of ${kept.chars}. ${next}`];
}

/** The passages around `sought` from `offset` on, and a note on how to go on. */
export async function findIn(
  kept: PagedText,
  sought: string,
  offset: number,
  maxChars: number,
): Promise<string[] | undefined> {
  const { pattern, longestMatch } = findPattern(sought);
  const passages: string[] = [];
  let room = maxChars - NOTE_ROOM;
  for (let at = offset; at < kept.chars;) {
    const text = await kept.slice(at, at + PAGE_CHARS + longestMatch);
    if (text === undefined) return undefined;
    const match = pattern.exec(text);
    if (!match) {
      at += PAGE_CHARS;
      continue;
    }
    const { length } = match[0];
    const start = at + match.index;
    // Escapes can make a match longer than a passage may be.
    const end = start + Math.min(length, MAX_FIND_CHARS);
    const part = await wholeCharacters(kept, Math.max(0, start - CONTEXT_CHARS), end + CONTEXT_CHARS);
    if (!part) return undefined;
    const passage = `[offset ${part.start}] ${part.text}`;
    if ((room -= passage.length + 1) < 0 || passages.length === MAX_PASSAGES)
      return [passages.join("\n"), `There are more matches. Go on with offset ${start}.`];
    passages.push(passage);
    // Past every match that the passage shows whole.
    at = Math.max(end, part.start + part.text.length - length + 1);
  }
  return passages.length > 0 ? [passages.join("\n"), "There are no more matches."] : ["Nothing matches."];
}

async function wholeCharacters(
  kept: PagedText,
  start: number,
  end: number,
): Promise<{ start: number; text: string } | undefined> {
  const before = Math.max(0, start - 1);
  const text = await kept.slice(before, end + 1);
  if (text === undefined) return undefined;
  const from = boundary(text, start - before);
  return { start: before + from, text: text.slice(from, boundary(text, end - before)) };
}
