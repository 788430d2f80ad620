import { readAddedHeaders } from "./added-headers.js";
import type { Config, ServerConfig } from "./config.js";
import { readCredentials } from "../auth/upstream/config.js";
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

interface ServersOptions {
  readonly env: NodeJS.ProcessEnv;
  readonly auth: Config["auth"];
}

interface ServerDefaults {
  readonly settings: CallSettings;
  readonly byKind: ReturnType<typeof readKindDefaults>;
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
  const written = top.section("defaults", DEFAULTS);
  const defaults = { settings: readSettings(written), byKind: readKindDefaults(written, options.env) };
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
    return readServer(name, server, defaults, options.auth) ?? [];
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
