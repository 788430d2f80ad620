import type { Node } from "jsonc-parser";
import type { z } from "zod";
import { type Property, propertiesOf } from "./document.js";
import type { Report } from "./report.js";
import { suggestKey } from "./suggest.js";

export type Shape = Readonly<Record<string, z.ZodType>>;

/** One kind of object in the file, and the keys it takes. */
export interface SectionKind<S extends Shape = Shape> {
  /** Completes "unknown key ...". */
  readonly where: string;
  readonly shape: S;
  /** Present where hosts write keys of their own. Elsewhere every unknown key is an error. */
  readonly dialect?: Dialect;
  /** Why this file may not set a key to that value. Such a key is an error, and is never read. */
  readonly refusal?: (key: string, value: Node) => Refusal | undefined;
}

export type Refusal = readonly [problem: string, fix: string];

/** How hosts' own config files differ from Manifold's, at one level of the file. */
export interface Dialect {
  /** Other spellings of Manifold's keys. */
  readonly aliases: ReadonlyMap<string, string>;
  /** Objects whose keys count as if they were written one level up. */
  readonly wrappers: readonly string[];
  /** Keys that only concern the host. The list is closed, so that a typo cannot pass for one. */
  readonly ignored: readonly string[];
  /** Keys whose author expects an effect that they do not have here. */
  readonly warned: ReadonlyMap<string, { readonly why: string; readonly fix: string }>;
}

/** An object's known properties under Manifold's names for them. All other keys are judged on the way. */
export function sortKeys(
  node: Node | undefined,
  kind: SectionKind,
  report: Report,
  homes: readonly SectionKind[],
): Map<string, Property> {
  const { dialect } = kind;
  const written = propertiesOf(node).flatMap((property) =>
    dialect?.wrappers.includes(property.name) && property.value.type === "object"
      ? propertiesOf(property.value)
      : [property],
  );

  const known = new Map<string, Property>();
  for (const property of withoutRepeats(written, report)) {
    // A server's "tools" is a host's list of names, or Manifold's own object of overrides.
    const isOwn = Object.hasOwn(kind.shape, property.name) && property.value.type === "object";
    const name = isOwn ? property.name : (dialect?.aliases.get(property.name) ?? property.name);
    const earlier = known.get(name);
    if (!Object.hasOwn(kind.shape, name)) {
      judgeUnknownKey(property, kind, report, homes);
    } else if (earlier && !haveSameText(earlier.value, property.value)) {
      report.error(
        property.key,
        `"${property.name}" means the same as "${earlier.name}" on line ${report.lineOf(earlier.key)}`,
        "keep one of the two",
      );
    } else if (property.value.type !== "null") {
      const refusal = kind.refusal?.(name, property.value);
      if (refusal) report.error(property.key, ...refusal);
      else known.set(name, property);
    }
  }
  return known;
}

/** JSON parsers let the last of two equal keys win, which hides the first from its author. */
export function withoutRepeats(properties: readonly Property[], report: Report): Property[] {
  const firsts = new Map<string, Property>();
  for (const property of properties) {
    const first = firsts.get(property.name);
    if (first === undefined) {
      firsts.set(property.name, property);
    } else if (property.name !== "//") {
      const problem = `${JSON.stringify(property.name)} is already set on line ${report.lineOf(first.key)}`;
      report.error(property.key, problem, "remove or rename one of the two");
    }
  }
  return [...firsts.values()];
}

function haveSameText(a: Node, b: Node): boolean {
  return a.type === "string" && a.value === b.value;
}

/** A typo must never switch a protection off, so only a key unlike all of ours gets by with a warning. */
function judgeUnknownKey(
  { name, key }: Property,
  kind: SectionKind,
  report: Report,
  homes: readonly SectionKind[],
): void {
  const quoted = JSON.stringify(name);
  if (kind.dialect?.ignored.includes(name)) return;

  const warning = kind.dialect?.warned.get(name);
  if (warning) {
    report.warn(key, `${quoted} is ignored: ${warning.why}`, warning.fix);
    return;
  }

  const problem = `unknown key ${quoted} ${kind.where}`;
  const fix = likelyFix(name, kind, homes);
  if (fix !== undefined) report.error(key, problem, fix);
  else if (kind.dialect) report.warn(key, `${problem} is ignored`, "remove it, unless a host reads it");
  else report.error(key, problem, `use one of: ${Object.keys(kind.shape).join(", ")}`);
}

function likelyFix(name: string, kind: SectionKind, homes: readonly SectionKind[]): string | undefined {
  const rightfulHome = homes.find((home) => keysOf(home).includes(name));
  if (rightfulHome) return `it belongs ${rightfulHome.where}`;

  const aliases = kind.dialect?.aliases ?? new Map<string, string>();
  const here = suggestKey(name, [...keysOf(kind), ...aliases.keys()]);
  if (here !== undefined) return `did you mean "${here}"?`;

  for (const home of homes) {
    const there = suggestKey(name, keysOf(home));
    if (there !== undefined) return `did you mean "${there}"? It belongs ${home.where}`;
  }
  return undefined;
}

function keysOf(kind: SectionKind): string[] {
  return Object.keys(kind.shape);
}
