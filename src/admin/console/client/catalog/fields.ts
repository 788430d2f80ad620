import { isObject, membersOf, simplified, skeletonOf, typeOf } from "./schema.js";

/** One property of a tool's input schema. What is typed for it is kept as text, so large numbers stay whole. */
export interface FormField {
  readonly name: string;
  readonly type: "string" | "number" | "integer" | "boolean" | "json";
  readonly isRequired: boolean;
  readonly description: string | undefined;
  /** Each as JSON. */
  readonly choices: readonly string[] | undefined;
  /** As JSON. */
  readonly preset: string | undefined;
  /** For a JSON field: a value of the right shape, as JSON. */
  readonly skeleton?: string | undefined;
}

const SIMPLE_TYPES = ["string", "number", "integer", "boolean"] as const;
const NUMBERS = { integer: /^-?(?:0|[1-9]\d*)$/, number: /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/ };

export function fieldsOf(inputSchema: unknown): FormField[] {
  const { properties, required } = simplified(inputSchema, inputSchema);
  return Object.entries(membersOf(properties)).map(([name, property]) => {
    const schema = simplified(property, inputSchema);
    const type = SIMPLE_TYPES.find((each) => each === typeOf(schema)) ?? "json";
    const choices = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
    return {
      name,
      type,
      isRequired: Array.isArray(required) && required.includes(name),
      description: typeof schema.description === "string" ? schema.description : undefined,
      choices: Array.isArray(choices) ? choices.map((each) => JSON.stringify(each)) : undefined,
      preset: schema.default === undefined ? undefined : JSON.stringify(schema.default),
      skeleton: type === "json" ? JSON.stringify(skeletonOf(property, inputSchema), undefined, 2) : undefined,
    };
  });
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isJsonObject = (text: string): boolean => isObject(parsed(text));

export function problemWith({ type, choices, isRequired }: FormField, typed: string): string | undefined {
  if (typed === "") return isRequired ? "This is required." : undefined;
  if (choices || type === "string") return undefined;
  if (type === "integer" || type === "number")
    return NUMBERS[type].test(typed.trim())
      ? undefined
      : `Enter a ${type === "integer" ? "whole " : ""}number.`;
  return parsed(typed) === undefined ? "This is not valid JSON." : undefined;
}

/** What a form holds. */
export interface FormValues {
  /** By field. */
  readonly typed: Map<string, string>;
  /** By name, as JSON: the arguments that were written as JSON and that no field can show. */
  readonly others: Map<string, string>;
}

/** The arguments as JSON text. An empty field is left out. */
export function argumentsOf(fields: readonly FormField[], { typed, others }: FormValues): string {
  const members = new Map<string, string>();
  for (const field of fields) {
    const text = typed.get(field.name);
    if (!text) continue;
    const isText = (field.type === "string" && !field.choices) || problemWith(field, text) !== undefined;
    members.set(field.name, isText ? JSON.stringify(text) : text.trim());
  }
  return `{${[...members, ...others].map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(",")}}`;
}

/** The reverse, for the text of a JSON object. Nothing of it is lost. */
export function valuesOf(fields: readonly FormField[], json: string): FormValues {
  const values: FormValues = { typed: new Map(), others: new Map() };
  for (const [name, value] of membersIn(json)) {
    const field = fields.find((each) => each.name === name);
    const text = field && typedFor(field, value);
    if (text) values.typed.set(name, text);
    else values.others.set(name, value);
  }
  return values;
}

function typedFor(field: FormField, json: string): string | undefined {
  if (field.choices) return field.choices.find((each) => each === json);
  if (field.type !== "string") return problemWith(field, json) ? undefined : json;
  const text = parsed(json);
  // A text area would drop a carriage return.
  return typeof text === "string" && !text.includes("\r") ? text : undefined;
}

/** Each member's value as it is written, since parsing would round large numbers. */
function membersIn(object: string): Map<string, string> {
  const members = new Map<string, string>();
  let [depth, start, name] = [0, 0, ""];
  for (const { 0: token, index } of object.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/g)) {
    if (depth === 1 && start === 0) {
      if (token === ":") start = index + 1;
      else if (token !== "}") name = JSON.parse(token) as string;
    } else if (depth === 1 && (token === "," || token === "}")) {
      members.set(name, object.slice(start, index).trim());
      start = 0;
    } else if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
  }
  return members;
}
