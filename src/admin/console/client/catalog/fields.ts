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
}

const SIMPLE_TYPES = ["string", "number", "integer", "boolean"] as const;
const NUMBERS = { integer: /^-?(?:0|[1-9]\d*)$/, number: /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/ };

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
/** A schema is an upstream's, and any part of it may have any shape. */
const membersOf = (value: unknown): Record<string, unknown> => (isObject(value) ? value : {});

export function fieldsOf(inputSchema: unknown): FormField[] {
  const { properties, required } = membersOf(inputSchema);
  return Object.entries(membersOf(properties)).map(([name, property]) => {
    const schema = membersOf(property);
    const types = [schema.type].flat().filter((each) => each !== "null");
    const type = SIMPLE_TYPES.find((each) => types.length === 1 && types[0] === each) ?? "json";
    const choices = schema.enum ?? (type === "boolean" ? [true, false] : undefined);
    return {
      name,
      type,
      isRequired: Array.isArray(required) && required.includes(name),
      description: typeof schema.description === "string" ? schema.description : undefined,
      choices: Array.isArray(choices) ? choices.map((each) => JSON.stringify(each)) : undefined,
      preset: schema.default === undefined ? undefined : JSON.stringify(schema.default),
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

/** The arguments as JSON text. An empty field is left out. */
export function argumentsOf(fields: readonly FormField[], typed: ReadonlyMap<string, string>): string {
  const members = fields.flatMap((field) => {
    const text = typed.get(field.name);
    if (!text) return [];
    const isText = (field.type === "string" && !field.choices) || problemWith(field, text) !== undefined;
    return `${JSON.stringify(field.name)}:${isText ? JSON.stringify(text) : text.trim()}`;
  });
  return `{${members.join(",")}}`;
}
