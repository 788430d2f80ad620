import { basename, dirname, resolve } from "node:path";
import { findNodeAtLocation, type Node } from "jsonc-parser";
import { COMMENTS } from "../../config/dialects.js";
import { kindNamed } from "../../config/kinds.js";
import { type Document, type Property, propertiesOf } from "../../config/reader/document.js";
import { ConfigError } from "../../config/reader/issue.js";
import { sortKeys } from "../../config/reader/keys.js";
import { Report } from "../../config/reader/report.js";
import { SERVER, HOMES } from "../../config/schema.js";
import { readServerFilter } from "../../config/server-filter.js";
import { isRecord } from "../../util/is-record.js";
import { mapTexts, type ServerEntry } from "../edit/server-entry.js";
import { lacksCredential } from "../edit/sign-in.js";
import { fromCodex, fromOpencode, fromZed, type Translation } from "./formats.js";
import { type Data, dataOf, documentOf, listOf, objectAt, readHostDocument } from "./host-document.js";
import type { LayeredHost, Machine } from "./locations.js";
import { readSwitches, type Restrictions } from "./switches.js";

const SERVER_PATHS = [
  ["mcpServers"],
  ["servers"],
  ["mcp", "servers"],
  ["mcp.servers"],
  ["settings", "mcp", "servers"], // a .code-workspace file
  ["mcp_servers"],
  ["context_servers"],
];
const TRANSLATIONS: Partial<Record<LayeredHost, Translation>> = {
  Codex: fromCodex,
  opencode: fromOpencode,
  Zed: fromZed,
};
/** Every way in which a host, or the shell that started it, names the project's folder. */
const PROJECT_VARIABLE =
  /\$\{(?:env:)?(?:workspaceFolder|workspaceRoot|cwd|PWD|CLAUDE_PROJECT_DIR)(?::-[^{}]*)?\}|^\$PWD$/g;

export interface FoundServer {
  readonly name: string;
  readonly file: string;
  readonly entry: ServerEntry;
  /** Where the host starts it, unless its entry has a `cwd`. */
  readonly project: string;
  /** What was left behind or switched off, and why. */
  readonly notes: readonly string[];
  /** Whether a key that was left behind may be a misspelt protection. */
  readonly isDoubtful: boolean;
}

/** A host's servers in Manifold's spelling, as the host would run them in the project `machine.cwd`. */
export async function readHostFile(file: string, machine: Machine): Promise<FoundServer[]> {
  const document = await readHostDocument(file);
  const { root, report } = document;
  const host = hostOf(file, root);
  const isAdmitted = readServerFilter(root, report);
  const serversAt = (holder: Node | undefined): Property[] => {
    if (holder && holder.type !== "object" && holder.type !== "null" && holder.children?.length !== 0)
      report.error(holder, "these servers are not in an object", 'write { "name": { ... } }');
    return propertiesOf(holder).filter(
      ({ name, value }) => value.type === "object" || !COMMENTS.includes(name),
    );
  };
  const general = [
    ...SERVER_PATHS.flatMap((path) => serversAt(findNodeAtLocation(root, path))),
    ...(host === "opencode" ? opencodeServers(root) : []),
    // Such a file may be nothing but its servers.
    ...(/^\.?mcp\.json$/.test(basename(file)) ? serversAmong(root, ["command", "url"]) : []),
  ];
  // Claude Code keeps each project's own servers in the user's file.
  const projects = propertiesOf(findNodeAtLocation(root, ["projects"])).map(({ name, value }) => ({
    project: resolve(name),
    servers: serversAt(findNodeAtLocation(value, ["mcpServers"])),
  }));
  // A list of servers that cannot be read may be the one that switches some off.
  if (report.errors.length > 0) throw new ConfigError(report.errors);

  const groups = [
    ...projects.filter(({ project }) => project === machine.cwd),
    { project: machine.cwd, servers: general },
    ...projects.filter(({ project }) => project !== machine.cwd),
  ];
  const found: FoundServer[] = [];
  for (const { project, servers } of groups.filter((group) => group.servers.length > 0)) {
    const restrictionsOn = host && (await readSwitches(host, file, { ...machine, cwd: project }));
    for (const { name, value } of servers) {
      const { entry, notes, isDoubtful } = readServer(file, document, value, host && TRANSLATIONS[host]);
      const restrictions = restrictionsOn?.(name, entry);
      const offBy = restrictions?.offBy ?? (isAdmitted(name) ? undefined : "this file's lists of servers");
      const reasons = [
        ...(offBy === undefined ? [] : [`it is switched off by ${offBy}`]),
        ...(project === machine.cwd ? [] : [`it belongs to the project ${project}, so it is switched off`]),
      ];
      if (restrictions) restrictTools(entry, restrictions);
      if (reasons.length > 0) {
        delete entry.enabled;
        entry.disabled = true;
      }
      found.push({
        name,
        file,
        project,
        entry: anchored(entry, project),
        notes: [...reasons, ...notes],
        isDoubtful,
      });
    }
  }
  return found;
}

