import { Glob } from "../util/pattern.js";
import { comparable, isPlain, readingsOf } from "./uri-readings.js";

const EXPRESSION = /\{[^{}]*\}/g;

/** A URI or a template, as patterns see it. In its texts, `*` stands for a template's variable. */
export interface UriSubject {
  readonly written: string;
  /** Undefined if there are too many to tell. */
  readonly readings: readonly string[] | undefined;
  /** Set for a template: it matches every expansion. */
  readonly expansions: Glob | undefined;
}

/** What is judged: the name of a tool or prompt, or an address. */
export type Subject = string | UriSubject;

export function uriSubject(uri: string): UriSubject {
  if (isPlain(uri)) return { written: uri, readings: [uri], expansions: undefined };
  const literal = (text: string): string => escapeStars(comparable(text));
  const readings = readingsOf(uri)?.map(literal);
  return { written: readings?.[0] ?? uri, readings, expansions: undefined };
}

export function templateSubject(template: string): UriSubject {
  const escaped = escapeStars(template);
  const written = comparable(escaped.replace(EXPRESSION, "*"));
  if (!written.includes("*")) return uriSubject(template);
  // A query or fragment keeps its mark, so that there is a reading without it.
  const marked = escaped.replace(EXPRESSION, ([, operator]) =>
    operator === "?" || operator === "#" ? `${operator}*` : "*",
  );
  return { written, readings: readingsOf(marked)?.map(comparable), expansions: new Glob(written) };
}

function escapeStars(text: string): string {
  return text.replaceAll("*", "%2A");
}
