import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import type { Node } from "jsonc-parser";
import { readAudit, readAuditDir } from "../telemetry/audit-config.js";
import { readAuth } from "../auth/config.js";
import { type BrokenServer, findBrokenServers, lastGoodServer } from "./broken-servers.js";
import type { Config } from "./config.js";
import { defaultDataDir } from "./data-dir.js";
import { readIncluded } from "./include/include.js";
import type { Included } from "./include/included.js";
import type { IncludedNames } from "../policy/check-patterns.js";
import { splitPattern } from "../util/pattern.js";
import { propertiesOf, readDocument } from "./reader/document.js";
import { readEnvFile } from "./reader/env-file.js";
import { Files } from "./reader/files.js";
import { ConfigError, type ConfigIssue } from "./reader/issue.js";
import { type ListenOptions, readListen } from "../downstream/http/config.js";
import { readGuards } from "../guards/config.js";
import { readResults } from "../results/config.js";
import { knownNames, readPolicy } from "../policy/config.js";
import { Secrets } from "./reader/secrets.js";
import { Section, type SectionOf } from "./reader/section.js";
import { LIMITS, TOP_LEVEL, HOMES } from "./schema.js";
import { readServerFilter } from "./server-filter.js";
import { readServerDefaults, readServers } from "./servers.js";
import { namespaceOf } from "./reader/slug.js";
import { readSecret, readStore } from "../store/config.js";
import { readHeaders } from "../upstream/kinds/http/headers.js";
import { Variables } from "./reader/variables.js";

export interface LoadOptions extends ListenOptions {
  readonly env: NodeJS.ProcessEnv;
  /** Stands in for the content of the file, which then need not exist. */
  readonly text?: string | undefined;
  /** Lets variables and files be missing. What is loaded then is for looking at, and cannot be served. */
  readonly noSecrets?: boolean | undefined;
  /** The config in force, from which a broken included file keeps its servers. */
  readonly running?: Config | undefined;
  /** Set when nothing will be served, so that a mistake stops no gateway. */
  readonly isCheck?: boolean;
}

export interface LoadedConfig {
  readonly config: Config;
  readonly warnings: ConfigIssue[];
}

/** Every error is within some server's entry, so a running gateway can apply the rest of the file. */
export class ServerEntriesError extends ConfigError {
  constructor(
    issues: readonly ConfigIssue[],
    /** The namespaces of those servers. */
    readonly servers: readonly string[],
    /** The config, in which each of those servers is as in `running` under its new filters, or is left out. */
    readonly rest: (running: Config) => LoadedConfig,
  ) {
    super(issues);
  }
}

/** The top level, ready to be read with all of its variables. */
export function openConfig(
  file: string,
  env: NodeJS.ProcessEnv,
  content?: string,
  noSecrets = false,
): { top: SectionOf<typeof TOP_LEVEL>; root: Node; dataDir: string } {
  const path = resolve(file);
  const { text, root, report } = readDocument(file, content);
  const files = new Files(dirname(path), env.HOME || env.USERPROFILE || homedir(), report);
  files.noSecrets = noSecrets;
  const secrets = new Secrets();

  // Variables come in three steps, as each may use the one before: the environment, `envFile`, `dataDir`.
  const fromEnv = Variables.of(env, { report, files, secrets });
  const written = Section.open(root, TOP_LEVEL, {
    text,
    report,
    files,
    secrets,
    variables: fromEnv,
    homes: HOMES,
  });
  if (written === undefined) throw new ConfigError(report.errors);
  const variables = fromEnv.backedBy(readEnvFile(written));
  const ownDataDir = written.withVariables(variables).find("dataDir");
  const dataDir = files.resolve(ownDataDir ?? defaultDataDir(path, files.home, env));
  return { top: written.withVariables(variables.withDataDir(dataDir)), root, dataDir };
}

