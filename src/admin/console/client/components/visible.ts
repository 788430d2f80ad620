import { h, type Child } from "../core/view.js";

/** Runs of what draws nothing, passes for a space, or reorders its neighbours. Tabs and line feeds are plain. */
const HIDDEN = /((?:(?![\t\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;

const codeOf = (character: string): string =>
  `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;

export const hasHidden = (text: string): boolean => HIDDEN.test(text);

/** Text from an upstream or a caller, with each character that could deceive replaced by its code. */
export function visible(text: string): Child {
  return text
    .split(HIDDEN)
    .map((part, index) =>
      index % 2 === 0
        ? part
        : h("mark", { title: "Invisible characters" }, Array.from(part, codeOf).join(" ")),
    );
}
