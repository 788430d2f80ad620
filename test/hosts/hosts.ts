import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { onTestFinished } from "vitest";
import { TOOLS, type Desktop } from "./desktop.js";
import { TOOL } from "./model.js";

const PROMPT = "'What is the passphrase?'";

export interface RealHost {
  readonly package: string;
  /** Its heading on the gateway's page. */
  readonly label: string;
  /** Points it at the model, and turns its telemetry and update checks off. */
  prepare(desktop: Desktop, model: string): void;
  /** Does as the page says. With `allow`, that includes signing in, and `allow` is the person at the browser. */
  add(desktop: Desktop, snippet: string, allow?: () => Promise<void>): Promise<unknown>;
  /** Starts it anew and has it call the tool. Gives its answer. */
  ask(desktop: Desktop): Promise<string>;
}

const claudeCode: RealHost = {
  package: "@anthropic-ai/claude-code",
  label: "Claude Code",
  prepare(desktop, model) {
    Object.assign(desktop.env, {
      ANTHROPIC_BASE_URL: model,
      ANTHROPIC_API_KEY: "mock",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_TELEMETRY: "1",
      // The model would have to search for the tool first.
      ENABLE_TOOL_SEARCH: "false",
    });
  },
  async add(desktop, snippet, allow) {
    await desktop.run(snippet);
    if (allow) await Promise.all([desktop.run("claude mcp login manifold"), allow()]);
  },
  ask: (desktop) => desktop.run(`claude --print ${PROMPT} --allowedTools mcp__manifold`),
};

const codex: RealHost = {
  package: "@openai/codex",
  label: "Codex",
  prepare(desktop, model) {
    desktop.write(
      ".codex/config.toml",
      `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "${model}/v1"
`,
    );
  },
  add: (desktop, snippet, allow) => Promise.all([desktop.run(snippet), allow?.()]),
  // Codex starts its first turn without a server that is still connecting, unless that is required.
  ask: (desktop) =>
    desktop.run(`codex exec --skip-git-repo-check -c mcp_servers.manifold.required=true ${PROMPT}`),
};

const geminiCli: RealHost = {
  package: "@google/gemini-cli",
  label: "Gemini CLI",
  prepare(desktop, model) {
    Object.assign(desktop.env, {
      GOOGLE_GEMINI_BASE_URL: model,
      GEMINI_API_KEY: "mock",
      METADATA_SERVER_DETECTION: "none",
    });
    const settings = {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      security: { auth: { selectedType: "gemini-api-key" } },
      model: { name: "gemini-2.5-flash" },
    };
    desktop.write(".gemini/settings.json", JSON.stringify(settings));
    desktop.write(".gemini/trustedFolders.json", JSON.stringify({ [desktop.home]: "TRUST_FOLDER" }));
  },
  async add(desktop, snippet, allow) {
    await desktop.run(snippet);
    if (!allow) return;
    const terminal = desktop.open("gemini --prompt-interactive '/mcp auth manifold'");
    await terminal.shows("Do you want to continue?");
    terminal.type("\r");
    await allow();
    // Closed any sooner, it may be in the middle of a refresh, and lose the new token.
    await terminal.shows("Successfully authenticated and");
    await terminal.close();
  },
  ask: (desktop) => desktop.run(`gemini --prompt ${PROMPT} --allowed-tools mcp_manifold_vault__${TOOL}`),
};

const opencode: RealHost = {
  package: "opencode-ai",
  label: "opencode",
  prepare(desktop, model) {
    const provider = {
      anthropic: { options: { baseURL: `${model}/v1`, apiKey: "mock" }, models: { mock: {} } },
    };
    Object.assign(desktop.env, {
      OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider, model: "anthropic/mock", share: "disabled" }),
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      npm_config_offline: "true",
    });
  },
  async add(desktop, snippet, allow) {
    desktop.write(".config/opencode/opencode.json", snippet);
    if (allow) await Promise.all([desktop.run("opencode mcp auth manifold"), allow()]);
  },
  ask: (desktop) => desktop.run(`opencode run ${PROMPT}`),
};

/** An SDK client stands in for Claude Desktop, and starts the bridge as its config file says. */
const mcpRemote: RealHost = {
  package: "mcp-remote",
  label: "Claude Desktop",
  prepare(desktop) {
    Object.assign(desktop.env, { npm_config_offline: "true", npm_config_update_notifier: "false" });
  },
  async add(desktop, snippet, allow) {
    desktop.write("claude_desktop_config.json", snippet.replace("YOUR_KEY", desktop.env.MANIFOLD_KEY ?? ""));
    if (allow) await Promise.all([this.ask(desktop), allow()]);
  },
  async ask(desktop) {
    const { command, args, env } = JSON.parse(desktop.read("claude_desktop_config.json")).mcpServers.manifold;
    const client = new Client({ name: "desktop", version: "1" });
    onTestFinished(() => client.close());
    // In this folder npx finds the pinned version.
    const options = { command, args, env: { ...desktop.env, ...env }, cwd: TOOLS, stderr: "ignore" } as const;
    await client.connect(new StdioClientTransport(options));
    await desktop.beforeCall?.();
    const result = await client.callTool({ name: `vault__${TOOL}` });
    await client.close();
    return JSON.stringify(result);
  },
};

export const HOSTS = [claudeCode, codex, geminiCli, opencode, mcpRemote];
