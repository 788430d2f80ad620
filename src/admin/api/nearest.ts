import { suggestKey } from "../../config/reader/suggest.js";

const MAX_SUGGESTIONS = 3;
/** Two slips change at most four letters' counts. */
const MAX_STRAY_LETTERS = 4;
const MAX_COMPARED = 100;

/** The tools that a mistyped name may have meant, with or without its server's prefix. */
export function nearestNames(written: string, known: readonly string[]): string[] {
  const bare = (name: string): string => name.slice(name.indexOf("__") + 1).replace(/^_/, "");
  const whole = likeliest(written, known);
  if (whole !== undefined) return [whole];
  const own = likeliest(bare(written), known.map(bare));
  return known.filter((name) => bare(name) === own).slice(0, MAX_SUGGESTIONS);
}

/** An edit distance is too dear to work out for thousands of names, so most are ruled out by their letters. */
function likeliest(written: string, known: readonly string[]): string | undefined {
  const wanted = lettersOf(written, new Int32Array(128), 1);
  const scratch = new Int32Array(128);
  const strays = (name: string): number => {
    scratch.set(wanted);
    let sum = 0;
    for (const count of lettersOf(name, scratch, -1)) sum += Math.abs(count);
    return sum;
  };
  const close = known
    .filter((name) => Math.abs(name.length - written.length) <= MAX_STRAY_LETTERS)
    .map((name) => ({ name, count: strays(name) }))
    .filter(({ count }) => count <= MAX_STRAY_LETTERS)
    .sort((a, b) => a.count - b.count);
  return suggestKey(
    written,
    close.slice(0, MAX_COMPARED).map(({ name }) => name),
  );
}

function lettersOf(name: string, counts: Int32Array, step: number): Int32Array {
  for (const letter of name.toLowerCase())
    if (letter !== "_" && letter !== "-") counts[letter.charCodeAt(0) % 128]! += step;
  return counts;
}
