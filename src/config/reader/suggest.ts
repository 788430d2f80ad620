/** Words that people reach for, too far from the right key for spelling to find it. */
const SYNONYMS: ReadonlyMap<string, string> = new Map([
  ["accesscontrol", "access"],
  ["accessrules", "access"],
  ["acl", "access"],
  ["allowedtools", "includeTools"],
  ["allowtools", "includeTools"],
  ["apikeys", "keys"],
  ["arguments", "args"],
  ["authentication", "auth"],
  ["authorization", "auth"],
  ["blockedtools", "excludeTools"],
  ["cmd", "command"],
  ["deniedtools", "excludeTools"],
  ["denytools", "excludeTools"],
  ["disallowedtools", "excludeTools"],
  ["enabledtools", "includeTools"],
  ["environment", "env"],
  ["exclude", "excludeTools"],
  ["include", "includeTools"],
  ["readonly", "access"],
  ["pinned", "pin"],
  ["pinning", "pin"],
  ["pintools", "pin"],
  ["policies", "access"],
  ["policy", "access"],
  ["rules", "access"],
  ["ssl", "tls"],
  ["workingdirectory", "cwd"],
]);

/** The known key that `written` was most likely meant to be, if any is close. */
export function suggestKey(written: string, known: readonly string[]): string | undefined {
  const word = fold(written);
  const synonym = SYNONYMS.get(word);
  const respelt = known.find((key) => fold(key) === word);
  if (respelt !== undefined) return respelt;
  if (synonym !== undefined) return known.includes(synonym) ? synonym : undefined;

  return known
    .filter((key) => word.length <= key.length + slipsAllowed(key))
    .map((key) => ({ key, distance: editDistance(word, fold(key)) }))
    .filter(({ key, distance }) => distance <= slipsAllowed(key))
    .sort((a, b) => a.distance - b.distance)[0]?.key;
}

/** Two slips would turn a short key into too many unrelated words. */
function slipsAllowed(key: string): number {
  if (key.length <= 2) return 0;
  return key.length <= 5 ? 1 : 2;
}

function fold(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, "");
}

/** Counts insertions, deletions, replacements and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  const rows: number[][] = [];
  const cost = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (rows[i]?.[j] ?? Infinity));
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = (rows[i] = []);
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(
        cost(i - 1, j) + 1,
        cost(i, j - 1) + 1,
        cost(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1),
        swapped ? cost(i - 2, j - 2) + 1 : Infinity,
      );
    }
  }
  return cost(a.length, b.length);
}
