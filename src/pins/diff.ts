import type { DiffLine } from "../catalog/definition-change.js";

/** Past this many pairs of lines, what lies between the common start and end is shown as replaced whole. */
const MAX_PAIRS = 250_000;

export function diffLines(before: string | undefined, after: string): DiffLine[] {
  const [old, now] = [before?.split("\n") ?? [], after ? after.split("\n") : []];
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return [
    ...marked("same", now.slice(0, head)),
    ...align(old.slice(head, old.length - tail), now.slice(head, now.length - tail)),
    ...marked("same", now.slice(now.length - tail)),
  ];
}

function marked(kind: DiffLine["kind"], lines: readonly string[]): DiffLine[] {
  return lines.map((text) => ({ kind, text }));
}

/** Keeps the longest common subsequence. */
function align(old: readonly string[], now: readonly string[]): DiffLine[] {
  const diff: DiffLine[] = [];
  let [i, j] = [0, 0];
  if (old.length > 0 && old.length * now.length <= MAX_PAIRS) {
    const width = now.length + 1;
    const lengths = new Uint16Array((old.length + 1) * width);
    const common = (a: number, b: number): number => lengths[a * width + b]!;
    for (let a = old.length - 1; a >= 0; a--) {
      for (let b = now.length - 1; b >= 0; b--) {
        lengths[a * width + b] =
          old[a] === now[b] ? common(a + 1, b + 1) + 1 : Math.max(common(a + 1, b), common(a, b + 1));
      }
    }
    while (i < old.length && j < now.length) {
      if (old[i] === now[j]) {
        diff.push({ kind: "same", text: old[i++]! });
        j++;
      } else if (common(i + 1, j) >= common(i, j + 1)) diff.push({ kind: "removed", text: old[i++]! });
      else diff.push({ kind: "added", text: now[j++]! });
    }
  }
  return [...diff, ...marked("removed", old.slice(i)), ...marked("added", now.slice(j))];
}
