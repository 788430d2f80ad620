import { join } from "node:path";
import { z } from "zod";
import { amount, MIB, text, type Loaded } from "../config/reader/fields.js";
import type { Section } from "../config/reader/section.js";

const auditSchema = z.object({
  dir: text.optional().describe('The folder of the trail. Absent: "audit" in dataDir.'),
  arguments: z.boolean().default(false).describe("Record each call's arguments."),
  maxFileBytes: amount(100 * MIB, "The size at which a new file is begun."),
  maxFiles: amount(10, "Files that are kept."),
});

export const AUDIT_KEYS = {
  audit: z
    .union([z.boolean(), auditSchema], { error: "true, false or an object in { }" })
    .optional()
    .describe("The audit trail. Absent: on once callers are told apart."),
};

const AUDIT = { where: 'in "audit"', shape: auditSchema.shape };

export interface AuditConfig extends Loaded<typeof auditSchema> {
  /** An absolute path. */
  readonly dir: string;
}

export function readAudit(
  top: Section<typeof AUDIT_KEYS>,
  dataDir: string,
  hasAuth: boolean,
): AuditConfig | undefined {
  const isOn = hasSettings(top) || (top.find("audit") ?? hasAuth);
  return isOn ? readAuditSettings(top, dataDir) : undefined;
}

/** The settings, whether or not the trail is on. */
export function readAuditSettings(top: Section<typeof AUDIT_KEYS>, dataDir: string): AuditConfig {
  const { dir, ...settings } = hasSettings(top)
    ? top.section("audit", AUDIT).getAll()
    : auditSchema.parse({});
  return { dir: top.context.files.resolve(dir ?? join(dataDir, "audit")), ...settings };
}

function hasSettings(top: Section<typeof AUDIT_KEYS>): boolean {
  return top.has("audit") && top.at("audit").type === "object";
}
