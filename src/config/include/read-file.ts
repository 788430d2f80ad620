import { findBrokenServers, type BrokenServer } from "../broken-servers.js";
import type { ServerConfig } from "../config.js";
import { revised } from "../fingerprint.js";
import { type Document, propertiesOf } from "../reader/document.js";
import { ConfigError, type ConfigIssue } from "../reader/issue.js";
import { looksRandom, Secrets } from "../reader/secrets.js";
import { Section, type SectionContext, type SectionOf } from "../reader/section.js";
import { namespaceOf } from "../reader/slug.js";
import { TOP_LEVEL } from "../schema.js";
import { readServers, type ServersOptions } from "../servers.js";
import { type FileGrants, LOCAL_ADDRESSES, serverKindFor, variableGrantsOf } from "./grants.js";

const MAX_SERVERS = 50;

export type NameRefusal = readonly [problem: string, fix: string];

export interface FileContents {
  readonly servers: readonly ServerConfig[];
  /** Absent if a mistake is not one server's alone, so that none of the file can be used. */
  readonly broken: readonly BrokenServer[] | undefined;
  readonly errors: readonly ConfigIssue[];
  readonly warnings: readonly ConfigIssue[];
  readonly secrets: readonly string[];
}

/** An included file whose names are known, and whose servers have yet to be read. */
export class IncludedFile {
  /** The namespaces of its entries, with those that are switched off. */
  readonly names: readonly string[];
  readonly #top: SectionOf<typeof TOP_LEVEL>;

  /** Throws a `ConfigError` if it does not hold a list of servers. */
  constructor(
    private readonly file: string,
    { root, text, report }: Document,
    private readonly grants: FileGrants,
    main: SectionContext,
  ) {
    const files = main.files.reportingTo(report);
    const variables = main.variables.restrictedTo(variableGrantsOf(grants), { report, files });
    const remoteOnly = !grants.allow.includes(LOCAL_ADDRESSES);
    const context = { ...main, text, report, files, variables, remoteOnly, secrets: new Secrets() };
    const top = Section.open(root, TOP_LEVEL, context);
    const node = top?.has("mcpServers") ? top.at("mcpServers") : undefined;
    const entries = propertiesOf(node);
    if (top && node?.type !== "object")
      report.error(node ?? root, "this file lists no servers", 'write { "mcpServers": { "name": ... } }');
    if (entries.length > MAX_SERVERS)
      report.error(entries[MAX_SERVERS]!.key, `this file has over ${MAX_SERVERS} servers`, "split it in two");
    if (!top || report.errors.length > 0) throw new ConfigError(report.errors);
    this.#top = top;
    this.names = entries.map(({ name }) => namespaceOf(name));
  }

  /** `whyTaken` gives the reason that this file cannot have a name, if there is one. */
  read(options: ServersOptions, whyTaken: (name: string) => NameRefusal | undefined): FileContents {
    const top = this.#top;
    const { report, secrets } = top.context;
    for (const { name, key } of propertiesOf(top.at("mcpServers"))) {
      const refusal = whyTaken(namespaceOf(name));
      if (refusal) report.error(key, ...refusal);
    }
    const isAdmitted = (key: string): boolean => whyTaken(namespaceOf(key)) === undefined;
    const kind = serverKindFor(this.grants, options.defaults.settings.listTimeoutMs);
    const read = readServers(top, options, isAdmitted, kind);
    const { errors, warnings } = report;
    const broken = errors.length > 0 ? findBrokenServers(top, isAdmitted, kind) : [];
    const sound = read.filter(({ name }) => broken?.every((each) => each.name !== name));
    return {
      servers: sound.map((server) => revised(server, { file: this.file }, options.auth)),
      broken,
      errors,
      warnings,
      // A file that could call any word a secret could blank that word out of the log and the audit trail.
      secrets: secrets.list().filter((secret) => this.grants.allow.length > 0 || looksRandom(secret)),
    };
  }
}
