import type { DiffLine } from "../../../../catalog/definition-change.js";
import { h, type View } from "../core/view.js";
import { hasHidden, visible } from "../components/visible.js";

const LOOKS = {
  same: { tag: "span", sign: "  " },
  added: { tag: "ins", sign: "+ " },
  removed: { tag: "del", sign: "− " },
};

/** A diff has invisible characters as JSON escapes, which are easy to read past. */
function unescaped(line: string): string {
  return line.replace(/\\(?:u([\da-f]{4})|.)/gi, (escape, code?: string) => {
    const character = code && String.fromCharCode(Number.parseInt(code, 16));
    return character && hasHidden(character) ? character : escape;
  });
}

export function hidesSomething(diff: readonly DiffLine[]): boolean {
  return diff.some(({ kind, text }) => kind !== "removed" && hasHidden(unescaped(text)));
}

/** Every line, wrapped and never cut: what is approved has to be in plain sight. */
export function diffView(diff: readonly DiffLine[]): View {
  const lines = diff.map(({ kind, text }) =>
    h(
      LOOKS[kind].tag,
      { class: "entry" },
      h("span", {}, LOOKS[kind].sign),
      h("span", {}, visible(unescaped(text))),
    ),
  );
  return h("pre", { class: "diff" }, lines);
}
