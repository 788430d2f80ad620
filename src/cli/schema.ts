import type { Command } from "commander";
import { z } from "zod";
import { FREE_KEYS } from "../config/include/grants.js";
import type { Dialect } from "../config/reader/keys.js";
import { configSchema, SERVER, TOP_LEVEL } from "../config/schema.js";
import { print } from "./output.js";

type Schema = z.core.JSONSchema.JSONSchema;

/** What the loader also takes for any value: text that holds a variable, or a number or boolean in quotes. */
const AS_TEXT: Schema = { type: "string", pattern: "\\$\\{|^\\$[A-Z_]|^(-?\\d+|true|false)$" };

export function addSchemaCommand(program: Command): void {
  program
    .command("schema")
    .option("--included", "give the schema of an included file, with the keys that need no grant")
    .option("--json", "has no effect: the schema is always JSON")
    .action(({ included }: { included?: boolean }) =>
      print(process.stdout, JSON.stringify(included ? includedSchema() : jsonSchema(), undefined, 2)),
    );
}

function jsonSchema(): Schema {
  const top = asLoaded(z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }));
  const servers = top.properties!.mcpServers as Schema;
  const server = withDialect(servers.additionalProperties as Schema, SERVER.dialect, "#/definitions/server");
  servers.additionalProperties = { $ref: "#/definitions/server" };
  const spellings = [
    "mcpServers",
    "include",
    ...TOP_LEVEL.dialect.aliases.keys(),
    ...TOP_LEVEL.dialect.wrappers,
  ];
  const root = withDialect({ ...top, required: undefined }, TOP_LEVEL.dialect, "#/definitions/top");
  return {
    ...root,
    title: "Manifold's config",
    anyOf: spellings.map((key) => ({ required: [key] })),
    definitions: { server, top: { ...root, $schema: undefined } },
  };
}

function includedSchema(): Schema {
  const keys = Object.entries(SERVER.shape).filter(([key]) => FREE_KEYS.includes(key));
  const mcpServers = z.record(z.string(), z.object(Object.fromEntries(keys)));
  const file = z.object({ $schema: configSchema.shape.$schema, mcpServers });
  const schema = asLoaded(z.toJSONSchema(file, { io: "input", target: "draft-7" }));
  return { ...schema, title: "A file that Manifold's config includes" };
}

/** Closes each object to unknown keys, so that an editor marks a typo, and opens each value to variables. */
function asLoaded(schema: Schema): Schema {
  const { type, properties, additionalProperties, items, anyOf, description, default: fallback } = schema;
  if (properties) {
    const each = Object.entries(properties).map(([key, value]) => [key, asLoaded(value as Schema)] as const);
    return { ...schema, properties: Object.fromEntries(each), additionalProperties: false };
  }
  if (typeof additionalProperties === "object")
    return { ...schema, additionalProperties: asLoaded(additionalProperties) };
  if (items) return { ...schema, items: asLoaded(items as Schema) };
  if (anyOf) return { ...schema, anyOf: anyOf.map(asLoaded) };
  const isNarrow = schema.enum ?? schema.const ?? schema.pattern ?? (schema.minLength ?? 0) > 1;
  if (type === "string" && !isNarrow) return schema;
  return { description, default: fallback, anyOf: [schema, AS_TEXT] };
}

/** Adds the keys that hosts write. `self` is where a wrapper finds this same schema. */
function withDialect(schema: Schema, { aliases, wrappers, ignored, warned }: Dialect, self: string): Schema {
  const properties = { ...schema.properties } as Record<string, Schema>;
  const allow = (key: string, added: Schema): void => {
    const own = properties[key];
    properties[key] = own ? { description: own.description, anyOf: [own, added] } : added;
  };
  for (const [alias, key] of aliases)
    allow(alias, { ...properties[key], description: `The same as "${key}".` });
  for (const key of wrappers) allow(key, { $ref: self });
  for (const key of ignored) properties[key] ??= { description: "A host's own key. Manifold ignores it." };
  for (const [key, { why, fix }] of warned)
    properties[key] ??= { description: `Ignored: ${why}. Fix: ${fix}.` };
  return { ...schema, properties };
}
