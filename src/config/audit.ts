import { join } from "node:path";
import type { Config } from "./config.js";
import type { AuditConfig } from "./policy-config.js";
import { auditSchema } from "./schema.js";
import type { SectionOf } from "./reader/section.js";
import { AUDIT, type TOP_LEVEL } from "./sections.js";

type Top = SectionOf<typeof TOP_LEVEL>;

export function readAudit(top: Top, dataDir: string, auth: Config["auth"]): AuditConfig | undefined {
  const isOn = hasSettings(top) || (top.find("audit") ?? typeof auth === "object");
  return isOn ? readAuditSettings(top, dataDir) : undefined;
}

/** The settings, whether or not the trail is on. */
export function readAuditSettings(top: Top, dataDir: string): AuditConfig {
  const { dir, ...settings } = hasSettings(top)
    ? top.section("audit", AUDIT).getAll()
    : auditSchema.parse({});
  return { dir: top.context.files.resolve(dir ?? join(dataDir, "audit")), ...settings };
}

function hasSettings(top: Top): boolean {
  return top.has("audit") && top.at("audit").type === "object";
}
