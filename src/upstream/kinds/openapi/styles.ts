import type { Json } from "../../../json/json.js";
import type { Style } from "./operation.js";

/** Its message tells the model what to change in its arguments. */
export class ArgumentError extends Error {}

export type Pair = readonly [name: string, value: string];

const MAX_VALUES = 10_000;

/** A number keeps its digits, however many. What has no plain form is JSON. */
export function textOf(value: Json): string {
  return value.string ?? (value.isNull ? "" : value.toString());
}

function percentEncoded(text: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw new ArgumentError("an argument holds half of a Unicode character");
  }
}

export function itemsOf(list: Json): Json[] {
  return bounded(list.items(MAX_VALUES + 1));
}

/** Those that are not null. */
export function membersOf(object: Json): [string, Json][] {
  return [...new Map(bounded(object.allEntries(MAX_VALUES + 1)))].filter(([, value]) => !value.isNull);
}

/** Adds what a value becomes in a query, a form or a cookie. Values are encoded, and names are not. */
export function addPairs(
  pairs: Pair[],
  name: string,
  value: Json,
  style: Style,
  encode = percentEncoded,
): void {
  const add = (key: string, text: string): void => {
    pairs.push([key, text]);
    bounded(pairs);
  };
  const addDeep = (key: string, inner: Json): void => {
    if (key.length > 1000) throw new ArgumentError(`the names within "${name}" are too long`);
    if (inner.isObject) for (const [member, each] of membersOf(inner)) addDeep(`${key}[${member}]`, each);
    else if (inner.isArray)
      for (const [index, each] of itemsOf(inner).entries()) addDeep(`${key}[${index}]`, each);
    else add(key, encode(textOf(inner)));
  };
  if (style.style === "deepObject") return addDeep(name, value);
  if (style.style === "json") return add(name, encode(value.toString()));
  if (!value.isArray && !value.isObject) return add(name, encode(textOf(value)));
  if (!style.explode) return add(name, flattened(value, encode).join(separatorOf(style, encode)));
  for (const [key, member] of value.isObject ? membersOf(value) : [[name, value] as const])
    for (const item of member.isArray ? itemsOf(member) : [member]) add(key, encode(textOf(item)));
}

/** What a value becomes in a path or a header. */
export function expanded(name: string, value: Json, style: Style, encode = percentEncoded): string {
  if (style.style === "json") return encode(value.toString());
  const isMatrix = style.style === "matrix";
  const lead = isMatrix ? `;${encode(name)}=` : style.style === "label" ? "." : "";
  if (!value.isArray && !value.isObject) return lead + encode(textOf(value));
  if (!style.explode) return lead + flattened(value, encode).join(separatorOf(style, encode));
  if (value.isArray) return lead + flattened(value, encode).join(lead || ",");
  const mark = isMatrix ? ";" : lead;
  const members = membersOf(value).map(([key, member]) => `${encode(key)}=${encode(textOf(member))}`);
  return mark + members.join(mark || ",");
}

export function joinedPairs(pairs: readonly Pair[], separator = "&"): string {
  return pairs.map(([name, value]) => `${percentEncoded(name)}=${value}`).join(separator);
}

function flattened(value: Json, encode: (text: string) => string): string[] {
  if (value.isArray) return itemsOf(value).map((item) => encode(textOf(item)));
  return membersOf(value).flatMap(([key, member]) => [encode(key), encode(textOf(member))]);
}

function separatorOf({ separator }: Style, encode: (text: string) => string): string {
  return separator === "," ? separator : encode(separator);
}

function bounded<T>(values: T[]): T[] {
  if (values.length > MAX_VALUES)
    throw new ArgumentError(`a list or a form may have at most ${MAX_VALUES} values`);
  return values;
}
