import type { Json } from "../../json/json.js";
import { quote } from "../quote.js";
import { invalidKeyword } from "./keywords.js";
import { COMBINATORS, removeRootCombinators } from "./root-combinators.js";
import { edited, walk, type Node } from "./tree.js";

const PROPERTY_NAME = /^[\w.-]{1,64}$/;
const ANTHROPIC = "hosts on Anthropic's API, such as Claude Code and Claude Desktop";
const OPENAI = "hosts that pass it to OpenAI's API";
const VS_CODE = "VS Code";

interface SchemaProblem {
  readonly what: string;
  /** Those that leave the tool out, or fail every request that offers it. */
  readonly hosts: readonly string[];
}

/** The schema, mended where that changes nothing that it accepts, and what hosts will still refuse in it. */
export function fitInputSchema(schema: Json): { readonly schema: Json; readonly refusals: SchemaProblem[] } {
  const root = schema.decode() as Node;
  const fitted = mend(root) ? edited(schema, mend) : schema;
  return { schema: fitted, refusals: refusalsOf(fitted === schema ? root : (fitted.decode() as Node)) };
}

/** Says whether anything changed. */
function mend(root: Node): boolean {
  const arrays: Node[] = [];
  let countsItems = false;
  walk(root, (node) => {
    if (lacksItems(node)) arrays.push(node);
    countsItems ||= "unevaluatedItems" in node;
  });
  // `unevaluatedItems` applies only to items that no `items` has covered.
  const mended = countsItems ? [] : arrays;
  for (const array of mended) array.items = array.items === false ? { not: {} } : {};
  return removeRootCombinators(root) || mended.length > 0;
}

function lacksItems({ type, items }: Node): boolean {
  const isArray = type === "array" || (Array.isArray(type) && type.includes("array"));
  return isArray && (items === undefined || items === null || items === false);
}

/** The first of each kind. */
function refusalsOf(root: Node): SchemaProblem[] {
  const refusals: SchemaProblem[] = [];
  const combinator = [...COMBINATORS, "enum"].find((keyword) => keyword in root);
  if (combinator) {
    const hosts = combinator.endsWith("Of") ? [ANTHROPIC, OPENAI] : [OPENAI];
    refusals.push({ what: `"${combinator}" at its root`, hosts });
  }
  const name = Object.keys(root.properties ?? {}).find((each) => !PROPERTY_NAME.test(each));
  if (name !== undefined) refusals.push({ what: `a property named "${quote(name)}"`, hosts: [ANTHROPIC] });
  let array: SchemaProblem | undefined;
  let invalid: SchemaProblem | undefined;
  walk(root, (node, at) => {
    if (lacksItems(node))
      array ??= { what: `an array with no "items" at #${quote(at)}`, hosts: [VS_CODE, OPENAI] };
    const keyword = invalidKeyword(node);
    if (keyword)
      invalid ??= { what: `an invalid "${keyword}" at #${quote(at)}`, hosts: [VS_CODE, ANTHROPIC] };
  });
  return refusals.concat(array ?? [], invalid ?? []);
}
