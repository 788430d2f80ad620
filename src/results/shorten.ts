import { Json } from "../json/json.js";

/** The least room in which any value, or a mark for what is left out, can be written. */
const LEAST_ROOM = 40;
/** Each level reads its value again, so deeper ones are only counted. */
const MAX_DEPTH = 10;
const [QUOTE, BACKSLASH, COMMA, SPACE] = [0x22, 0x5c, 0x2c, 0x20];
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [0x7b, 0x7d, 0x5b, 0x5d];

/** `at`, or the place before it if it lies inside a character. */
export function boundary(text: string, at: number): number {
  return at > 0 && text.codePointAt(at - 1)! > 0xffff ? at - 1 : at;
}

/** The most that each may have of `room`, when those that need less leave it to the others. */
export function fairShare(sizes: readonly number[], room: number): number {
  let left = room;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return share;
    left -= size;
  }
  return Infinity;
}

/** The text without spaces between its tokens, if it is a JSON object or array. */
export function compactJson(text: string): string | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const bytes = Buffer.from(text.trim());
  try {
    Json.parse(bytes, 1000);
  } catch {
    return undefined;
  }
  let length = 0;
  let isInString = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (isInString || byte > SPACE) bytes[length++] = byte;
    if (byte === BACKSLASH) bytes[length++] = bytes[++at]!;
    else if (byte === QUOTE) isInString = !isInString;
  }
  return bytes.toString("utf8", 0, length);
}

/** Keeps the start, and the end, where a log has its error. `offset` is where the text lies in what is kept. */
export function shortenText(text: string, room: number, offset: number): string {
  if (text.length <= room) return text;
  const mark = (from: number, to: number): string => `\n[… offset ${offset + from} to ${offset + to} …]\n`;
  const left = Math.max(0, room - mark(text.length, text.length).length - 1);
  const head = boundary(text, Math.ceil(left * 0.8));
  const tail = boundary(text, text.length - (left - head));
  return text.slice(0, head) + mark(head, tail) + text.slice(tail);
}

/** Compact JSON in at most `room` characters. It works on the text, so that no number is rounded. */
export function shortenJson(json: string, room: number, depth = 0): string {
  if (json.length <= room) return json;
  if (json[0] === '"') return shortenString(json, room);
  if (json[0] !== "[" && json[0] !== "{") return `"… a number of ${json.length} digits"`;
  const isArray = json[0] === "[";
  const { children, count } = childrenOf(json, depth < MAX_DEPTH ? room : 0);
  const mark = (more: number): string => (isArray ? `"… ${more} more items"` : `"…":"${more} more keys"`);
  const left = room - mark(count).length - 2;
  const shown = (isArray ? firstItems : firstMembers)(children, left, depth + 1);
  if (shown.length < count) shown.push(mark(count - shown.length));
  return json[0] + shown.join(",") + json.at(-1);
}

function shortenString(json: string, room: number): string {
  const text = JSON.parse(json) as string;
  const withFirst = (length: number): string => {
    const end = boundary(text, length);
    return JSON.stringify(`${text.slice(0, end)}… ${text.length - end} more characters`);
  };
  // Escapes take more room than their characters.
  let length = Math.min(room, text.length);
  for (let size; length > 0 && (size = withFirst(length).length) > room;)
    length = Math.min(length - 1, Math.floor((length * room) / size));
  return withFirst(length);
}

/** Whole items show best what the others are like, so only a first one that does not fit is shortened. */
function firstItems(items: readonly string[], room: number, depth: number): string[] {
  let left = room;
  const whole = items.filter((item) => (left -= item.length + 1) >= 0);
  const [first] = items;
  return whole.length > 0 || !first || room <= LEAST_ROOM ? whole : [shortenJson(first, room - 1, depth)];
}

/** As many keys as fit. Short values stay whole, and long ones share the rest. */
function firstMembers(members: readonly string[], room: number, depth: number): string[] {
  let left = room;
  const shown = members
    .map((member) => {
      const keyLength = stringEnd(member, 0) + 1;
      return { key: member.slice(0, keyLength), value: member.slice(keyLength) };
    })
    .filter(({ key, value }) => (left -= key.length + Math.min(value.length, LEAST_ROOM) + 1) >= 0);
  const share = fairShare(
    shown.map(({ value }) => value.length),
    shown.reduce((rest, { key }) => rest - key.length - 1, room),
  );
  return shown.map(({ key, value }) => key + shortenJson(value, share, depth));
}

/** The first `limit` items or members, and how many there are in all. */
function childrenOf(json: string, limit: number): { children: string[]; count: number } {
  const children: string[] = [];
  let [count, depth, start] = [0, 0, 1];
  for (let at = 1; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = stringEnd(json, at) - 1;
    else if (code === OPEN_BRACE || code === OPEN_BRACKET) depth++;
    else if (depth === 0 && (code === COMMA || at === json.length - 1)) {
      if (count++ < limit) children.push(json.slice(start, at));
      start = at + 1;
    } else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) depth--;
  }
  return { children, count };
}

function stringEnd(json: string, start: number): number {
  let at = start + 1;
  for (let code; (code = json.charCodeAt(at)) !== QUOTE;) at += code === BACKSLASH ? 2 : 1;
  return at + 1;
}
