import { readCredentials } from "../auth/upstream/read-credentials.js";
import { readAddedHeaders } from "./added-headers.js";
import type { Config, ServerConfig } from "./config.js";
import { withFingerprint } from "./fingerprint.js";
import { readKind, readKindDefaults, warnOfOtherKindsKeys } from "./kinds.js";
import type { Property } from "./reader/document.js";
import { readEnvFile } from "./reader/env-file.js";
import { Section, type SectionOf } from "./reader/section.js";
import { DEFAULTS, SERVER, type TOP_LEVEL } from "./schema.js";
import { readSettings, type CallSettings } from "./settings.js";
import { namespaceOf } from "./reader/slug.js";
import { readToolSettings } from "../catalog/config.js";

type Server = SectionOf<typeof SERVER>;

export interface ServersOptions {
  readonly auth: Config["auth"];
  readonly defaults: ServerDefaults;
}

interface ServerDefaults {
  readonly settings: CallSettings;
  readonly byKind: ReturnType<typeof readKindDefaults>;
}

export function readServerDefaults(top: SectionOf<typeof TOP_LEVEL>, env: NodeJS.ProcessEnv): ServerDefaults {
  const written = top.section("defaults", DEFAULTS);
  return { settings: readSettings(written), byKind: readKindDefaults(written, env) };
}

export function readServers(
  top: SectionOf<typeof TOP_LEVEL>,
  options: ServersOptions,
  isAdmitted: (key: string) => boolean,
  kind = SERVER,
): ServerConfig[] {
  const { report } = top.context;
  if (!top.has("mcpServers") && !top.has("include")) {
    const fix = 'add "mcpServers": { "name": { "command": "..." } }';
    report.error(top.at("mcpServers"), '"mcpServers" is missing', fix);
  }
  const owners = new Map<string, Property>();

  return top.entries("mcpServers").flatMap((entry) => {
    const server = Section.open(entry.value, kind, top.context);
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
    // Without a key that was refused, the rest would only give misleading errors.
    if (kind !== SERVER && report.errorsWithin(entry.value) > 0) return [];
    return readServer(name, server, options.defaults, options.auth) ?? [];
  });
}

export function isOn(server: Server): boolean {
  return !server.get("disabled") && server.get("enabled");
}

function readServer(
  name: string,
  written: Server,
  defaults: ServerDefaults,
  auth: Config["auth"],
): ServerConfig | undefined {
  const envFile = readEnvFile(written, written.context.files.workspace);
  const server = written.withVariables(written.context.variables.overriddenBy(envFile));
  const settings = readSettings(server, defaults.settings);
  const kind = readKind(server);
  const roots = server.get("roots");
  const options = {
    era: server.get("era", kind?.implies?.era),
    prefix: server.get("prefix"),
    ...readToolSettings(server, kind?.implies?.trustAnnotations),
  };
  if (kind === undefined) return undefined;

  warnOfOtherKindsKeys(server, kind);
  const { isolation } = settings;
  const transport = kind.read(server, {
    name,
    isolation,
    hasAuth: typeof auth === "object",
    envFile,
    defaults: defaults.byKind.get(kind.defaults),
  });
  const credentials = readCredentials(server, {
    kind,
    endpoint: transport?.endpoint,
    isShared: isolation === "shared",
    auth,
  });
  if (transport === undefined) return undefined;

  const added = readAddedHeaders(server, kind, { transport, credentials, isolation });
  return withFingerprint(
    {
      name,
      transport,
      credentials,
      roots: roots ?? !transport.traits.startsProcess,
      ...added,
      ...options,
      ...settings,
    },
    auth,
  );
}
