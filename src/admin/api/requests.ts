import { z } from "zod";

const MAX_LIMIT = 1000;

/** A form sends a filter that is not in use as an empty one. */
const filter = z
  .string()
  .max(4096)
  .optional()
  .transform((text) => text || undefined);
const kind = z.enum(["tools", "prompts", "resources", "templates"]).default("tools");
const offset = z.coerce.number().int().min(0).default(0);
const limit = z.coerce
  .number()
  .int()
  .min(0)
  .default(100)
  .transform((asked) => Math.min(asked, MAX_LIMIT));
const who = z
  .string()
  .regex(/^(key|group|user|scope):./, "write key:<name>, group:<name>, user:<name> or scope:<name>");
const everyWho = z.preprocess((given) => [given].flat().filter(Boolean), z.array(who)).default([]);

export const CATALOG = z.object({
  kind,
  server: filter,
  q: filter,
  offset,
  limit,
  as: everyWho,
  view: filter,
});
export const NAMESPACE = z.object({ key: z.string().max(4096) });
export const DEFINITION = z.object({ kind, server: z.string(), name: z.string() });
export const CALLS = z.object({
  id: filter,
  before: filter,
  server: filter,
  caller: filter,
  name: filter,
  outcome: filter,
  limit,
});
export const CHANGES = z.object({
  server: filter,
  state: filter.pipe(z.enum(["recorded", "pending", "approved", "removed"]).optional()),
  offset,
  limit,
});
export const SIGN_INS = z.object({ person: filter, q: filter, offset, limit });
export const END_SIGN_IN = z.object({ id: z.string() });
export const END_PERSON = z.object({ person: z.string().max(4096) });
export const ANSWER = z.object({ reason: z.string().max(500).optional() });
export const CALL = z.object({ name: z.string(), arguments: z.string().default("{}") });
export const HOME_REMOVAL = z.strictObject({
  caller: z.string().min(1).max(4096),
  server: z.string().min(1).max(4096).optional(),
});
export const APPROVAL = z.object({
  changes: z.array(z.object({ server: z.string(), tool: z.string(), digest: z.string() })),
});

export type CatalogQuery = z.output<typeof CATALOG>;
export type DefinitionQuery = z.output<typeof DEFINITION>;
export type CallsQuery = z.output<typeof CALLS>;
export type ChangesQuery = z.output<typeof CHANGES>;
export type SignInsQuery = z.output<typeof SIGN_INS>;
