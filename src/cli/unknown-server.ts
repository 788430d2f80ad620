import { suggestKey } from "../config/reader/suggest.js";

export function unknownServer(name: string, known: readonly string[]): Error {
  const likely = suggestKey(name, known);
  const choices = known.length > 0 ? `use one of: ${known.join(", ")}` : "add one first; there is none";
  const fix = likely === undefined ? choices : `did you mean "${likely}"?`;
  return new Error(`no server is named ${JSON.stringify(name)}\n  fix: ${fix}`);
}
