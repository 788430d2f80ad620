import type { DiffLine } from "../../../../catalog/definition-change.js";
import { h, type Child, type View } from "../core/view.js";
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

/** A text's own line breaks stay as escapes, and break the line too. */
function shown(text: string): Child {
  return visible(unescaped(text).replace(/\\./g, (escape) => (escape === "\\n" ? "\\n\n" : escape)));
}

function lineView({ text, words = [] }: DiffLine): Child {
  const ends = [0, ...words.flat(), text.length];
  return ends.slice(1).map((end, index) => {
    const part = shown(text.slice(ends[index], end));
    return index % 2 === 0 ? part : h("strong", {}, part);
  });
}

/** Every line, wrapped and never cut: what is approved has to be in plain sight. */
export function diffView(diff: readonly DiffLine[]): View {
  const lines = diff.map((line) =>
    h(
      LOOKS[line.kind].tag,
      { class: line.words ? "entry reworded" : "entry" },
      h("span", {}, LOOKS[line.kind].sign),
      h("span", {}, lineView(line)),
    ),
  );
  return h("pre", { class: "diff" }, lines);
}