/** Told by content where that is possible, since `--from` may name a copy. */
function hostOf(file: string, root: Node): LayeredHost | undefined {
  const has = (...path: string[]): boolean => findNodeAtLocation(root, path) !== undefined;
  if (has("mcp_servers")) return "Codex";
  if (has("context_servers")) return "Zed";
  if (basename(file).startsWith("opencode.") || opencodeServers(root).length > 0) return "opencode";
  if (basename(file) === "mcp-config.json") return "Copilot CLI";
  if (basename(dirname(file)) === ".gemini") return "Gemini CLI";
  if ([".mcp.json", ".claude.json"].includes(basename(file)) || has("projects")) return "Claude Code";
  return undefined;
}

/** opencode has its servers right under "mcp", where other hosts have settings. */
function opencodeServers(root: Node): Property[] {
  return serversAmong(findNodeAtLocation(root, ["mcp"]), ["type", "command", "url", "enabled"]);
}

/** The members that have one of `keys` as a setting, and not as the name of a server. */
function serversAmong(holder: Node | undefined, keys: readonly string[]): Property[] {
  return propertiesOf(holder).filter(({ value }) =>
    propertiesOf(value).some((key) => keys.includes(key.name) && key.value.type !== "object"),
  );
}

function readServer(
  file: string,
  document: Document,
  written: Node,
  translate: Translation | undefined,
): Pick<FoundServer, "entry" | "notes" | "isDoubtful"> {
  const { text, root } = translate
    ? documentOf(file, translate(objectAt(dataOf(written, document.text)), file))
    : { text: document.text, root: written };
  const { oauth, auth } = objectAt(dataOf(root, text));
  const signIn = [oauth, auth].find(isRecord);
  const wantsOAuth = signIn !== undefined && signIn.enabled !== false;

  const issues = new Report(file, text);
  const keys = [...sortKeys(root, SERVER, issues, HOMES)].map(([key, { value }]) => [
    key,
    dataOf(value, text, key),
  ]);
  const entry = tidied(Object.fromEntries(keys) as ServerEntry);
  const notes = [...issues.errors, ...issues.warnings]
    .filter(({ problem }) => !(wantsOAuth || oauth === false) || !/^"o?auth"/.test(problem))
    .map(({ problem, fix }) => `${problem} (${fix})`);
  if (wantsOAuth && lacksCredential(entry)) {
    entry.credentials = credentialsFor(signIn);
    const hasClient = Object.keys(signIn).some((key) => /^client_?id$/i.test(key));
    notes.push(
      'it signs in by OAuth, so it has "credentials": { "type": "oauth" }' +
        (hasClient
          ? '. Its client is the host\'s: register one for the gateway, and add "clientId" there'
          : ""),
    );
  }
  return { entry, notes, isDoubtful: issues.errors.length > 0 };
}

function credentialsFor({ scopes, scope, resource }: Data): Data {
  const asked = listOf(scopes ?? scope).flatMap((each) => String(each).match(/\S+/g) ?? []);
  return { type: "oauth", ...(asked.length > 0 && { scopes: asked }), ...(resource ? { resource } : {}) };
}

function restrictTools(entry: ServerEntry, { includeTools, excludeTools }: Restrictions): void {
  if (includeTools) entry.includeTools = includeTools;
  if (excludeTools.size > 0)
    entry.excludeTools = [...new Set([...listOf(entry.excludeTools), ...excludeTools])];
}

/** Drops what says nothing, so that two hosts' entries for one server are equal. */
function tidied(entry: ServerEntry): ServerEntry {
  const saysNothing = (key: string, value: unknown): boolean => {
    if (key === "type") return kindNamed(String(value))?.type === (entry.url ? "http" : "stdio");
    if (key === "disabled" || key === "enabled") return value === (key === "enabled");
    return key !== "includeTools" && typeof value === "object" && Object.keys(value ?? {}).length === 0;
  };
  return Object.fromEntries(Object.entries(entry).filter(([key, value]) => !saysNothing(key, value)));
}

/** Makes the entry mean the same from any folder, and with no editor to fill anything in. */
function anchored(written: ServerEntry, project: string): ServerEntry {
  const entry = mapTexts(written, (text) =>
    text
      .replace(PROJECT_VARIABLE, () => project)
      .replaceAll("${workspaceFolderBasename}", () => basename(project))
      .replaceAll("${env:", "${")
      .replace(
        /\$\{input:([\w.-]+)\}/g,
        (_, id: string) => `\${INPUT_${id.replace(/\W/g, "_").toUpperCase()}}`,
      ),
  );
  for (const key of ["cwd", "envFile", "ca"]) {
    const path = entry[key];
    if (typeof path === "string" && !/^[~$]/.test(path)) entry[key] = resolve(project, path);
  }
  return entry;
}
