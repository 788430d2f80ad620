/**
 * What an unset variable or a missing file is taken to hold where a config is checked without its secrets. It
 * passes for a key, and by the text `before` it for a whole URL, a port or another part of one.
 */
export function standInFor(name: string, before: string): string {
  if (/:\/\/[^/]*[^/]:$/.test(before)) return "1";
  return `${before === "" ? "https://" : ""}unset--${name.replace(/\W/g, "_")}.invalid`;
}

export function standInsIn(text: string): string[] {
  return [...new Set(Array.from(text.matchAll(/unset--(\w+)\.invalid/g), ([, name]) => name!))];
}
