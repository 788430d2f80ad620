import { z } from "zod";
import { duration, texts, type Loaded } from "../config/reader/fields.js";
import { Section } from "../config/reader/section.js";

export const cacheSchema = z.object({
  minTtlMs: duration(0, "Cache for at least this long, whatever the server says.", 0),
});

const toolSchema = z.object({
  name: z
    .string()
    .regex(/^[\w-]+$/, "a name of letters, digits, _ and -")
    .optional()
    .describe("The name to show, before the namespace is added."),
  description: z.string().optional().describe("The description to show."),
});

export const TOOL_KEYS = {
  includeTools: texts.optional().describe("The only tools to expose, by the server's own names."),
  excludeTools: texts.optional().describe("Tools to withhold, by the server's own names."),
  disabledTools: texts.optional().describe('Adds to "excludeTools".'),
  readOnlyTools: texts.optional().describe("Tools that only read, by the server's own names."),
  trustAnnotations: z.boolean().default(false).describe("Believe a tool's own readOnlyHint."),
  pin: z.boolean().default(false).describe("Withhold a new or changed tool until an admin approves it."),
  tools: z
    .record(z.string(), toolSchema)
    .optional()
    .describe("How tools are shown, by the server's own names."),
};

export const CACHE = { where: 'in "cache"', shape: cacheSchema.shape };
const TOOL = { where: 'in an entry of "tools"', shape: toolSchema.shape };

/** How a tool is shown. Rules go on using the upstream's own name. */
type ToolOverride = Loaded<typeof toolSchema>;

export interface ToolSettings extends Omit<Loaded<z.ZodObject<typeof TOOL_KEYS>>, "disabledTools" | "tools"> {
  /** With those of `disabledTools`. */
  readonly excludeTools: readonly string[];
  readonly readOnlyTools: readonly string[];
  /** By the upstream's own name. */
  readonly tools: ReadonlyMap<string, ToolOverride>;
}

/** What a server's entry says about its tools. */
export function readToolSettings(server: Section<typeof TOOL_KEYS>, trustsByDefault?: boolean): ToolSettings {
  return {
    includeTools: readToolNames(server, "includeTools"),
    excludeTools: [
      ...(readToolNames(server, "excludeTools") ?? []),
      ...(readToolNames(server, "disabledTools") ?? []),
    ],
    readOnlyTools: readToolNames(server, "readOnlyTools") ?? [],
    trustAnnotations: server.get("trustAnnotations", trustsByDefault),
    pin: server.get("pin"),
    tools: readOverrides(server),
  };
}

function readOverrides(server: Section<typeof TOOL_KEYS>): Map<string, ToolOverride> {
  const { report } = server.context;
  const overrides = new Map<string, ToolOverride>();
  const linesByShownName = new Map<string, number>();
  for (const { name: ownName, key, value } of server.entries("tools")) {
    const tool = Section.open(value, TOOL, server.context);
    if (tool === undefined) continue;
    const name = tool.find("name");
    const line = linesByShownName.get(name ?? ownName);
    if (ownName.includes("*")) {
      report.error(
        key,
        '"tools" takes exact names, not patterns',
        "list each tool by the server's own name for it",
      );
    } else if (line !== undefined) {
      report.error(
        tool.at("name"),
        `the tool on line ${line} is shown under the same name`,
        "give each tool a name of its own",
      );
    }
    linesByShownName.set(name ?? ownName, report.lineOf(key));
    overrides.set(ownName, { name, description: tool.find("description") });
  }
  return overrides;
}

function readToolNames(
  server: Section<typeof TOOL_KEYS>,
  key: "includeTools" | "excludeTools" | "disabledTools" | "readOnlyTools",
): string[] | undefined {
  const names = server.find(key);
  if (key === "includeTools" && names?.includes("*")) return undefined;
  names?.forEach((name, index) => {
    if (!name.includes("*") && name === name.trim()) return;
    // Taken as a name, "delete_*" or "delete " would withhold nothing.
    const problem = `"${key}" takes exact names, not patterns or names with spaces around them`;
    server.context.report.error(
      server.at(key, index),
      problem,
      "list each tool by the server's own name for it",
    );
  });
  return names;
}
