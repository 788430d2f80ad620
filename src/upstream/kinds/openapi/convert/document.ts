import { unescape } from "node:querystring";
import { CORE_SCHEMA, load, mergeTag } from "js-yaml";
import { isRecord } from "../../../../util/is-record.js";
import { shortened } from "../../../../util/text.js";

/** An object of a description. Nothing in it can be taken to have the type that the specification gives it. */
export type ApiObject = Readonly<Record<string, unknown>>;

/** Its message says why a description, or one operation, cannot be used. */
export class ConversionError extends Error {}

const MAX_REFERENCE_HOPS = 32;
const EMPTY: ApiObject = {};

export function objectOf(value: unknown): ApiObject {
  return isRecord(value) ? value : EMPTY;
}

export function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

/** YAML reads an unquoted name such as 404 as a number. */
export function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : typeof value === "number" ? String(value) : undefined;
}

export function textsOf(value: unknown): string[] {
  return listOf(value).flatMap((item) => textOf(item) ?? []);
}

/** A parsed description. It follows references within itself, and never opens anything. */
export class ApiDocument {
  readonly root: ApiObject;
  readonly isSwagger: boolean;
  readonly #targets = new Map<string, unknown>();

  constructor(bytes: Uint8Array) {
    const root = (this.root = objectOf(parse(decode(bytes))));
    const version = textOf(root.openapi ?? root.swagger);
    if (version === undefined) throw new ConversionError('it has no "openapi" or "swagger" key');
    if (!/^[23](?:\.|$)/.test(version))
      throw new ConversionError(`it is of version ${shortened(version, 20)}, not 2.0, 3.0 or 3.1`);
    this.isSwagger = version.startsWith("2");
  }

  /** The object itself, or the one that its `$ref` leads to. */
  resolve(value: unknown): ApiObject {
    let fields = objectOf(value);
    for (let hops = 0; typeof fields.$ref === "string"; hops++) {
      if (hops === MAX_REFERENCE_HOPS) throw new ConversionError("a $ref goes in a circle");
      fields = objectOf(this.targetOf(fields.$ref));
    }
    return fields;
  }

  targetOf(reference: string): unknown {
    if (!this.#targets.has(reference)) this.#targets.set(reference, this.#find(reference));
    const target = this.#targets.get(reference);
    if (target !== undefined) return target;
    const problem = reference.startsWith("#")
      ? "leads to nothing"
      : "is to another document, which is not read";
    throw new ConversionError(`the $ref "${shortened(reference, 100)}" ${problem}`);
  }

  #find(reference: string): unknown {
    if (!reference.startsWith("#/")) return undefined;
    let found: unknown = this.root;
    for (const step of reference.slice(2).split("/")) {
      const key = unescape(step).replaceAll("~1", "/").replaceAll("~0", "~");
      if (typeof found !== "object" || found === null || !Object.hasOwn(found, key)) return undefined;
      found = (found as ApiObject)[key];
    }
    return found;
  }
}

/** PowerShell saves a download as UTF-16. */
function decode(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}

function parse(text: string): unknown {
  const first = /\S/.exec(text)?.[0];
  if (first === "<") throw new ConversionError("it is a web page, not the JSON or YAML that the page shows");
  try {
    return first === "{"
      ? JSON.parse(text)
      : load(text, { schema: CORE_SCHEMA.withTags(mergeTag), json: true });
  } catch (error) {
    const cause = shortened((error as Error).message.split("\n", 1)[0]!, 200);
    throw new ConversionError(`it is not valid ${first === "{" ? "JSON" : "YAML"}: ${cause}`);
  }
}
