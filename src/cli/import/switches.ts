import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ConfigError } from "../../config/reader/issue.js";
import { escapeRegExp } from "../../util/text.js";
import type { ServerEntry } from "../edit/server-entry.js";
import { type Data, dataOf, listOf, objectAt, readHostDocument } from "./host-document.js";
import { type LayeredHost, type Machine, settingsFiles } from "./locations.js";

/** A server as its host knows it. */
interface HostServer {
  readonly name: string;
  readonly entry: ServerEntry;
  readonly file: string;
  readonly project: string;
}

/** What a host's settings say against one server. */
export interface Restrictions {
  /** The setting that switches it off, and the file that holds it. */
  offBy?: string;
  includeTools?: string[];
  readonly excludeTools: Set<string>;
}

/** Adds what one file says. `switchOff` is given the setting's name. */
type Reader = (settings: Data, server: HostServer, found: FoundSwitches) => void;

interface FoundSwitches {
  readonly file: string;
  readonly restrictions: Restrictions;
  switchOff(setting: string): void;
}

/** Reads all of a host's settings for a project, `file` among them. */
export async function readSwitches(
  host: LayeredHost,
  file: string,
  machine: Machine,
): Promise<(name: string, entry: ServerEntry) => Restrictions> {
  const layers: [string, Data][] = [];
  for (const each of new Set([...settingsFiles(host, machine).filter((path) => existsSync(path)), file])) {
    try {
      const { root, text } = await readHostDocument(each);
      layers.push([each, objectAt(dataOf(root, text))]);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      if (error.issues[0]!.problem.endsWith("is empty")) continue;
      return () => ({ offBy: `whatever ${each} says, as it cannot be read`, excludeTools: new Set() });
    }
  }
  return (name, entry) => {
    const restrictions: Restrictions = { excludeTools: new Set() };
    for (const [layer, settings] of layers) {
      const switchOff = (setting: string): void => void (restrictions.offBy = `${setting} in ${layer}`);
      READERS[host](
        settings,
        { name, entry, file, project: machine.cwd },
        { file: layer, restrictions, switchOff },
      );
    }
    return restrictions;
  };
}

