import type { Json } from "../json/json.js";
import { pairsOf } from "./words.js";

/** Characters of each field that are indexed, which bounds one tool's share of time and memory. */
const MAX_FIELD_LENGTH = 2000;
const MAX_SCHEMAS = 64;
const MAX_CHOICES = 32;

export interface Field {
  readonly text: string;
  readonly weight: number;
  /** In words. It is fixed, not averaged over the catalog, so that no tool's score depends on another's text. */
  readonly usualLength: number;
}

interface Wording {
  readonly names: string[];
  readonly choices: string[];
  readonly descriptions: string[];
}

export function fieldsOf(server: string, name: string, tool: Json): Field[] {
  const title = tool.get("title")?.string ?? tool.get("annotations")?.get("title")?.string;
  const parameters = wordingOf(tool.get("inputSchema"));
  return [
    field(name, 2, 3),
    field(pairsOf(name).join(" "), 1.5, 2),
    field(server, 5, 1),
    field(title, 1, 3),
    field(tool.get("description")?.string, 1, 25),
    field(parameters.names.join(" "), 0.5, 6),
    field(parameters.choices.join(" "), 0.5, 6),
    field(parameters.descriptions.join(" "), 0.35, 30),
  ];
}

function field(text: string | undefined, weight: number, usualLength: number): Field {
  return { text: text?.slice(0, MAX_FIELD_LENGTH) ?? "", weight, usualLength };
}

/** What a schema and those nested in it say, the outermost first. */
function wordingOf(root: Json | undefined): Wording {
  const wording: Wording = { names: [], choices: [], descriptions: [] };
  const schemas = root ? [root] : [];
  for (const schema of schemas) {
    const add = (inner: Json): boolean => schemas.length < MAX_SCHEMAS && schemas.push(inner) > 0;
    wording.descriptions.push(schema.get("description")?.string ?? "");
    for (const choice of schema.get("enum")?.items(MAX_CHOICES) ?? [])
      wording.choices.push(choice.string ?? "");
    for (const [name, inner] of schema.get("properties")?.allEntries(MAX_SCHEMAS) ?? [])
      if (add(inner)) wording.names.push(name);
    schema.get("anyOf")?.items(MAX_SCHEMAS).forEach(add);
    const items = schema.get("items");
    if (items) add(items);
  }
  return wording;
}
