import { resolve, sep } from "node:path";

/** How hosts' own config files differ from Manifold's, at one level of the file. */
export interface Dialect {
  /** Other spellings of Manifold's keys. */
  readonly aliases: ReadonlyMap<string, string>;
  /** Objects whose keys count as if they were written one level up. */
  readonly wrappers: readonly string[];
  /** Keys that only concern the host. The list is closed, so that a typo cannot pass for one. */
  readonly ignored: readonly string[];
  /** Keys whose author expects an effect that they do not have here. */
  readonly warned: ReadonlyMap<string, { readonly why: string; readonly fix: string }>;
}

export const COMMENTS = ["//", "$comment", "_comment", "comment"];
const SANDBOX = {
  why: "Manifold does not sandbox servers",
  fix: "run the server in a container if it needs confining, and remove this key",
};
const SIGN_IN = {
  why: "Manifold does not run a host's sign-in",
  fix: 'put the server\'s credential in "headers" or "credentials", and remove this key',
};

export const TOP_LEVEL_DIALECT: Dialect = {
  aliases: new Map([
    ["servers", "mcpServers"],
    ["context_servers", "mcpServers"], // Zed
  ]),
  wrappers: ["mcp"], // settings.json of VS Code and Gemini CLI
  ignored: [
    ...COMMENTS,
    // Claude Desktop
    "globalShortcut",
    "preferences",
    "isUsingBuiltInNodeForMcp",
    // VS Code
    "inputs",
    // Gemini CLI. `server-filter.ts` reads the first four.
    "allowed",
    "excluded",
    "allowMCPServers",
    "excludeMCPServers",
    "advanced",
    "context",
    "contextFileName",
    "experimental",
    "general",
    "hooks",
    "ide",
    "model",
    "output",
    "preferredEditor",
    "privacy",
    "security",
    "selectedAuthType",
    "theme",
    "ui",
  ],
  warned: new Map([
    ["sandbox", SANDBOX],
    [
      "tools",
      {
        why: "it configures the host's own tools",
        fix: 'to withhold a tool, use its server\'s "excludeTools"',
      },
    ],
  ]),
};

export const SERVER_DIALECT: Dialect = {
  aliases: new Map([
    ["serverUrl", "url"], // Windsurf
    ["httpUrl", "url"], // Gemini CLI
    ["transportType", "type"], // Cline
    ["transport", "type"],
    ["tools", "includeTools"], // GitHub Copilot
  ]),
  wrappers: ["transport"],
  ignored: [
    ...COMMENTS,
    "alwaysAllow",
    "alwaysLoad",
    "autoApprove",
    "description",
    "dev",
    "gallery",
    "icon",
    "name",
    "remote",
    "settings",
    "source",
    "trust",
    "version",
    "watchPaths",
  ],
  warned: new Map([
    ["timeout", { why: "it is seconds in some hosts and milliseconds in others", fix: 'write "timeoutMs"' }],
    ["sandbox", SANDBOX],
    ["sandboxEnabled", SANDBOX],
    ["auth", SIGN_IN],
    ["oauth", SIGN_IN],
    ["headersHelper", SIGN_IN],
    ["authProviderType", SIGN_IN],
    ["targetAudience", SIGN_IN],
    ["targetServiceAccount", SIGN_IN],
  ]),
};

/** Where hosts keep their files inside a project. */
const HOST_FOLDERS = [
  ".amazonq",
  ".codex",
  ".cursor",
  ".gemini",
  ".github",
  ".kilocode",
  ".kiro/settings",
  ".opencode",
  ".qwen",
  ".roo",
  ".trae",
  ".vs",
  ".vscode",
  ".zed",
].map((path) => path.split("/"));

/** The folder in which a host runs the servers of a file that lies in `folder`. */
export function workspaceOf(folder: string): string {
  const inner = HOST_FOLDERS.find((names) => folder.endsWith(sep + names.join(sep))) ?? [];
  return resolve(folder, ...inner.map(() => ".."));
}

/** Reads `type` in any host's spelling, such as `streamableHttp` or `streamable-http`. */
export function transportNamed(type: string): "stdio" | "http" | "sse" | undefined {
  switch (type.toLowerCase().replace(/[-_ ]/g, "")) {
    case "stdio":
    case "local":
      return "stdio";
    case "http":
    case "streamablehttp":
    case "remote":
      return "http";
    case "sse":
      return "sse";
    default:
      return undefined;
  }
}
