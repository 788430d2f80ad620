export const NOTHING = "–";

export const count = (value: number): string => Math.round(value).toLocaleString("en");

export const plural = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(ms: number | undefined): string {
  if (ms === undefined) return NOTHING;
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${count(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function size(bytes: number): string {
  if (bytes < 1000) return `${count(bytes)} B`;
  const power = Math.min(4, Math.floor(Math.log10(bytes) / 3));
  return `${(bytes / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B`;
}

export function percent(part: number, whole: number): string {
  if (whole === 0) return NOTHING;
  const value = (100 * part) / whole;
  return value > 0 && value < 1 ? "<1%" : `${Math.floor(value)}%`;
}

export const timeOfDay = (at: number): string => new Date(at).toTimeString().slice(0, 8);

export const dateAndTime = (at: number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function span(ms: number): string {
  const seconds = Math.max(0, ms / 1000);
  if (seconds < 60) return `${count(seconds)} s`;
  if (seconds <= 2 * 3600) return `${count(seconds / 60)} min`;
  return seconds < 2 * 86_400 ? `${count(seconds / 3600)} h` : plural(Math.round(seconds / 86_400), "day");
}

/** Deeper nesting would make a text many times its size. */
const MAX_INDENT = 16;

/** Indents JSON without parsing it, so that large numbers stay as they are. */
export function indented(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
}
