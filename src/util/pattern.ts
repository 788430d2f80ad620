/** `<server>/<the upstream's own name or URI>`, where `*` matches any run of characters; or `*` alone. */
export type Pattern = string;

/** Text in which `*` matches any run of characters. Matching never backtracks. */
export class Glob {
  readonly text: string;
  readonly #start: string;
  readonly #middle: readonly string[];
  /** Absent if there is no `*`. */
  readonly #end: string | undefined;

  constructor(text: string) {
    const [start = "", ...rest] = text.split("*");
    this.text = text;
    this.#start = start;
    this.#end = rest.pop();
    this.#middle = rest;
  }

  /** Given another glob's text, says whether this one matches all that it does. */
  matches(text: string): boolean {
    if (this.#end === undefined) return text === this.#start;
    if (!text.startsWith(this.#start) || !text.endsWith(this.#end)) return false;
    let at = this.#start.length;
    for (const piece of this.#middle) {
      // The earliest place leaves the most room for the rest, so no other need be tried.
      const found = text.indexOf(piece, at);
      if (found < 0) return false;
      at = found + piece.length;
    }
    return at <= text.length - this.#end.length;
  }

  /** Whether some text matches both. */
  overlaps(other: Glob): boolean {
    if (this.#end === undefined) return other.matches(this.text);
    if (other.#end === undefined) return this.matches(other.text);
    return (
      (this.#start.startsWith(other.#start) || other.#start.startsWith(this.#start)) &&
      (this.#end.endsWith(other.#end) || other.#end.endsWith(this.#end))
    );
  }
}

/** A `*` in the server's part stops at the slash. */
export function splitPattern(pattern: Pattern): { server: string; name: string } {
  if (pattern === "*") return { server: "*", name: "*" };
  const slash = pattern.indexOf("/");
  return slash < 0
    ? { server: pattern, name: "" }
    : { server: pattern.slice(0, slash), name: pattern.slice(slash + 1) };
}

/** Whether `wide` matches everything that `narrow` does. */
export function covers(wide: Pattern, narrow: Pattern): boolean {
  const [outer, inner] = [splitPattern(wide), splitPattern(narrow)];
  return new Glob(outer.server).matches(inner.server) && new Glob(outer.name).matches(inner.name);
}
