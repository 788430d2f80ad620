import { readAddedHeaders } from "./added-headers.js";
import type { Config, ServerConfig } from "./config.js";
import { readCredentials } from "./credentials.js";
import { transportNamed } from "./dialects.js";
import type { Property } from "./reader/document.js";
import { readEnvFile } from "./reader/env-file.js";
import { readHttp } from "../upstream/kinds/http/config.js";
import { Section, type SectionOf } from "./reader/section.js";
import { DEFAULTS, SERVER, type TOP_LEVEL } from "./sections.js";
import { readSettings, type Settings } from "./settings.js";
import { fingerprint, namespaceOf } from "./reader/slug.js";
import { readStdio } from "../upstream/kinds/stdio/config.js";
import { readToolSettings } from "./tools.js";

type Server = SectionOf<typeof SERVER>;
type TransportType = ServerConfig["transport"]["type"];

const STDIO_ONLY = ["args", "env", "cwd"] as const;
const HTTP_ONLY = ["headers", "proxy", "ca"] as const;

interface ServersOptions {
  readonly baseline: ReadonlyMap<string, string>;
  readonly auth: Config["auth"];
}

export function readServers(
  top: SectionOf<typeof TOP_LEVEL>,
  options: ServersOptions,
  isAdmitted: (key: string) => boolean,
): ServerConfig[] {
  const { report } = top.context;
  if (!top.has("mcpServers")) {
    const fix = 'add "mcpServers": { "name": { "command": "..." } }';
    report.error(top.at("mcpServers"), '"mcpServers" is missing', fix);
  }
  const defaults = readSettings(top.section("defaults", DEFAULTS));
  const owners = new Map<string, Property>();

  return top.entries("mcpServers").flatMap((entry) => {
    const server = Section.open(entry.value, SERVER, top.context);
    // The values of a server that is off are never read, so its variables and files need not exist.
    if (!server || !isOn(server) || !isAdmitted(entry.name)) return [];

    const name = namespaceOf(entry.name);
    const owner = owners.get(name);
    if (owner) {
      const problem = `the namespace "${name}" is already used on line ${report.lineOf(owner.key)}`;
      report.error(entry.key, problem, "rename one of the two; case and punctuation do not tell names apart");
    } else {
      owners.set(name, entry);
    }
    return readServer(name, server, defaults, options) ?? [];
  });
}

export function isOn(server: Server): boolean {
  return !server.get("disabled") && server.get("enabled");
}

function readServer(
  name: string,
  written: Server,
  defaults: Settings,
  { baseline, auth }: ServersOptions,
): ServerConfig | undefined {
  const envFile = readEnvFile(written, written.context.files.workspace);
  const server = written.withVariables(written.context.variables.overriddenBy(envFile));
  const { proxy, ca, ...settings } = readSettings(server, defaults);
  const type = readTransportType(server);
  const options = {
    era: server.get("era"),
    prefix: server.get("prefix"),
    roots: server.get("roots") ?? type !== "stdio",
    ...readToolSettings(server),
  };
  if (type === undefined) return undefined;

  warnOfIdleKeys(server, type);
  const transport =
    type === "stdio"
      ? readStdio(server, { isolation: settings.isolation, baseline, envFile })
      : readHttp(server, { type, proxy, ca });
  const credentials = readCredentials(server, {
    isStdio: type === "stdio",
    urls: transport && transport.type !== "stdio" ? (transport.urls ?? [transport.url]) : [],
    isolation: settings.isolation,
    auth,
  });
  if (transport === undefined) return undefined;

  const added = readAddedHeaders(server, { transport, credentials, isolation: settings.isolation });
  return withFingerprint({ name, transport, credentials, ...added, ...options, ...settings }, auth);
}

export function withFingerprint(
  server: Omit<ServerConfig, "fingerprint" | "hasAuth">,
  auth: Config["auth"],
): ServerConfig {
  const { transport, credentials, tools } = server;
  // With one caller, `${caller}` could not be told from that caller's name written out.
  const launches = transport.type === "stdio" && [transport.launch("a"), transport.launch("b")];
  const exchanger = credentials?.type === "tokenExchange" && typeof auth === "object" && auth.oidc;
  return {
    ...server,
    hasAuth: typeof auth === "object",
    fingerprint: fingerprint(JSON.stringify([server, [...tools], launches, exchanger]), 32),
  };
}

function readTransportType(server: Server): TransportType | undefined {
  const fail = (key: "type" | "url" | "urls", problem: string, fix: string): undefined => {
    server.context.report.error(server.at(key), problem, fix);
    return undefined;
  };
  const hasCommand = server.has("command");
  const urlKey = server.has("urls") ? "urls" : "url";
  if (server.has("url") && server.has("urls"))
    return fail("urls", 'this server has both "url" and "urls"', 'put every address in "urls"');
  if (hasCommand === server.has(urlKey)) {
    const problem = `this server has ${hasCommand ? 'both "command" and' : 'neither "command" nor'} "${urlKey}"`;
    return fail(urlKey, problem, 'give "command" to run a program, or "url" to reach a server over HTTP');
  }

  const implied = hasCommand ? "stdio" : "http";
  const written = server.find("type");
  const type = written === undefined ? implied : transportNamed(written);
  if (type === undefined) {
    fail("type", '"type" names no transport that Manifold speaks', 'write "stdio", "http" or "sse"');
  } else if ((type === "stdio") !== hasCommand) {
    fail("type", `"type" does not go with "${hasCommand ? "command" : urlKey}"`, `write "${implied}"`);
  } else {
    return type;
  }
  // Reading on finds the server's other errors.
  return implied;
}

function warnOfIdleKeys(server: Server, type: TransportType): void {
  for (const key of type === "stdio" ? HTTP_ONLY : STDIO_ONLY) {
    // Hosts write empty ones on every server.
    if (!server.has(key) || server.at(key).children?.length === 0) continue;
    const [kind, other] = type === "stdio" ? ["command", "env"] : ["url", "headers"];
    const fix = `remove it; such a server takes its settings in "${other}"`;
    server.context.report.warn(server.at(key), `"${key}" has no effect on a server with a "${kind}"`, fix);
  }
}
