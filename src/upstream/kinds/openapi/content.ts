import { isUtf8 } from "node:buffer";
import { Json } from "../../../json/json.js";
import { essenceOf, isTextType } from "./media-types.js";

/** Model APIs refuse a whole conversation that holds an image of another type. */
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export interface ReplyBody {
  readonly bytes: Uint8Array;
  readonly contentType: string;
  /** Names it, if it is neither text, an image nor a sound. */
  readonly uri: string;
}

/** A reply's body as MCP content. JSON stays the text that it came as, so no number is rounded. */
export function contentOf({ bytes, contentType, uri }: ReplyBody): Json {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const mimeType = essenceOf(contentType) || "application/octet-stream";
  if (IMAGE_TYPES.includes(mimeType) || mimeType.startsWith("audio/"))
    return Json.of({ type: mimeType.split("/", 1)[0], data: buffer.toString("base64"), mimeType });
  const text = asText(buffer, contentType);
  if (text !== undefined) return Json.of({ type: "text", text });
  return Json.of({ type: "resource", resource: { uri, mimeType, blob: buffer.toString("base64") } });
}

/** @public The worker thread imports it by name. */
export function contentBytesOf(body: ReplyBody): Uint8Array {
  return contentOf(body).toBuffer();
}

/** Servers often send a text file as application/octet-stream, or with no type. */
function asText(bytes: Buffer, contentType: string): string | undefined {
  const essence = essenceOf(contentType);
  if (!isTextType(essence)) {
    const mayBeText = essence !== "application/pdf" && isUtf8(bytes) && !bytes.includes(0);
    return mayBeText ? bytes.toString() : undefined;
  }
  const charset = /;\s*charset="?([\w-]+)/i.exec(contentType)?.[1];
  if (!charset || charset.toLowerCase() === "utf-8") return bytes.toString();
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return bytes.toString();
  }
}
