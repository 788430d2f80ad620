import type { Dialect } from "./reader/keys.js";

export const COMMENTS = ["//", "$comment", "_comment", "comment"];
const SANDBOX = {
  why: "Manifold does not sandbox by a host's settings",
  fix: 'write "sandbox" in a server or in "defaults", and remove this key',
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
    ["sandboxEnabled", SANDBOX],
    ["auth", SIGN_IN],
    ["oauth", SIGN_IN],
    ["headersHelper", SIGN_IN],
    ["authProviderType", SIGN_IN],
    ["targetAudience", SIGN_IN],
    ["targetServiceAccount", SIGN_IN],
  ]),
};
