import { Json } from "../../json/json.js";

export const SEARCH_TOOL = "search_tools";
export const CALL_TOOL = "call_tool";
const CALL_READ_ONLY_TOOL = "call_read_only_tool";
export const FIXED_TOOLS: ReadonlySet<string> = new Set([SEARCH_TOOL, CALL_TOOL, CALL_READ_ONLY_TOOL]);

export const DEFAULT_LIMIT = 5;
export const MAX_LIMIT = 25;
const MAX_NAMED_SERVERS = 100;

const CALL_SCHEMA = {
  type: "object",
  properties: {
    name: { type: "string", description: `The tool's name, exactly as ${SEARCH_TOOL} gave it.` },
    arguments: {
      type: "object",
      description: "The tool's arguments, as its inputSchema describes them.",
      additionalProperties: true,
    },
  },
  required: ["name"],
  additionalProperties: false,
};

/** The tools that every search view lists. */
export function fixedTools(servers: readonly string[]): Json[] {
  const more = servers.length - MAX_NAMED_SERVERS;
  const named = servers.slice(0, MAX_NAMED_SERVERS).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return [
    {
      name: SEARCH_TOOL,
      title: "Search tools",
      description:
        "Finds tools for a task, and gives each one's name, description and inputSchema. Most tools are not " +
        `listed, so search before you conclude that there is none. Run what you find with ${CALL_TOOL}, or with ` +
        `${CALL_READ_ONLY_TOOL} if the result names it under "readOnly". Servers: ${named || "none"}.`,
      inputSchema: {
        type: "object",
        properties: {
          query: {
            type: "string",
            minLength: 1,
            description:
              'A few words for the action and its object, such as "create issue", or a tool\'s name.',
          },
          limit: { type: "integer", minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT },
        },
        required: ["query"],
      },
      annotations: { readOnlyHint: true, openWorldHint: false },
    },
    {
      name: CALL_TOOL,
      title: "Call a tool",
      description: `Runs any tool that ${SEARCH_TOOL} found, and gives its result. The tool may change things.`,
      inputSchema: CALL_SCHEMA,
      annotations: { readOnlyHint: false, destructiveHint: true },
    },
    {
      name: CALL_READ_ONLY_TOOL,
      title: "Call a read-only tool",
      description: `Runs a tool that ${SEARCH_TOOL} named under "readOnly", and refuses any other. Prefer it to ${CALL_TOOL} for those.`,
      inputSchema: CALL_SCHEMA,
      annotations: { readOnlyHint: true },
    },
  ].map((tool) => Json.of(tool));
}
