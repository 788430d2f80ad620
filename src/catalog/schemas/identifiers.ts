import { isNode, MAX_PATH_LENGTH, NAMED, pointerTo, type Node } from "./tree.js";

/** Stands in for the address of a schema that names none. Nothing is ever fetched. */
const NO_ADDRESS = "https://schema.invalid/";
const DATA: ReadonlySet<string> = new Set(["const", "default", "enum", "examples"]);

interface SchemaLocation {
  readonly node: Node;
  readonly at: string;
  /** What its references are relative to. */
  readonly base: string;
}

/** Every object in which a validator looks for identifiers. That includes the values of unknown keywords. */
export function locationsIn(root: Node): SchemaLocation[] {
  const locations: SchemaLocation[] = [];
  const visit = (node: unknown, at: string, outer: string): void => {
    if (Array.isArray(node)) return node.forEach((item, index) => visit(item, pointerTo(at, index), outer));
    if (!isNode(node)) return;
    const base = typeof node.$id === "string" ? (resolve(node.$id, outer)?.[0] ?? outer) : outer;
    locations.push({ node, at, base });
    for (const [keyword, value] of Object.entries(node)) {
      if (typeof value !== "object" || DATA.has(keyword)) continue;
      const where = pointerTo(at, keyword);
      if (!NAMED.has(keyword) || !isNode(value)) visit(value, where, base);
      else for (const [name, inner] of Object.entries(value)) visit(inner, pointerTo(where, name), base);
    }
  };
  visit(root, "", NO_ADDRESS);
  return locations;
}

/**
 * A host compiles all tools' schemas in one validator, where an `$id` is global: of two that share one, the
 * second is refused, or is taken for the first. So each `$id` is removed, and references that used one become
 * pointers. Gives what stands in the way of that, if anything does.
 */
export function removeIds(root: Node): string | undefined {
  const locations = locationsIn(root);
  const named = new Map<string, string[]>();
  const name = (uri: string, at: string): void => {
    if (!named.get(uri)?.push(at)) named.set(uri, [at]);
  };
  for (const { node, at, base } of locations) {
    const fragment = typeof node.$id === "string" ? resolve(node.$id, base)?.[1] : undefined;
    if (node === root || fragment === "") name(base, at);
    for (const anchor of [fragment, node.$anchor, node.$dynamicAnchor])
      if (anchor && typeof anchor === "string") name(`${base}#${anchor}`, at);
  }
  for (const { node, at, base } of locations) {
    if (base !== locations[0]!.base && ("$dynamicRef" in node || "$recursiveRef" in node))
      return `the dynamic reference at #${at} depends on an $id`;
    delete node.$id;
    delete node.$anchor;
    if (typeof node.$ref !== "string") continue;
    const [address, fragment = ""] = resolve(node.$ref, base) ?? [];
    const isPointer = fragment === "" || fragment.startsWith("/");
    const [target, other] = named.get(isPointer ? `${address}` : `${address}#${fragment}`) ?? [];
    if (other !== undefined) return `the $ref at #${at} leads to several schemas`;
    if (target === undefined) continue;
    node.$ref = `#${encodeURI(Buffer.from(target).toString()).replaceAll("#", "%23")}${isPointer ? fragment : ""}`;
  }
  return undefined;
}

function resolve(reference: string, base: string): [address: string, fragment: string] | undefined {
  const [path = "", fragment = ""] = reference.split("#");
  if (path === "") return [base, fragment];
  if (path.length + base.length > MAX_PATH_LENGTH) return undefined;
  // Against a base such as `urn:a`, a relative name cannot be resolved, and stands for itself.
  const against = [base, NO_ADDRESS].find((each) => URL.canParse(path, each));
  return against === undefined ? undefined : [new URL(path, against).href, fragment];
}
