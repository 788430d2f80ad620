const JSON_PUNCTUATION = /\s*([{}[\]:,])\s*/;
const MAX_INDENT = 100;
const ESCAPE_CHARS = 6;

/**
 * Matches a literal text in any case, and however JSON may space or escape it. A cut shows JSON without its
 * spaces, and many servers write "ü" or "<" as an escape, so a model cannot know how the kept text has it.
 */
export function findPattern(sought: string): { pattern: RegExp; longestMatch: number } {
  const parts = sought.split(JSON_PUNCTUATION).filter(Boolean);
  const source = parts.map((part) => Array.from(part, spellingsOf).join("")).join(`\\s{0,${MAX_INDENT}}`);
  return {
    pattern: new RegExp(source, "i"),
    longestMatch: sought.length * ESCAPE_CHARS + parts.length * MAX_INDENT,
  };
}

/** No spelling is the start of another, so matching never backtracks far. A backslash's two would be. */
function spellingsOf(character: string): string {
  if (/[\w \\]/.test(character)) return literal(character);
  const cases = [character, character.toLowerCase(), character.toUpperCase()];
  const escapes = cases.filter(({ length }) => length === character.length).map(unicodeEscape);
  const spellings = new Set([character, JSON.stringify(character).slice(1, -1), ...escapes]);
  return `(?:${Array.from(spellings, literal).join("|")})`;
}

function unicodeEscape(text: string): string {
  return text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
