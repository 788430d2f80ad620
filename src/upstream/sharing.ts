import type { ServerConfig } from "../config/config.js";
import type { Host } from "../protocol/call.js";
import type { Owner } from "../protocol/notice.js";
import { ALL_CAPABILITIES, NO_CAPABILITIES, ROOTS, TASKS, type Profile } from "../protocol/profile.js";
import type { ForwardedHeaders } from "./forwarded-headers.js";
import type { Detected } from "./handshake.js";
import { SHARED_KEY, type AffinityKey } from "./upstream.js";

/** The part of a host's capabilities that a server is told of. */
export function relayedProfile({ roots, transport }: ServerConfig, profile: Profile): Profile {
  if (transport.traits.ignoresCapabilities) return NO_CAPABILITIES;
  return roots ? profile : profile & ~ROOTS;
}

/** Decides which hosts share a session with one server. */
export class Sharing {
  /**
   * With no `isolation` set, each open host session has its own session, and a new one takes over a session
   * that its caller has left. A process that differs by caller may keep a file, so a caller has only one.
   */
  readonly reusesSessions: boolean;
  /** Such a process is told the capabilities of the host that starts it, and serves the caller's other hosts too. */
  readonly #isOnePerCaller: boolean;
  readonly #canBeStateless: boolean;

  constructor(
    private readonly config: ServerConfig,
    private readonly isPersonal: boolean,
    private readonly detected: Detected,
    private readonly forwarding: ForwardedHeaders,
  ) {
    const { canBeStateless, differsByCaller } = config.transport.traits;
    this.#canBeStateless = canBeStateless;
    this.#isOnePerCaller = config.isolation === "auto" && differsByCaller;
    this.reusesSessions = config.isolation === "auto" && !differsByCaller;
  }

  /** Whether the era has to be found before it is known who may share a session. */
  get dependsOnUnknownEra(): boolean {
    return this.detected.era === undefined && !this.isPersonal && this.config.isolation !== "shared";
  }

  /** What the primary session tells a legacy server that its client can do. */
  get primaryProfile(): Profile {
    return this.config.isolation === "shared" ? ALL_CAPABILITIES & ~ROOTS & ~TASKS : NO_CAPABILITIES;
  }

  get listCapabilities(): Profile {
    const relayed = relayedProfile(this.config, ALL_CAPABILITIES);
    if (this.detected.era !== "legacy" || this.isPersonal) return relayed;
    return this.config.isolation === "shared" ? NO_CAPABILITIES : relayed & ~TASKS;
  }

  /** The profile of the session on which a host's lists are fetched for everyone. Only a legacy server has several. */
  listingProfileOf({ profile }: Host): Profile {
    return this.detected.era === "legacy" ? profile & this.listCapabilities : NO_CAPABILITIES;
  }

  affinityOf(host: Host): AffinityKey {
    if (this.#isStateless(host)) return undefined;
    return this.config.isolation === "shared" ? SHARED_KEY : this.groupOf(host);
  }

  /** The key of a host's own session, or `undefined` if its calls travel on the primary one. */
  ownKeyOf(host: Host): string | undefined {
    const isShared = !this.isPersonal && (this.config.isolation === "shared" || this.#isStateless(host));
    return isShared ? undefined : this.#keyOf(host, this.hostSessionOf(host));
  }

  ownerOf(host: Host, key: string): Owner {
    return { key, affinity: this.groupOf(host), callerId: host.caller.id, session: this.hostSessionOf(host) };
  }

  /** Set if the host session has an upstream session to itself. */
  hostSessionOf(host: Host): string | undefined {
    const isOwn = this.config.isolation === "session" || (this.reusesSessions && !this.#isStateless(host));
    return isOwn ? host.session : undefined;
  }

  /** The key of the sessions that can pass from one of a caller's host sessions to the next. */
  groupOf(host: Host): string {
    return this.#keyOf(host, this.reusesSessions ? undefined : this.hostSessionOf(host));
  }

  /**
   * A legacy server learns capabilities once, so hosts that differ in them cannot share a session. A personal
   * one's era is not known until a session is open, and the key must not change then.
   */
  profileOf(host: Host): Profile {
    const isAlike = this.detected.era === "modern" && !this.isPersonal && !this.prefersLegacy(host);
    return isAlike ? NO_CAPABILITIES : relayedProfile(this.config, host.profile) & ~TASKS;
  }

  /** Whether the host would be served by the legacy side of a modern server, if it has one. */
  mayPreferLegacy({ era }: Host): boolean {
    const { config, detected } = this;
    return era === "legacy" && detected.era === "modern" && !config.era && config.isolation !== "shared";
  }

  prefersLegacy(host: Host): boolean {
    return this.detected.legacySide.isOffered && this.mayPreferLegacy(host);
  }

  #isStateless(host: Host): boolean {
    return this.detected.era === "modern" && this.#canBeStateless && !this.prefersLegacy(host);
  }

  #keyOf(host: Host, session: string | undefined): string {
    const side = this.prefersLegacy(host) ? "legacy " : "";
    const kind = this.#isOnePerCaller ? NO_CAPABILITIES : `${side}${this.profileOf(host)}`;
    return `${kind} ${session ?? ""} ${this.forwarding.keyOf(host)} ${host.caller.id}`;
  }
}
