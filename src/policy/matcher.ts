import { Glob, splitPattern, type Pattern } from "../util/pattern.js";
import type { UriSubject, Subject } from "./subject.js";
import { comparable, readingsOf, spellingsOf } from "./uri-readings.js";

/** One pattern, ready to be matched. In doubt about a URI, it catches and does not admit. */
export class Matcher {
  readonly server: Glob;
  readonly name: Glob;
  readonly uri: Glob;
  readonly isEverything: boolean;
  readonly #spellings: readonly Glob[];
  readonly #readings: readonly Glob[];

  constructor(pattern: Pattern) {
    const { server, name } = splitPattern(pattern);
    this.server = new Glob(server);
    this.name = new Glob(name);
    this.uri = new Glob(comparable(name));
    this.isEverything = /^\*+$/.test(name);
    // File systems and routers ignore a final slash.
    const spellings = (spellingsOf(name) ?? [name]).flatMap((text) =>
      name.endsWith("*") ? [text, folderOf(text)] : [text, `${text}/`, text.replace(/(?<=[^/*])\/$/, "")],
    );
    this.#spellings = globsOf(spellings, name);
    this.#readings = globsOf(readingsOf(name) ?? [name], name);
  }

  /** For what restricts: any reading matches. A template is caught if all of its expansions are. */
  catches(subject: Subject): boolean {
    if (typeof subject === "string") return this.name.matches(subject);
    if (subject.readings === undefined) return true;
    for (const reading of subject.readings) if (matchesAny(this.#spellings, reading)) return true;
    return false;
  }

  /** For what permits: every reading matches. A template is admitted if some expansion could be. */
  admits(subject: Subject): boolean {
    if (typeof subject === "string") return this.name.matches(subject);
    if (this.isEverything) return true;
    return subject.expansions ? this.uri.overlaps(subject.expansions) : this.#admitsUri(subject);
  }

  /** The pattern is read in the same ways, so that one with a query or a capital admits its own URI. */
  #admitsUri({ written, readings }: UriSubject): boolean {
    if (readings === undefined || !this.uri.matches(written)) return false;
    return readings.every((reading) => matchesAny(this.#readings, reading));
  }
}

/** `dir` for `dir/*`, as reading it lists what is denied. A part that is all stars names no folder. */
function folderOf(pattern: string): string {
  return pattern.replace(/(?<=[^/*:]\**)\/\*+$/, "");
}

function matchesAny(globs: readonly Glob[], text: string): boolean {
  for (const glob of globs) if (glob.matches(text)) return true;
  return false;
}

/** A star that came of decoding is not a wildcard. */
function globsOf(texts: readonly string[], original: string): Glob[] {
  const stars = (text: string): number => text.split("*").length;
  const kept = texts.filter((text) => stars(text) <= stars(original));
  return Array.from(new Set(kept.map(comparable)), (text) => new Glob(text));
}
