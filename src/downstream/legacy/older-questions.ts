import { Json } from "../../json/json.js";
import { FIRST_WITH_AUDIO, FIRST_WITH_RICH_QUESTIONS } from "../../protocol/mcp.js";

/** A question with more fields, options or blocks than this is not taken apart. */
const MAX_PARTS = 10_000;
/** Each part repeats the text around it, so a small question could become gigabytes. */
const MAX_REPEATED_BYTES = 4 * 1024 * 1024;
const TOO_LARGE = "The question is too large to be put in the host's protocol version";

export interface FittedQuestion {
  readonly params: Json;
  /** Turns the host's answer into one to the question as it was asked. */
  readonly restore?: (result: Json) => Json;
}

interface Option {
  readonly value: string;
  readonly title: string;
}

/** The question in a form that the revision has, or why there is none. */
export function fitQuestion(method: string, params: Json, version: string): FittedQuestion | string {
  if (version >= FIRST_WITH_RICH_QUESTIONS) return { params };
  if (method === "sampling/createMessage") return fitSampling(params, version);
  return method === "elicitation/create" ? fitForm(params) : { params };
}

function fitSampling(params: Json, version: string): FittedQuestion | string {
  const given = params.get("messages")?.items(MAX_PARTS + 1) ?? [];
  const messages: Json[] = [];
  let repeated = 0;
  for (const message of given) {
    const content = message.get("content");
    const blocks = content?.isArray ? content.items(MAX_PARTS + 1) : [content];
    const frame = blocks.length > 1 ? message.with({ content: null }) : message;
    if (blocks.length > 1) repeated += blocks.length * frame.byteLength;
    if (repeated > MAX_REPEATED_BYTES) return TOO_LARGE;
    for (const block of blocks) {
      if (version < FIRST_WITH_AUDIO && block?.get("type")?.string === "audio")
        return `The host's protocol version, ${version}, has no audio`;
      messages.push(frame.with({ content: block }));
    }
    if (messages.length > MAX_PARTS) return TOO_LARGE;
  }
  return given.length > MAX_PARTS ? TOO_LARGE : { params: params.with({ messages }) };
}

/** A multiple choice becomes a yes-or-no field for each option. */
function fitForm(params: Json): FittedQuestion | string {
  const schema = params.get("requestedSchema");
  const given = schema?.get("properties");
  if (!schema || !given) return { params };
  let [parts, repeated] = [0, 0];
  if (given.findKey(() => ++parts > MAX_PARTS) !== undefined) return TOO_LARGE;

  const fields = new Map<string, unknown>();
  /** For each multiple choice, its options' values by the names of their fields. */
  const choices = new Map<string, Map<string, string>>();
  for (const [name, field] of given.entries()) {
    const isMultiple = field.get("type")?.string === "array";
    const options = optionsOf(isMultiple ? field.get("items") : field);
    if ((parts += options.length) > MAX_PARTS) return TOO_LARGE;
    if (!isMultiple) {
      fields.set(name, field.get("oneOf") ? withEnumNames(field, options) : field);
      continue;
    }
    const label = field.get("title")?.string ?? name;
    const description = field.get("description");
    repeated += options.length * (name.length + label.length + (description?.byteLength ?? 0));
    if (repeated > MAX_REPEATED_BYTES) return TOO_LARGE;
    const values = new Map<string, string>();
    choices.set(name, values);
    const chosen = new Set(stringsIn(field.get("default")));
    for (const [index, { value, title }] of options.entries()) {
      let key = `${name}.${index + 1}`;
      while (given.get(key) || fields.has(key)) key += "_";
      values.set(key, value);
      fields.set(key, {
        type: "boolean",
        title: `${label}: ${title}`,
        description,
        default: chosen.has(value),
      });
    }
  }

  const requestedSchema = schema
    .with({ properties: Object.fromEntries(fields) })
    .update("required", (names) => Json.of(stringsIn(names).filter((name) => !choices.has(name))));
  const required = new Set(stringsIn(schema.get("required")));
  return {
    params: params.with({ requestedSchema }),
    restore: choices.size > 0 ? (result) => withChoices(result, choices, required) : undefined,
  };
}

function withEnumNames(field: Json, options: readonly Option[]): Json {
  return field.with({
    oneOf: undefined,
    enum: options.map(({ value }) => value),
    enumNames: options.map(({ title }) => title),
  });
}

function withChoices(
  result: Json,
  choices: ReadonlyMap<string, ReadonlyMap<string, string>>,
  required: ReadonlySet<string>,
): Json {
  if (result.get("action")?.string !== "accept") return result;
  const given = result.get("content") ?? Json.EMPTY;
  const content = new Map<string, unknown>();
  // Unlike `entries`, this can stop: a host may send any number of members.
  given.findKey((key, value) => content.set(key, value).size > MAX_PARTS);
  for (const [name, values] of choices) {
    const chosen = [...values].filter(([key]) => given.get(key)?.boolean).map(([, value]) => value);
    for (const key of values.keys()) content.delete(key);
    if (chosen.length > 0 || required.has(name)) content.set(name, chosen);
  }
  return result.with({ content: Object.fromEntries(content) });
}

function optionsOf(schema: Json | undefined): Option[] {
  const titled = schema?.get("oneOf") ?? schema?.get("anyOf");
  if (!titled) return stringsIn(schema?.get("enum")).map((value) => ({ value, title: value }));
  return titled.items(MAX_PARTS + 1).map((option) => {
    const value = option.get("const")?.string ?? "";
    return { value, title: option.get("title")?.string ?? value };
  });
}

function stringsIn(array: Json | undefined): string[] {
  return array?.items(MAX_PARTS + 1).flatMap((item) => item.string ?? []) ?? [];
}
