import type { Json } from "../json/json.js";
import type { ToolFacts } from "../protocol/call.js";

/** One tool, prompt, resource or template of an upstream. */
export interface CatalogEntry {
  /** The upstream's own name, URI or template. */
  readonly name: string;
  /** Its name at `/mcp/<server>`: its own, unless the config renames it. */
  readonly shown: string;
  /** Its name in the merged catalog. */
  readonly exposed: string;
  readonly isReadOnly: boolean;
  readonly isAppOnly: boolean;
  /** What hosts are given. */
  readonly definition: Json;
  /** Present if its schemas were mended. This is what is approved, so that no way of mending undoes an approval. */
  readonly unmended: Json | undefined;
  /** What is wrong with a tool's schemas. */
  readonly problems: readonly string[];
  readonly tool: ToolFacts | undefined;
}

const BYTES_PER_TOKEN = 4;

/** About what a definition costs a model. */
export function tokensOf(definition: Json): number {
  return Math.ceil(definition.byteLength / BYTES_PER_TOKEN);
}

/** The same for an item under the name that hosts see. */
export function exposedTokensOf({ definition, name, exposed }: CatalogEntry): number {
  const added = Buffer.byteLength(exposed) - Buffer.byteLength(name);
  return Math.ceil((definition.byteLength + added) / BYTES_PER_TOKEN);
}

/** An item before any mending. */
export function asGiven({ definition, unmended }: CatalogEntry): Json {
  return unmended ?? definition;
}
