/** At most `length` characters. */
export function shortened(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** A copy to keep. V8 makes a substring a view, which holds on to the whole text that it was cut from. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
