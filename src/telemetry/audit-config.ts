import { z } from "zod";
import { amount, MIB, scalar, text, type Loaded } from "../config/reader/fields.js";
import type { Section, SectionOf } from "../config/reader/section.js";
import { parseWebUrl } from "../config/reader/web-url.js";
import { type HttpEndpoint, networkSchema, readNetwork } from "../net/config.js";
import { ownPath } from "../util/own-entries.js";

const MAX_FILES = 10;

const collectorSchema = z.object({
  url: text.describe('It is where entries are posted, such as "http://collector:4318".'),
  format: z.enum(["otlp", "jsonl"]).default("otlp").describe("OTLP logs over HTTP, or JSON lines."),
  headers: z.record(z.string(), scalar).optional().describe("Headers sent to the collector."),
  ...networkSchema.shape,
});

const auditSchema = z.object({
  dir: text.optional().describe('The folder of the trail. Absent: "audit" in dataDir.'),
  arguments: z.boolean().default(false).describe("Record each call's arguments."),
  maxFileBytes: amount(100 * MIB, "The size at which a new file is begun."),
  maxFiles: z
    .int()
    .min(1)
    .optional()
    .describe(`Files that are kept. Absent: ${MAX_FILES}, or all with maxDays.`),
  maxDays: z.int().min(1).optional().describe("Days for which entries are kept."),
  stdout: z.boolean().default(false).describe("Also write each entry to standard output."),
  collector: collectorSchema.optional().describe("Also send each entry to a collector."),
});

export const AUDIT_KEYS = {
  audit: z
    .union([z.boolean(), auditSchema], { error: "true, false or an object in { }" })
    .optional()
    .describe("The audit trail. Absent: on once callers are told apart."),
};

const AUDIT = { where: 'in "audit"', shape: auditSchema.shape };
const COLLECTOR = { where: 'in "collector"', shape: collectorSchema.shape };

type TopSection = Section<typeof AUDIT_KEYS>;
type HeaderReader = (section: SectionOf<typeof COLLECTOR>) => Map<string, string>;

export interface CollectorConfig extends HttpEndpoint, Pick<Loaded<typeof collectorSchema>, "format"> {}

export interface AuditConfig extends Omit<Loaded<typeof auditSchema>, "collector"> {
  /** An absolute path. */
  readonly dir: string;
  readonly collector?: CollectorConfig | undefined;
}

export function readAudit(
  top: TopSection,
  dataDir: string,
  hasAuth: boolean,
  readHeaders: HeaderReader,
): AuditConfig | undefined {
  const audit = settingsIn(top);
  if (!audit && !(top.find("audit") ?? hasAuth)) return undefined;
  const settings =
    audit?.getEach(["arguments", "maxFileBytes", "maxFiles", "maxDays", "stdout"]) ?? auditSchema.parse({});
  return {
    ...settings,
    dir: folderOf(top, audit, dataDir),
    // Each day begins a file, so the default would cut a longer period short.
    maxFiles: settings.maxFiles ?? (settings.maxDays === undefined ? MAX_FILES : undefined),
    collector: audit?.has("collector")
      ? readCollector(audit.section("collector", COLLECTOR), readHeaders)
      : undefined,
  };
}

/** The folder, whether or not the trail is on. */
export function readAuditDir(top: TopSection, dataDir: string): string {
  return folderOf(top, settingsIn(top), dataDir);
}

function settingsIn(top: TopSection): SectionOf<typeof AUDIT> | undefined {
  return top.has("audit") && top.at("audit").type === "object" ? top.section("audit", AUDIT) : undefined;
}

function folderOf(top: TopSection, audit: SectionOf<typeof AUDIT> | undefined, dataDir: string): string {
  return top.context.files.resolve(audit?.find("dir") ?? ownPath(dataDir, "audit"));
}

function readCollector(
  collector: SectionOf<typeof COLLECTOR>,
  readHeaders: HeaderReader,
): CollectorConfig | undefined {
  const { report, secrets } = collector.context;
  const format = collector.get("format");
  const settings = { format, headers: Object.fromEntries(readHeaders(collector)), ...readNetwork(collector) };
  const written = collector.require("url");
  if (written === undefined) return undefined;
  secrets.addUrl(written);
  const url = parseWebUrl(written, "url", collector.at("url"), report);
  if (!url) return undefined;
  if (url.username || url.password)
    report.error(
      collector.at("url"),
      '"url" has a user name or password',
      'send "Authorization" in "headers"',
    );
  if (format === "otlp" && url.pathname === "/") url.pathname = "/v1/logs";
  return { url: url.href, ...settings };
}