/** Where the audit trail is, or was before it was switched off. Needs only the variables in that path. */
export function loadAuditDir(file: string, env: NodeJS.ProcessEnv): string {
  const { top, dataDir } = openConfig(file, env);
  const dir = readAuditDir(top, dataDir);
  const { errors } = top.context.report;
  if (errors.length > 0) throw new ConfigError(errors);
  return dir;
}

/** Reads and checks a config file, writing nothing. Throws a `ConfigError` that holds every error found. */
export function loadConfig(file: string, options: LoadOptions): LoadedConfig {
  const { env } = options;
  const path = resolve(file);
  const { top, root, dataDir } = openConfig(file, env, options.text, options.noSecrets);
  const { report, files, secrets } = top.context;

  const secret = readSecret(top);

  const listen = readListen(top, options);
  const auth = readAuth(top, options.stdio ? undefined : listen);
  const isAdmitted = readServerFilter(root, report);
  const limits = top.section("limits", LIMITS).getAll();
  const serversOptions = { auth, defaults: readServerDefaults(top, env) };
  const own = readServers(top, serversOptions, isAdmitted);
  const others = top.has("include")
    ? readIncluded(top, {
        ...serversOptions,
        file: path,
        dataDir,
        listen,
        limits,
        servers: own,
        running: options.running,
      })
    : undefined;
  const servers = [...own, ...(others?.servers ?? [])];
  for (const file of others?.included.files.values() ?? [])
    for (const each of file.secrets) secrets.add(each);
  const known = knownNames(top, auth, others && includedNames(others.included, options));
  const settings = {
    listen,
    auth,
    servers,
    included: others?.included,
    ...readPolicy(top, known, servers),
    guards: readGuards(top, known),
    results: readResults(top),
    audit: readAudit(top, dataDir, typeof auth === "object", readHeaders),
    store: readStore(top),
    limits,
    logLevel: top.get("logLevel"),
  };
  const config: Config = {
    file: path,
    files: [...new Set([path, ...files.paths])],
    dataDir,
    secret,
    ...settings,
    secrets: secrets.list(),
  };
  const { errors } = report;
  const warnings = [...report.warnings, ...(others?.warnings ?? [])];
  if (errors.length === 0) return { config, warnings };
  const broken = findBrokenServers(top, isAdmitted);
  if (!broken) throw new ConfigError(errors);
  const order = [...propertiesOf(top.at("mcpServers")), ...servers].map(({ name }) => namespaceOf(name));
  throw new ServerEntriesError(
    errors,
    broken.map(({ name }) => name),
    (running) => ({ config: withLastGood(config, order, broken, running), warnings }),
  );
}

/** A team that removes its server must stop no start and no reload. A name that is new to the rules is a slip. */
function includedNames({ names, errors }: Included, { running, isCheck }: LoadOptions): IncludedNames {
  if (!running) return { names, mayBeGone: () => !isCheck || errors.length > 0 };
  const ruled = [
    ...(running.access ?? []).flatMap(({ deny }) => deny),
    ...running.views.flatMap(({ exclude }) => exclude),
    ...[...running.rateLimits, ...running.guards].flatMap(({ on }) => on),
  ];
  const mayBeGone = (server: string): boolean =>
    ruled.some((pattern) => splitPattern(pattern).server === server) &&
    !running.servers.some(({ name, file }) => name === server && !file);
  return { names, mayBeGone };
}

function withLastGood(
  config: Config,
  order: readonly string[],
  broken: readonly BrokenServer[],
  running: Config,
): Config {
  const sound = config.servers.filter(({ name }) => !broken.some((each) => each.name === name));
  const kept = broken.flatMap((each) => lastGoodServer(each, running, config.auth) ?? []);
  // A kept server still holds secrets that the file may no longer name.
  const secrets = new Set([...config.secrets, ...(kept.length > 0 ? running.secrets : [])]);
  return {
    ...config,
    servers: [...sound, ...kept].sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name)),
    secrets: [...secrets].sort((a, b) => b.length - a.length),
  };
}