const READERS: Readonly<Record<LayeredHost, Reader>> = {
  "Claude Code"(settings, server, found) {
    const { name, file, project } = server;
    const ofProject = Object.entries(objectAt(settings.projects))
      .filter(([folder]) => [project, repositoryOf(project)].includes(resolve(folder)))
      .map(([, each]) => objectAt(each));
    const lists = [
      "disabledMcpServers",
      ...(basename(file) === ".mcp.json" ? ["disabledMcpjsonServers"] : []),
    ];
    for (const key of lists)
      if ([settings, ...ofProject].some((each) => listOf(each[key]).includes(name)))
        found.switchOff(`"${key}"`);

    const isListed = (list: unknown): boolean =>
      listOf(list).some((rule) => namesServer(objectAt(rule), server));
    if (isListed(settings.deniedMcpServers)) found.switchOff('"deniedMcpServers"');
    if (settings.allowedMcpServers && !isListed(settings.allowedMcpServers))
      found.switchOff('"allowedMcpServers"');

    const own = `mcp__${name.replace(/[^\w-]/g, "_")}`;
    for (const rule of listOf(objectAt(settings.permissions).deny))
      denyTools(rule === own ? `${own}__*` : String(rule), `${own}__`, found);
  },

  Codex(settings, { name }, found) {
    const server = objectAt(settings, "mcp_servers", name);
    readEnabled(server, found);
    for (const tool of listOf(server.disabled_tools)) found.restrictions.excludeTools.add(String(tool));
    if (server.enabled_tools) found.restrictions.includeTools = listOf(server.enabled_tools).map(String);
  },

  "Copilot CLI"(settings, { name }, found) {
    if (listOf(settings.disabledMcpServers).includes(name)) found.switchOff('"disabledMcpServers"');
  },

  "Gemini CLI"(settings, { name }, found) {
    const id = (text: unknown): string => String(text).trim().toLowerCase();
    const isListed = (list: unknown): boolean => listOf(list).map(id).includes(id(name));
    const { allowed = settings.allowMCPServers, excluded = settings.excludeMCPServers } = objectAt(
      settings.mcp,
    );
    if (isListed(excluded)) found.switchOff("the excluded servers");
    if (allowed && !isListed(allowed)) found.switchOff("the allowed servers");
    if (
      basename(found.file) === "mcp-server-enablement.json" &&
      objectAt(settings, id(name)).enabled === false
    )
      found.switchOff('"enabled"');
    for (const tool of listOf(objectAt(settings.tools).exclude ?? settings.excludeTools))
      for (const prefix of [`${name}__`, `mcp_${name}_`]) denyTools(String(tool), prefix, found);
  },

  opencode(settings, { name }, found) {
    readEnabled(objectAt(settings, "mcp", name), found);
    const prefix = `${name.replace(/[^\w-]/g, "_")}_`;
    const { tools, permission } = settings;
    const permissions = typeof permission === "string" ? { "*": permission } : objectAt(permission);
    // The last rule that matches a tool decides.
    let denials: string[] = [];
    for (const [pattern, rule] of [...Object.entries(objectAt(tools)), ...Object.entries(permissions)]) {
      const coversAll = pattern.endsWith("*") && prefix.startsWith(pattern.slice(0, -1));
      if (rule === false || rule === "deny" || objectAt(rule)["*"] === "deny") denials.push(pattern);
      else denials = coversAll ? [] : denials.filter((each) => each !== pattern);
    }
    for (const pattern of denials) denyTools(pattern, prefix, found);
  },

  Zed(settings, { name }, found) {
    readEnabled(objectAt(settings, "context_servers", name), found);
    const agent = objectAt(settings.agent);
    const { default_profile: chosen } = agent;
    const profile = objectAt(agent, "profiles", typeof chosen === "string" ? chosen : "write");
    const tools = Object.entries(objectAt(profile, "context_servers", name, "tools"));
    for (const [tool, isOn] of tools) if (!isOn) found.restrictions.excludeTools.add(tool);
    if (profile.enable_all_context_servers === false) {
      const on = tools.flatMap(([tool, isOn]) => (isOn ? [tool] : []));
      if (on.length > 0) found.restrictions.includeTools = on;
      else found.switchOff("the agent's default profile");
    }
    for (const [tool, rule] of Object.entries(objectAt(agent, "tool_permissions", "tools")))
      if (objectAt(rule).default === "deny") denyTools(tool, `mcp:${name}:`, found);
  },
};

/** A project's entry may consist of this key alone, to switch the user's server of that name. */
function readEnabled({ enabled }: Data, found: FoundSwitches): void {
  if (enabled === false) found.switchOff('"enabled"');
}

/**
 * A host denies tools by its own names for them, which start with `prefix`. `excludeTools` takes no pattern,
 * so one that could match any of a server's tools switches the whole server off.
 */
function denyTools(pattern: string, prefix: string, found: FoundSwitches): void {
  const [start = "", ...afterWildcards] = pattern.split(/[*?]/);
  if (afterWildcards.length === 0) {
    if (pattern.startsWith(prefix)) found.restrictions.excludeTools.add(pattern.slice(prefix.length));
  } else if (start.startsWith(prefix) || prefix.startsWith(start)) {
    found.switchOff(`the denial of ${JSON.stringify(pattern)}`);
  }
}

function namesServer({ serverName, serverCommand, serverUrl }: Data, { name, entry }: HostServer): boolean {
  if (typeof serverUrl === "string") {
    const literals = serverUrl.split("*").map(escapeRegExp);
    return entry.url !== undefined && new RegExp(`^${literals.join(".*")}(/|$)`, "i").test(entry.url);
  }
  return serverName === name || isDeepStrictEqual(serverCommand, [entry.command, ...listOf(entry.args)]);
}

/** Claude Code files its choices under the repository's root, from whichever folder of it they were made. */
function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}
