import type { Shape } from "../../config/reader/keys.js";
import type { Section } from "../../config/reader/section.js";
import type { Template } from "../../config/reader/variables.js";
import type { HttpEndpoint } from "../../net/config.js";
import type { Era } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import type { SerialTools } from "../../resilience/serial-calls.js";
import type { Program } from "../../sandbox/settings.js";
import type { OpenTransport, TransportContext } from "./transport.js";

/** One way to reach an upstream: how its entry in the config is recognised and read. */
export interface UpstreamKind<Keys extends Shape = Shape, Defaults = unknown> {
  /** The value of an entry's `type`. */
  readonly type: string;
  /** What hosts write for it, in lower case and without punctuation. */
  readonly typeAliases?: readonly string[];
  /** An entry of this kind has exactly one of these keys. Messages name the kind by the first. */
  readonly markers: readonly [string, ...string[]];
  /** Completes 'give "command" ...'. */
  readonly purpose: string;
  /** The keys that it adds to a server's entry. Give a new one no zod default: see `fingerprintInput`. */
  readonly keys: Keys;
  /** Those of its keys that withhold tools. The server does not outlive a mistake in an entry that has one. */
  readonly restrictingKeys?: readonly string[];
  /** The keys that it adds to `defaults`. Kinds that share this object have it read once. */
  readonly defaults?: KindDefaults<Defaults>;
  /** Where its servers take a credential. Absent: they take none. */
  readonly credentialsIn?: "env" | "headers";
  /** Settings of a server that are different for this kind, unless its entry gives them. */
  readonly implies?: { readonly era?: Era; readonly trustAnnotations?: boolean };
  /** Gives `undefined` only after reporting an error. */
  read(entry: Section<Keys>, options: EntryOptions<Defaults>): TransportConfig | undefined;
}

export interface KindDefaults<Defaults, Keys extends Shape = Shape> {
  readonly keys: Keys;
  /** `env` is the gateway's own environment. */
  read(defaults: Section<Keys>, env: NodeJS.ProcessEnv): Defaults;
}

export interface EntryOptions<Defaults = unknown> {
  /** The server's namespace. */
  readonly name: string;
  readonly isolation: "auto" | "caller" | "shared" | "session";
  readonly hasAuth: boolean;
  /** The values in the entry's `envFile`. */
  readonly envFile: ReadonlyMap<string, Template>;
  readonly defaults: Defaults;
}

/** How one server is reached. It is all that the rest of the gateway knows of the server's kind. */
export interface TransportConfig {
  /** For showing to people. Decide by `traits`, never by this. */
  readonly type: string;
  readonly traits: Traits;
  /** Present if it is reached over HTTP, and so can use HTTP credentials. */
  readonly endpoint?: HttpEndpoint;
  /** Present if it is a program, which may have homes and be confined. */
  readonly program?: Program;
  /** What to try in the legacy era, when the server does not understand this transport's requests. */
  readonly fallback?: TransportConfig;
  /** The same server at each one of its addresses, if it has several. */
  readonly addresses?: readonly { readonly url: string; readonly transport: TransportConfig }[];
  /** A JSON value for each place that its credentials go to. A stored account is good only for these. */
  readonly destinations: readonly unknown[];
  /** The arguments and `name=value` pairs that the server is given. Secrets among them are hidden in its replies. */
  readonly givenValues: readonly string[];
  /**
   * JSON values that differ whenever the entry does. Stored lists are found by their hash, so a key that an entry
   * does not use must be `undefined` here, and the order of keys must stay.
   */
  readonly fingerprintInput: { readonly settings: object; readonly launches?: unknown };
  /** Called once for each server. */
  opener(context: TransportContext): OpenTransport;
  /** What `doctor` suggests for a failure to connect, if the cause is particular to this kind. */
  advise?(failure: Failure, hasCredentials: boolean): Advice | undefined;
  /** Whether the server needs this folder to exist. */
  usesFolder?(folder: string): boolean;
}

export interface Traits {
  /** Whether connecting starts a process, which is costly, can hang, and fails for its owner alone. */
  readonly startsProcess: boolean;
  /** Whether a modern server on it keeps no state between requests, so that all callers can share a session. */
  readonly canBeStateless: boolean;
  /** Whether each caller's process is started differently, by `${caller}`. */
  readonly differsByCaller: boolean;
  /** Whether it carries the legacy era alone, so that there is no era to detect. */
  readonly isLegacyOnly: boolean;
  /** Whether it asks nothing of hosts, so that one process serves a caller whatever their hosts declare. */
  readonly ignoresCapabilities?: boolean;
  /** Whether the gateway makes its lists itself, so that a list says nothing of a credential. */
  readonly listsLocally?: boolean;
  readonly serialTools?: SerialTools;
}

export type Advice = readonly [code: AdviceCode, fix: string];

export type AdviceCode =
  | "command_not_found"
  | "cannot_start"
  | "cannot_confine"
  | "wrong_path"
  | "exited"
  | "wrong_url"
  | "unknown_host"
  | "refused"
  | "tls"
  | "proxy"
  | "needs_sign_in"
  | "timeout"
  | "failed";
