import { createRequire } from "node:module";
import type * as Re2 from "re2js";

const require = createRequire(import.meta.url);
/** Patterns come only from configs, so a gateway meets few. */
const MAX_COMPILED = 1_000;
const compiled = new Map<string, Re2.RE2JS>();

/** An operator's regular expression. RE2 never backtracks, and is loaded only if a config has one. */
export function compileRegex(pattern: string): Re2.RE2JS {
  let regex = compiled.get(pattern);
  if (regex) return regex;
  regex = (require("re2js") as typeof Re2).RE2JS.compile(pattern);
  if (compiled.size === MAX_COMPILED) compiled.clear();
  compiled.set(pattern, regex);
  return regex;
}

export function whyNotPattern(pattern: string): string | undefined {
  try {
    compileRegex(pattern);
    return undefined;
  } catch (error) {
    return `this is not a regular expression (${(error as Error).message.replace("error parsing regexp: ", "")})`;
  }
}
