const MAX_TEXT_LENGTH = 2_000;
/** The longest secret that a cut could split. */
const MARGIN = 8 * 1024;
const MAX_DEPTH = 6;
/** Values in one line, at any depth. */
const MAX_VALUES = 200;
const OMITTED = "…";
/** What can move a cursor or reorder text. Line feeds and tabs are left to the line's format. */
const CONTROL_CHARACTERS = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

type Redact = (text: string) => string;

/** Makes text safe to log. It is redacted before it is cut, as half a secret would not be recognised. */
export function scrubText(text: string, redact: Redact): string {
  const redacted = redact(text);
  const excess = redacted.length - MAX_TEXT_LENGTH;
  const cut = excess > 0 ? `${redacted.slice(0, MAX_TEXT_LENGTH)}… (${excess} more characters)` : redacted;
  return escapeControls(cut);
}

/** Redacts before it cuts, as half a secret would not be recognised, but never reads all of a huge text. */
export function redactedStart(text: string, limit: number, redact: Redact): string {
  const isHuge = text.length > limit + MARGIN;
  const redacted = redact(text.slice(0, limit + MARGIN));
  if (!isHuge && redacted.length <= limit) return redacted;
  const kept = Math.min(limit, isHuge ? Math.max(0, redacted.length - MARGIN) : limit);
  return `${redacted.slice(0, kept)}… (${text.length} characters in all)`;
}

/** The escapes are JSON's, so JSON text keeps its meaning. */
export function escapeControls(text: string): string {
  return text.replace(
    CONTROL_CHARACTERS,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Copies `fields` as plain data of bounded size, with every key and string scrubbed. */
export function scrubFields(fields: object, redact: Redact, withStacks: boolean): Record<string, unknown> {
  let budget = MAX_VALUES;

  function scrub(value: unknown, depth: number): unknown {
    budget--;
    if (typeof value === "string" || typeof value === "bigint") return scrubText(String(value), redact);
    if (typeof value === "function" || typeof value === "symbol") return `[${typeof value}]`;
    if (typeof value !== "object" || value === null || value instanceof Date) return value;
    if (value instanceof URL) return scrubText(value.href, redact);
    if (ArrayBuffer.isView(value)) return `[${value.byteLength} bytes]`;
    if (depth === MAX_DEPTH) return OMITTED;
    if (value instanceof Error) return scrubEntries(describeError(value, withStacks), depth);
    if (value instanceof Map || value instanceof Set) return scrubItems(value, depth);
    return Array.isArray(value) ? scrubItems(value, depth) : scrubEntries(value, depth);
  }

  function scrubItems(items: Iterable<unknown>, depth: number): unknown[] {
    const copy: unknown[] = [];
    for (const item of items) {
      if (budget <= 0) return [...copy, OMITTED];
      copy.push(scrub(item, depth + 1));
    }
    return copy;
  }

  function scrubEntries(object: object, depth: number): Record<string, unknown> {
    const copy: [string, unknown][] = [];
    for (const [key, value] of Object.entries(object)) {
      if (budget <= 0) return Object.fromEntries([...copy, [OMITTED, OMITTED]]);
      if (value !== undefined) copy.push([scrubText(key, redact), scrub(value, depth + 1)]);
    }
    return Object.fromEntries(copy);
  }

  return scrubEntries(fields, 0);
}

/** An error's own properties are not enumerable, so as JSON it would be `{}`. */
function describeError(error: NodeJS.ErrnoException, withStack: boolean): object {
  return {
    name: error.name,
    message: error.message,
    code: error.code,
    cause: error.cause,
    errors: error instanceof AggregateError ? error.errors : undefined,
    stack: withStack ? error.stack : undefined,
  };
}
