import type { Json } from "../../json/json.js";

/** What draws nothing, passes for a space, or reorders its neighbours. */
const HIDDEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const STRING_OR_SPACE = /"[^"\\]*(?:\\.[^"\\]*)*"|\s+/g;

/** Writes each character that could deceive a reader as its JSON escape, such as `\u202e`. */
export function shownText(text: string): string {
  return text.replace(HIDDEN, (found) =>
    found
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}

/**
 * The same JSON value, spelled for a reader: `"\u0064rop"` is `"drop"`, and only what is hidden is escaped.
 * Numbers and doubled keys stay as they were written.
 */
export function shownJson(json: Json): string {
  return json
    .toString()
    .replace(STRING_OR_SPACE, (token) =>
      token.startsWith('"') ? shownText(JSON.stringify(JSON.parse(token))) : "",
    );
}
