import type { Json } from "../json/json.js";
import { PROMPTS, RESOURCES, SKILLS, TEMPLATES, TOOLS, type ListKind } from "../protocol/mcp.js";

/** A check of a value, or the shape of an object. A key that ends in `!` is required. */
type Rule = ((value: Json) => boolean) | ObjectRule | readonly [Rule];
interface ObjectRule {
  readonly [key: string]: Rule;
}

const string = (value: Json): boolean => value.isString;
const number = (value: Json): boolean => value.isNumber;
const boolean = (value: Json): boolean => value.boolean !== undefined;
const object = (value: Json): boolean => value.isObject;
const oneOf =
  (...allowed: string[]) =>
  (value: Json): boolean =>
    allowed.includes(value.string ?? "");
const schemas = (value: Json): boolean =>
  value.isObject && value.findKey((_key, schema) => !schema.isObject && !boolean(schema)) === undefined;
const timestamp = (value: Json): boolean =>
  /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/.test(value.string ?? "");

const COMMON: ObjectRule = {
  "name!": string,
  title: string,
  description: string,
  icons: [{ "src!": string, mimeType: string, sizes: [string], theme: oneOf("light", "dark") }],
  _meta: object,
};
const TOOL: ObjectRule = {
  ...COMMON,
  "inputSchema!": { "type!": oneOf("object"), properties: schemas, required: [string] },
  annotations: {
    title: string,
    readOnlyHint: boolean,
    destructiveHint: boolean,
    idempotentHint: boolean,
    openWorldHint: boolean,
  },
  execution: { taskSupport: oneOf("required", "optional", "forbidden") },
};
const PROMPT: ObjectRule = {
  ...COMMON,
  arguments: [{ "name!": string, description: string, required: boolean }],
};
const CONTENT: ObjectRule = {
  ...COMMON,
  mimeType: string,
  annotations: { audience: [oneOf("user", "assistant")], priority: number, lastModified: timestamp },
};
const RESOURCE: ObjectRule = { ...CONTENT, "uri!": string, size: number };
const TEMPLATE: ObjectRule = { ...CONTENT, "uriTemplate!": string };
const SKILL_FILES = compile([{ "uri!": string, "digest!": string, "size!": number }], "");
const SKILL: ObjectRule = {
  "uri!": string,
  "frontmatter!": { "name!": string, "description!": string },
  "resources!": (value) => value.string === "dynamic" || typeof SKILL_FILES(value) !== "string",
};

/** Gives the value without optional members that are `null`; or else the path of what is wrong with it. */
type Check = (value: Json) => Json | string;

function compile(rule: Rule, path: string): Check {
  if (typeof rule === "function") return (value) => (rule(value) ? value : path);
  return Array.isArray(rule)
    ? arrayCheck(compile(rule[0] as Rule, `${path}[]`), path)
    : objectCheck(rule as ObjectRule, path);
}

function arrayCheck(checkItem: Check, path: string): Check {
  return (value) => {
    let problem = value.isArray ? undefined : path;
    const items = value.map((item) => {
      const result = checkItem(item);
      if (typeof result !== "string") return result;
      problem ??= result;
      return item;
    });
    return problem ?? items;
  };
}

function objectCheck(shape: ObjectRule, path: string): Check {
  const members = Object.entries(shape).map(([marked, rule]) => {
    const key = marked.replace("!", "");
    const where = path ? `${path}.${key}` : key;
    return { key, where, isRequired: key !== marked, check: compile(rule, where) };
  });
  return (value) => {
    if (!value.isObject) return path;
    let conformed = value;
    for (const { key, where, isRequired, check } of members) {
      const member = value.get(key);
      if (!member && isRequired) return where;
      const result = !member || (member.isNull && !isRequired) ? undefined : check(member);
      if (typeof result === "string") return result;
      if (result !== member) conformed = conformed.with({ [key]: result });
    }
    return conformed;
  };
}

const checkToolShape = compile(TOOL, "");
const checkOutputShape = compile({ properties: schemas, required: [string] }, "outputSchema");

/** A tool can do without its `outputSchema`, so a malformed one is no reason to withhold it. */
function checkTool(item: Json): Json | string {
  const tool = checkToolShape(item);
  if (typeof tool === "string") return tool;
  return tool.update("outputSchema", (schema) => {
    const conformed = schema.isNull ? undefined : checkOutputShape(schema);
    return typeof conformed === "string" ? schema : conformed;
  });
}

const CHECKS: ReadonlyMap<ListKind, Check> = new Map([
  [TOOLS, checkTool],
  [PROMPTS, compile(PROMPT, "")],
  [RESOURCES, compile(RESOURCE, "")],
  [TEMPLATES, compile(TEMPLATE, "")],
  [SKILLS, compile(SKILL, "")],
]);

/**
 * Hosts reject a whole list for one malformed item, which in a merged list would cost every upstream its
 * tools. Gives the item fit to list, or the reason to withhold it.
 */
export function checkDefinition(list: ListKind, item: Json): Json | string {
  if (!item.isObject) return "it is not an object";

  const result = item.get(list.identifier)?.string ? CHECKS.get(list)!(item) : list.identifier;
  if (typeof result !== "string") return result;
  return result.startsWith("inputSchema") && !result.includes("properties") && !result.includes("required")
    ? "its inputSchema is not an object schema"
    : `its ${result} is missing or not valid`;
}
