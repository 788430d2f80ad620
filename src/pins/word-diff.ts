import { diffArrays } from "diff";
import type { DiffLine } from "../catalog/definition-change.js";

/** A JSON escape is never split. */
const WORD = /(?:\\u[\da-f]{4})+|\\.|[\p{L}\p{N}]+|[^]/giu;
/** Past any of these, lines are left marked as a whole. */
const MAX_LINE_LENGTH = 20_000;
const MAX_CHANGED_WORDS = 100;
const MAX_PAIRS = 20;

/** Marks the words that differ, where removed lines are followed by the lines that replace them. */
export function withWords(diff: readonly DiffLine[]): DiffLine[] {
  const lines = [...diff];
  let removed: number[] = [];
  let pairs = 0;
  for (const [index, line] of diff.entries()) {
    if (line.kind === "same") removed = [];
    if (line.kind === "removed") removed.push(index);
    if (line.kind !== "added" || removed.length === 0) continue;
    if (++pairs > MAX_PAIRS) break;
    const old = removed.shift()!;
    [lines[old], lines[index]] = compared(diff[old]!, line);
  }
  return lines;
}

function compared(old: DiffLine, now: DiffLine): [DiffLine, DiffLine] {
  if (Math.max(old.text.length, now.text.length) > MAX_LINE_LENGTH) return [old, now];
  const wordsOf = ({ text }: DiffLine): string[] => text.match(WORD) ?? [];
  const parts = diffArrays(wordsOf(old), wordsOf(now), { maxEditLength: MAX_CHANGED_WORDS });
  if (!parts) return [old, now];
  const marked = (line: DiffLine, own: "added" | "removed"): DiffLine => {
    const words: [number, number][] = [];
    let at = 0;
    for (const part of parts) {
      if (!part[own] && (part.added || part.removed)) continue;
      const end = at + part.value.join("").length;
      if (part[own]) words.push([at, end]);
      at = end;
    }
    return { ...line, words };
  };
  return [marked(old, "removed"), marked(now, "added")];
}
