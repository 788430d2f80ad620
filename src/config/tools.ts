import type { ServerConfig } from "./config.js";
import type { ToolOverride } from "./policy-config.js";
import { Section, type SectionOf } from "./reader/section.js";
import { type SERVER, TOOL } from "./sections.js";

type Server = SectionOf<typeof SERVER>;
type ToolSettings = Pick<
  ServerConfig,
  "includeTools" | "excludeTools" | "readOnlyTools" | "trustAnnotations" | "pin" | "tools"
>;

/** What a server's entry says about its tools. */
export function readToolSettings(server: Server): ToolSettings {
  return {
    includeTools: readToolNames(server, "includeTools"),
    excludeTools: [
      ...(readToolNames(server, "excludeTools") ?? []),
      ...(readToolNames(server, "disabledTools") ?? []),
    ],
    readOnlyTools: readToolNames(server, "readOnlyTools") ?? [],
    trustAnnotations: server.get("trustAnnotations"),
    pin: server.get("pin"),
    tools: readOverrides(server),
  };
}

function readOverrides(server: Server): Map<string, ToolOverride> {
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
  server: Server,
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
