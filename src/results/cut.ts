import { Json } from "../json/json.js";
import { runJsonJob, type JsonJob, type JsonJobResult } from "../json/off-thread.js";
import { packPages } from "./pages.js";
import { compactJson, fairShare, shortenJson, shortenText } from "./shorten.js";

/** Room for the note, which is given twice: some hosts show a model only `structuredContent`. */
const NOTE_ROOM = 240;
/** A block that is cut shorter than this says nothing, so later blocks are left out instead. */
const LEAST_BLOCK_ROOM = 200;
/** Room for the mark that stands for those. */
const MARK_ROOM = 50;
/** A result with more blocks is cut as one JSON text. */
const MAX_BLOCKS = 100_000;
const FEW_BLOCKS = 64;

/** A content block, with what a model reads of it. Images, audio and blobs have nothing. */
interface ReadBlock {
  readonly block: Json;
  readonly text: string | undefined;
}

/** What `cutInWorker` gives, as JSON. */
interface CutMembers {
  readonly result: Json;
  /** The characters of the whole text, and of what `pages` hold of it. */
  readonly chars: number;
  readonly keptChars: number;
  readonly pages: readonly string[];
}

export function cutInWorker({ bytes, maxChars }: JsonJob<{ maxChars: number }>): Promise<JsonJobResult> {
  return runJsonJob(bytes, (buffer) =>
    Json.fromBytes(Json.of(cut(Json.fromBytes(buffer), maxChars)).toBuffer()),
  );
}

/** Tells without decoding anything that only a result's pictures or `_meta` make it large. */
export function surelyFits(result: Json, maxChars: number): boolean {
  const blocks = result.get("content")?.items(FEW_BLOCKS) ?? [];
  const read = [...blocks.filter((block) => !isMedia(block)), result.get("structuredContent")];
  return (
    blocks.length < FEW_BLOCKS && read.reduce((sum, each) => sum + (each?.byteLength ?? 0), 0) <= maxChars
  );
}

/** `undefined` if what a model reads of the result is within `maxChars`. */
export function cut(result: Json, maxChars: number): CutMembers | undefined {
  const blocks = blocksOf(result);
  const texts = blocks.flatMap(({ text }) => text ?? []);
  const given = result.get("structuredContent")?.toString();
  const structured = given && (compactJson(given) ?? given);
  const textChars = texts.reduce((sum, text) => sum + text.length, 0);
  if (textChars + (structured?.length ?? 0) <= maxChars) return undefined;

  const room = maxChars - MARK_ROOM - NOTE_ROOM * (structured ? 2 : 1);
  const half = fairShare([textChars, structured?.length ?? 0], room);
  const shortened = structured && shortenJson(structured, half);
  const whole = [...texts, ...(structured && !repeats(structured, texts) ? [structured] : [])].join("\n");
  return {
    result: result.with({
      content: shortenBlocks(blocks, room - (shortened?.length ?? 0)),
      structuredContent: shortened && Json.fromBytes(Buffer.from(shortened)),
    }),
    chars: whole.length,
    ...packPages(whole),
  };
}

function blocksOf(result: Json): ReadBlock[] {
  const content = result.get("content");
  const blocks = content?.items(MAX_BLOCKS + 1) ?? [];
  if (blocks.length <= MAX_BLOCKS) return blocks.map((block) => ({ block, text: textOf(block) }));
  return [{ block: Json.of({ type: "text", text: "" }), text: content!.toString() }];
}

function isMedia(block: Json): boolean {
  const type = block.get("type")?.string;
  return type === "image" || type === "audio" || (type === "resource" && !block.get("resource")?.get("text"));
}

function textOf(block: Json): string | undefined {
  if (isMedia(block)) return undefined;
  const type = block.get("type")?.string;
  const holder = type === "resource" ? block.get("resource") : type === "text" ? block : undefined;
  return holder?.get("text")?.string ?? block.toString();
}

/** Servers give their data twice: as text and structured, or with the text as the one member. */
function repeats(structured: string, texts: readonly string[]): boolean {
  if (texts.length !== 1) return false;
  const text = texts[0]!;
  const key = /^\{"\w+":/.exec(structured)?.[0];
  const forms = [JSON.stringify(text), compactJson(text) ?? text];
  return forms.some((form) => structured === form || structured === `${key}${form}}`);
}

function shortenBlocks(blocks: readonly ReadBlock[], room: number): Json[] {
  let left = room;
  const shown = blocks.filter(
    ({ text }) => text === undefined || (left -= Math.min(text.length, LEAST_BLOCK_ROOM)) >= 0,
  );
  const share = fairShare(
    shown.map(({ text }) => text?.length ?? 0),
    room,
  );
  let offset = 0;
  const shortened = shown.map(({ block, text }) => {
    if (text === undefined) return block;
    const start = offset;
    offset += text.length + 1;
    if (text.length <= share) return block;
    const json = compactJson(text);
    const short = json ? shortenJson(json, share) : shortenText(text, share, start);
    const type = block.get("type")?.string;
    if (type === "resource") return block.update("resource", (resource) => resource.with({ text: short }));
    return type === "text" ? block.with({ text: short }) : Json.of({ type: "text", text: short });
  });
  const more = blocks.length - shown.length;
  const mark = { type: "text", text: `[… ${more} more blocks, from offset ${offset} …]` };
  return more > 0 ? [...shortened, Json.of(mark)] : shortened;
}
