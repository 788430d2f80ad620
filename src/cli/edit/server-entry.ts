/** One entry of `mcpServers`, as it is written. */
export interface ServerEntry {
  command?: string;
  args?: string[];
  env?: Record<string, string | null>;
  cwd?: string;
  url?: string;
  openapi?: string;
  headers?: Record<string, string>;
  [key: string]: unknown;
}

/** An entry that is about to be added. */
export interface GivenEntry {
  readonly entry: ServerEntry;
  /** Values in it that are known to be secret, however they look. */
  readonly secrets?: readonly string[];
  readonly notes?: readonly string[];
}

/** A copy of JSON data with each string changed. `key` is that of the nearest property. */
export function mapTexts<T>(value: T, change: (text: string, key: string) => string, key = ""): T {
  if (typeof value === "string") return change(value, key) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => mapTexts(item, change, key)) as T;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, mapTexts(item, change, name)]),
  ) as T;
}
