/** How a person's hosts prove who they are. */
export type HostAuth = "none" | "key" | "sign-in";

export interface Snippet {
  readonly host: string;
  readonly instruction: string;
  readonly text: string;
}

const json = (value: object): string => JSON.stringify(value, undefined, 2);
const shellQuoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

/** What to give each host. A key is only ever a variable, a prompt or a placeholder. */
export function snippetsFor(name: string, url: string, auth: HostAuth): Snippet[] {
  return [claudeCode, claudeDesktop, cursor, vsCode, codex, geminiCli, opencode].map((snippet) =>
    snippet(name, url, auth),
  );
}

function claudeCode(name: string, url: string, auth: HostAuth): Snippet {
  const header = auth === "key" ? ' --header "Authorization: Bearer $MANIFOLD_KEY"' : "";
  return {
    host: "Claude Code",
    instruction: {
      none: "Run this in a terminal.",
      key: "Set MANIFOLD_KEY to your key, then run this in the same terminal.",
      "sign-in": "Run this in a terminal, then sign in with /mcp in Claude Code.",
    }[auth],
    text: `claude mcp add --scope user --transport http ${name} ${shellQuoted(url)}${header}`,
  };
}

/** Its config file takes only commands, and its connectors call from Anthropic's network, not the person's. */
function claudeDesktop(name: string, url: string, auth: HostAuth): Snippet {
  const args = ["-y", "mcp-remote", url, ...(url.startsWith("http:") ? ["--allow-http"] : [])];
  // The space is in the variable, as an argument with one is split on Windows.
  const keyed = {
    args: [...args, "--header", "Authorization:${MANIFOLD_AUTH}"],
    env: { MANIFOLD_AUTH: "Bearer YOUR_KEY" },
  };
  const more = {
    none: "",
    key: " Put your key in place of YOUR_KEY.",
    "sign-in":
      " A browser opens to sign you in. If the URL is on the public internet, you can add it under Settings → Connectors instead.",
  }[auth];
  return {
    host: "Claude Desktop",
    instruction: `Add this to claude_desktop_config.json and restart. It needs Node.js, for the mcp-remote bridge.${more}`,
    text: json({ mcpServers: { [name]: { command: "npx", ...(auth === "key" ? keyed : { args }) } } }),
  };
}

function cursor(name: string, url: string, auth: HostAuth): Snippet {
  const headers = auth === "key" ? { Authorization: "Bearer ${env:MANIFOLD_KEY}" } : undefined;
  const more = {
    none: "",
    key: " Start Cursor with MANIFOLD_KEY set to your key.",
    "sign-in": " Cursor asks you to sign in.",
  }[auth];
  return {
    host: "Cursor",
    instruction: `Add this to ~/.cursor/mcp.json.${more}`,
    text: json({ mcpServers: { [name]: { url, headers } } }),
  };
}

function vsCode(name: string, url: string, auth: HostAuth): Snippet {
  const input = { type: "promptString", id: "manifold-key", description: "Manifold key", password: true };
  const headers = auth === "key" ? { Authorization: "Bearer ${input:manifold-key}" } : undefined;
  const more = { none: "", key: " VS Code asks for your key.", "sign-in": " VS Code asks you to sign in." }[
    auth
  ];
  return {
    host: "VS Code",
    instruction: `Add this to .vscode/mcp.json.${more}`,
    text: json({ servers: { [name]: { type: "http", url, headers } }, inputs: headers && [input] }),
  };
}

function codex(name: string, url: string, auth: HostAuth): Snippet {
  const variable = auth === "key" ? " --bearer-token-env-var MANIFOLD_KEY" : "";
  const more = {
    none: "",
    key: " Start Codex with MANIFOLD_KEY set to your key.",
    "sign-in": ` If no browser opens to sign you in, run codex mcp login ${name}.`,
  }[auth];
  return {
    host: "Codex",
    instruction: `Run this in a terminal.${more}`,
    text: `codex mcp add ${name} --url ${shellQuoted(url)}${variable}`,
  };
}

function geminiCli(name: string, url: string, auth: HostAuth): Snippet {
  const header = auth === "key" ? ' --header "Authorization: Bearer $MANIFOLD_KEY"' : "";
  return {
    host: "Gemini CLI",
    instruction: {
      none: "Run this in a terminal.",
      key: "Set MANIFOLD_KEY to your key, then run this in the same terminal.",
      "sign-in": `Run this in a terminal, then sign in with /mcp auth ${name} in Gemini CLI.`,
    }[auth],
    text: `gemini mcp add --scope user --transport http${header} ${name} ${shellQuoted(url)}`,
  };
}

/** The form of opencode 1, which opencode 2 reads too. */
function opencode(name: string, url: string, auth: HostAuth): Snippet {
  const keyed = auth === "key" && { oauth: false, headers: { Authorization: "Bearer {env:MANIFOLD_KEY}" } };
  const more = {
    none: "",
    key: " Start opencode with MANIFOLD_KEY set to your key.",
    "sign-in": ` Then sign in with opencode mcp auth ${name}.`,
  }[auth];
  return {
    host: "opencode",
    instruction: `Add this to ~/.config/opencode/opencode.json.${more}`,
    text: json({ mcp: { [name]: { type: "remote", url, ...keyed } } }),
  };
}
