import { findNodeAtLocation, type JSONPath, type Node } from "jsonc-parser";
import type { z } from "zod";
import { type Property, propertiesOf } from "./document.js";
import type { Files } from "./files.js";
import { sortKeys, withoutRepeats, type SectionKind, type Shape } from "./keys.js";
import type { Report } from "./report.js";
import type { Secrets } from "./secrets.js";
import type { Template, Variables } from "./variables.js";

/** What reading any part of the file needs. */
export interface SectionContext {
  readonly text: string;
  readonly report: Report;
  readonly files: Files;
  readonly secrets: Secrets;
  readonly variables: Variables;
  /** Where to look, in order, for a key that was written at the wrong level. */
  readonly homes: readonly SectionKind[];
  /** In an included file, the `Via` header that its servers are sent. */
  readonly via?: string;
  /** Set in an included file whose URLs may not lead to a loopback or link-local address. */
  readonly remoteOnly?: boolean;
}

export type SectionOf<Kind extends SectionKind> = Section<Kind["shape"]>;
type Key<S extends Shape> = keyof S & string;
type Values<S extends Shape, Keys extends Key<S>> = { [K in Keys]: z.output<S[K]> };

/**
 * One object of the file. Values are checked one at a time, and a bad one is reported and then treated as
 * absent, so that the checks which relate several values still run and all errors come at once.
 */
export class Section<S extends Shape> {
  readonly context: SectionContext;
  readonly #node: Node;
  readonly #shape: S;
  readonly #properties: ReadonlyMap<string, Property>;

  private constructor(
    node: Node,
    shape: S,
    properties: ReadonlyMap<string, Property>,
    context: SectionContext,
  ) {
    this.context = context;
    this.#node = node;
    this.#shape = shape;
    this.#properties = properties;
  }

  /** Reports a node that is not an object. */
  static open<S extends Shape>(
    node: Node,
    kind: SectionKind<S>,
    context: SectionContext,
  ): Section<S> | undefined {
    if (node.type === "object") {
      return new Section(node, kind.shape, sortKeys(node, kind, context.report, context.homes), context);
    }
    const keys = Object.keys(kind.shape).slice(0, 3).join(", ");
    context.report.error(node, "this must be an object", `write an object in { }, with keys such as ${keys}`);
    return undefined;
  }

  withVariables(variables: Variables): Section<S> {
    return new Section(this.#node, this.#shape, this.#properties, { ...this.context, variables });
  }

  has(key: Key<S>): boolean {
    return this.#properties.has(key);
  }

  /** The key's value, or this section if the key is absent: the place for an issue about it. */
  at(key: Key<S>, ...path: JSONPath): Node {
    const value = this.#properties.get(key)?.value ?? this.#node;
    return findNodeAtLocation(value, path) ?? value;
  }

  /** The value, if one is written and valid. */
  find<K extends Key<S>>(key: K): z.output<S[K]> | undefined {
    const property = this.#properties.get(key);
    const value = property && this.#expand(property.value);
    if (property === undefined || value === undefined) return undefined;

    const schema = this.#shape[key] as S[K];
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    // A variable can only be written as text, as in "port": "${PORT}".
    const unquoted = unquote(value);
    const retried = unquoted === undefined ? result : schema.safeParse(unquoted);
    if (retried.success) return retried.data;

    for (const [index, issue] of retried.error.issues.entries()) {
      // A list where text belongs also fails the check of the text's length.
      if (retried.error.issues[index - 1]?.path.join() === issue.path.join()) continue;
      const subject = issue.path.length > 0 ? `an entry of "${property.name}"` : `"${property.name}"`;
      const at = this.at(key, ...(issue.path as JSONPath));
      this.context.report.error(at, `${subject} is not valid`, `write ${expectation(issue)}`);
    }
    return undefined;
  }

  /** The value, or else the inherited one, or else the schema's default. */
  get<K extends Key<S>>(key: K, inherited?: z.output<S[K]>): z.output<S[K]> {
    return this.find(key) ?? inherited ?? (this.#shape[key] as S[K]).parse(undefined);
  }

  getEach<K extends Key<S>>(keys: readonly K[], inherited?: Values<S, NoInfer<K>>): Values<S, K> {
    return Object.fromEntries(keys.map((key) => [key, this.get(key, inherited?.[key])])) as Values<S, K>;
  }

  /** Every value, for a section in which all have defaults. */
  getAll(inherited?: Values<S, Key<S>>): Values<S, Key<S>> {
    return this.getEach(Object.keys(this.#shape), inherited);
  }

  require<K extends Key<S>>(key: K): z.output<S[K]> | undefined {
    if (!this.has(key)) {
      this.context.report.error(
        this.#node,
        `"${key}" is missing`,
        `add it. ${this.#shape[key]?.description}`,
      );
    }
    return this.find(key);
  }

  /** A nested object. An absent one reads as empty. */
  section<T extends Shape>(key: Key<S>, kind: SectionKind<T>): Section<T> {
    const written = this.has(key) ? Section.open(this.at(key), kind, this.context) : undefined;
    return written ?? new Section(this.at(key), kind.shape, new Map(), this.context);
  }

  /** The properties of an object whose keys the author chooses. */
  entries(key: Key<S>): Property[] {
    const node = this.#container(key, "object", 'an object, such as { "name": ... }');
    return withoutRepeats(propertiesOf(node), this.context.report);
  }

  items(key: Key<S>): Node[] {
    return this.#container(key, "array", "a list in [ ]")?.children ?? [];
  }

  /** Text that may hold `${caller}`. A number keeps its digits as written, so 1.10 does not become 1.1. */
  template(node: Node): Template | undefined {
    if (node.type === "string") return this.context.variables.template(node.value as string, node);
    if (node.type === "number" || node.type === "boolean") {
      return [this.context.text.slice(node.offset, node.offset + node.length)];
    }
    this.context.report.error(node, "this must be text or a number", "write text in double quotes");
    return undefined;
  }

  #container(key: Key<S>, type: Node["type"], expected: string): Node | undefined {
    const property = this.#properties.get(key);
    if (property === undefined || property.value.type === type) return property?.value;
    this.context.report.error(property.value, `"${property.name}" is not valid`, `write ${expected}`);
    return undefined;
  }

  /** Undefined if a variable failed, which has been reported. */
  #expand(node: Node): unknown {
    switch (node.type) {
      case "string":
        return this.context.variables.expand(node.value as string, node);
      case "array": {
        const items = (node.children ?? []).map((item) => this.#expand(item));
        return items.includes(undefined) ? undefined : items;
      }
      case "object":
        // Objects are read with `section` or `entries`, so here one only has to fail its schema.
        return {};
      default:
        return node.value;
    }
  }
}

function unquote(value: unknown): number | boolean | undefined {
  if (value === "true" || value === "false") return value === "true";
  return typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : undefined;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: "a list in [ ]",
  boolean: "true or false",
  int: "a whole number",
  number: "a whole number, with no unit",
  object: "an object in { }",
  record: "an object in { }",
  string: "text in double quotes",
};

/** What a value that failed its schema should have been. Completes "write ...". */
function expectation(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return TYPE_NAMES[issue.expected] ?? issue.expected;
    case "invalid_value":
      return `one of ${issue.values.map((value) => JSON.stringify(value)).join(", ")}`;
    case "too_big":
      return `a number of at most ${issue.maximum}`;
    case "too_small":
      if (issue.origin !== "string") return `a number of at least ${issue.minimum}`;
      return issue.minimum === 1 ? "text that is not empty" : `at least ${issue.minimum} characters`;
    default:
      return issue.message;
  }
}
