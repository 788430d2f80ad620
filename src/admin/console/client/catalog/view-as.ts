const KIND = /^(key|group|user|scope)\s*:\s*(.+)$/i;
/** A comma, or the space before the next kind. A group's name may hold spaces. */
const SEPARATOR = /,|\s+(?=(?:key|group|user|scope)\s*:)/i;

/** What is typed under "View as", as rules would write it. What is half typed is `ignored`. */
export function readCallers(typed: string, keys: readonly string[]): { who: string[]; ignored: string[] } {
  const who: string[] = [];
  const ignored: string[] = [];
  for (const text of typed.split(SEPARATOR).map((each) => each.trim())) {
    const [, written = "key", name = text] = KIND.exec(text) ?? [];
    const kind = written.toLowerCase();
    if (kind !== "key" || keys.includes(name)) who.push(`${kind}:${name}`);
    else if (text) ignored.push(text);
  }
  return { who, ignored };
}
