import { readdirSync } from "node:fs";
import { posix, win32 } from "node:path";

export interface Machine {
  readonly platform: NodeJS.Platform;
  readonly home: string;
  /** The project's folder. */
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

/** The hosts whose files add up, so that one file can switch off a server that another defines. */
export type LayeredHost = "Claude Code" | "Codex" | "Copilot CLI" | "Gemini CLI" | "opencode" | "Zed";

interface Locations {
  readonly project: readonly string[];
  readonly user: readonly string[];
}

/** Where hosts keep their servers. A project's files come first, so that its servers keep their names. */
export function hostFiles(machine: Machine, list: (folder: string) => string[] = namesIn): string[] {
  const hosts = Object.values(locationsOn(machine, list));
  return [...new Set([...hosts.flatMap(({ project }) => project), ...hosts.flatMap(({ user }) => user)])];
}

/** The files in which a host may switch a server or a tool off. A later one overrides those before it. */
export function settingsFiles(host: LayeredHost, machine: Machine): string[] {
  const { platform, home, cwd, env } = machine;
  const { join } = foldersOn(machine);
  const { user, project } = locationsOn(machine, () => [])[host];
  if (host === "Copilot CLI")
    return ["config.json", "settings.json"].map((name) => join(user[0]!, "..", name));
  if (host === "Gemini CLI")
    return [...user, join(env.GEMINI_CLI_HOME || home, ".gemini", "mcp-server-enablement.json"), ...project];
  if (host !== "Claude Code") return [...user, ...project];
  const managed =
    platform === "win32"
      ? join(env.ProgramFiles || "C:\\Program Files", "ClaudeCode")
      : platform === "darwin"
        ? "/Library/Application Support/ClaudeCode"
        : "/etc/claude-code";
  return [
    ...user,
    join(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "settings.json"),
    join(cwd, ".claude", "settings.json"),
    join(cwd, ".claude", "settings.local.json"),
    join(managed, "managed-settings.json"),
  ];
}

function locationsOn(
  machine: Machine,
  list: (folder: string) => string[],
): Record<LayeredHost, Locations> & Record<string, Locations> {
  const { platform, home, cwd, env } = machine;
  const { join, settings, xdgConfig } = foldersOn(machine);
  const inEach = (folder: string, name: RegExp, ...path: string[]): string[] =>
    list(folder).flatMap((each) => (name.test(each) ? [join(folder, each, ...path)] : []));
  const inDotFolder = (...path: string[]): Locations => ({
    project: [join(cwd, ...path)],
    user: [join(home, ...path)],
  });
  const editors = ["Code", "Code - Insiders"].map((name) => join(settings, name, "User"));
  const ofExtension = (id: string, file: string): string[] =>
    [...editors, join(settings, "Cursor", "User")].map((editor) =>
      join(editor, "globalStorage", id, "settings", file),
    );
  const vsCode = (folder: string): string[] => [join(folder, "mcp.json"), join(folder, "settings.json")];
  const opencode = (folder: string): string[] => [
    join(folder, "opencode.json"),
    join(folder, "opencode.jsonc"),
  ];
  const desktop = ["Claude", "claude_desktop_config.json"];
  // Windows gives a packaged app a copy of AppData that is its own.
  const packages = join(env.LOCALAPPDATA || join(home, "AppData", "Local"), "Packages");
  const packaged =
    platform === "win32" ? inEach(packages, /^Claude_/, "LocalCache", "Roaming", ...desktop) : [];
  const zed =
    platform === "win32"
      ? join(settings, "Zed")
      : join(platform === "darwin" ? join(home, ".config") : xdgConfig, "zed");

  return {
    "Claude Desktop": { project: [], user: [...packaged, join(settings, ...desktop)] },
    "Claude Code": {
      project: [join(cwd, ".mcp.json")],
      user: [join(env.CLAUDE_CONFIG_DIR || home, ".claude.json")],
    },
    Cursor: inDotFolder(".cursor", "mcp.json"),
    "VS Code": {
      project: vsCode(join(cwd, ".vscode")),
      user: editors.flatMap((editor) => [
        ...vsCode(editor),
        ...inEach(join(editor, "profiles"), /./, "mcp.json"),
      ]),
    },
    Codex: {
      project: [join(cwd, ".codex", "config.toml")],
      user: [join(env.CODEX_HOME || join(home, ".codex"), "config.toml")],
    },
    "Copilot CLI": {
      project: [join(cwd, ".github", "mcp.json")],
      user: [join(env.COPILOT_HOME || join(home, ".copilot"), "mcp-config.json")],
    },
    "Gemini CLI": {
      project: [join(cwd, ".gemini", "settings.json")],
      user: [join(env.GEMINI_CLI_HOME || home, ".gemini", "settings.json")],
    },
    opencode: {
      project: [...opencode(cwd), ...opencode(join(cwd, ".opencode"))],
      user: [...opencode(join(xdgConfig, "opencode")), ...(env.OPENCODE_CONFIG ? [env.OPENCODE_CONFIG] : [])],
    },
    Zed: { project: [join(cwd, ".zed", "settings.json")], user: [join(zed, "settings.json")] },
    Windsurf: { project: [], user: [join(home, ".codeium", "windsurf", "mcp_config.json")] },
    Cline: { project: [], user: ofExtension("saoudrizwan.claude-dev", "cline_mcp_settings.json") },
    "Roo Code": {
      project: [join(cwd, ".roo", "mcp.json")],
      user: ofExtension("rooveterinaryinc.roo-cline", "mcp_settings.json"),
    },
    Kiro: inDotFolder(".kiro", "settings", "mcp.json"),
    "Amazon Q": {
      project: [join(cwd, ".amazonq", "mcp.json")],
      user: [join(home, ".aws", "amazonq", "mcp.json")],
    },
  };
}

function foldersOn({ platform, home, env }: Machine): {
  join: (...parts: string[]) => string;
  settings: string;
  xdgConfig: string;
} {
  const join = (...parts: string[]): string => (platform === "win32" ? win32 : posix).join(...parts);
  const xdgConfig = env.XDG_CONFIG_HOME || join(home, ".config");
  const settings =
    platform === "win32"
      ? env.APPDATA || join(home, "AppData", "Roaming")
      : platform === "darwin"
        ? join(home, "Library", "Application Support")
        : xdgConfig;
  return { join, settings, xdgConfig };
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
