import { quote } from "../../catalog/quote.js";
import type { Json } from "../../json/json.js";
import { foldCase } from "../../json/member-table.js";

/** Objects are maps, since CEL gives a meaning to some keys of a plain object. */
export type ArgumentValue =
  null | boolean | number | bigint | string | ArgumentValue[] | Map<string, ArgumentValue>;

/** Why arguments cannot be judged: a server might read them in another way than a guard does. */
export class MisfitError extends Error {}

const MAX_VALUES = 100_000;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** Equal for keys that some server takes for the same, such as `dryRun`, `DryRun` and `dry_run`. */
export function looseKey(key: string): string {
  return foldCase(key.normalize("NFKC")).replace(/\0.*|[\s_\p{Cf}-]/gsu, "");
}

export function pathTo(path: string, key: string | number): string {
  return quote(typeof key === "number" ? `${path}[${key}]` : `${path}.${key}`);
}

/** Decodes arguments that every parser reads alike, and throws a `MisfitError` for any others. */
export function readArguments(args: Json): ArgumentValue {
  let room = MAX_VALUES;
  function read(json: Json, path: string): ArgumentValue {
    if (--room < 0) throw new MisfitError(`they hold more than ${MAX_VALUES} values`);
    if (json.isString) return checked(json.string!, path);
    if (json.isNumber) return numberIn(json, path);
    if (json.isArray) return json.items(room + 1).map((item, index) => read(item, pathTo(path, index)));
    if (!json.isObject) return json.boolean ?? null;
    const members = new Map<string, ArgumentValue>();
    for (const [key, value] of json.allEntries(room + 1)) {
      if (members.has(key)) throw new MisfitError(`${pathTo(path, key)} is given twice`);
      // A server that merges objects would inherit members from it.
      if (key === "__proto__") throw new MisfitError(`${path} has the key __proto__`);
      members.set(checked(key, path), read(value, pathTo(path, key)));
    }
    return members;
  }
  return read(args, "args");
}

/** Some servers drop what is not Unicode, which would join the text on either side of it. */
function checked(text: string, path: string): string {
  if (LONE_SURROGATE.test(text)) throw new MisfitError(`${path} is not valid Unicode`);
  return text;
}

/** A double, as CEL reads JSON, unless it is an integer that a double would round. */
function numberIn(json: Json, path: string): number | bigint {
  const value = json.number!;
  if (!Number.isFinite(value)) throw new MisfitError(`${path} is too large a number`);
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || Math.abs(value) > 2 ** 63) return value;
  const digits = json.toString();
  return /^-?\d+$/.test(digits) ? BigInt(digits) : value;
}
