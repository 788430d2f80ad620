import { Json } from "../json/json.js";
import { joined, lengthOf, slice, type Pieces } from "../json/pieces.js";

const EDGE_BYTES = 256;
const ID = String.raw`"id"\s*:\s*(0|-?[1-9]\d*|"[ !#-[\]-~]*")`;
const SHORT_MEMBER = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"`;
const ID_FIRST = new RegExp(String.raw`^\s*\{\s*(?:${SHORT_MEMBER}\s*,\s*)*${ID}\s*,`);
const ID_LAST = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${SHORT_MEMBER}\s*)*\}\s*$`);
const RESPONSE = new RegExp(String.raw`^\s*\{\s*(?:(?:${SHORT_MEMBER}|${ID})\s*,\s*)*"(?:result|error)"`);

/** What the two ends of a message that cannot be read say about it. The id is at one or the other. */
export function peekMessage(message: Pieces): { readonly id: Json | undefined; readonly isRequest: boolean } {
  const start = joined(slice(message, 0, EDGE_BYTES)).toString("latin1");
  const end = joined(slice(message, lengthOf(message) - EDGE_BYTES)).toString("latin1");
  const id = (ID_FIRST.exec(start) ?? ID_LAST.exec(end))?.[1];
  return {
    id: id === undefined ? undefined : Json.parse(Buffer.from(id), 0),
    isRequest: !RESPONSE.test(start),
  };
}
