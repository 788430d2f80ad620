import { LRUCache } from "lru-cache";
import type { ServerConfig } from "../config/config.js";
import { compose, newCall, type Call, type Host } from "../protocol/call.js";
import type { Feature } from "../protocol/mcp.js";
import type { Notice, Owner } from "../protocol/notice.js";
import type { Failure } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import { deadline } from "../resilience/deadline.js";
import { resend } from "../resilience/resend.js";
import type { Log } from "../telemetry/log.js";
import { relayedProfile } from "../upstream/sharing.js";
import type { Upstream } from "../upstream/upstream.js";
import type { Clock } from "../util/clock.js";
import type { ListSender } from "./loaders.js";

const MAX_OWNERS = 100_000;

/** The credentials that an upstream is sent for a host. A private answer is reused only with the same. */
export interface CredentialCacheKey {
  /** What differs between one person's own tokens: the one that is exchanged, or the identity that is passed on. */
  readonly rights: string;
  /** The access token that was last in use. A new one makes an answer stale, but it is still this caller's. */
  readonly token: string | undefined;
}

export const NO_CREDENTIAL: CredentialCacheKey = { rights: "", token: undefined };

export function isSameCredential(one: CredentialCacheKey, other: CredentialCacheKey): boolean {
  return one.rights === other.rights && one.token === other.token;
}

export type CatalogNotice = Exclude<Notice, { kind: "session_reset" | "session_closed" }>;

interface OwnLists {
  /** One object for as long as the session lasts, so that what is cached under it goes with it. */
  readonly owner: Owner;
  /** The features whose lists have changed on the session, and so may differ from everyone else's. */
  readonly changed: Set<Feature>;
}

/** Where one server's lists come from for each host: a session that is everyone's, or the host's own. */
export class ListSource {
  /** Whether it is reached with each caller's own credential, so that nothing it says is shared. */
  readonly isPersonal: boolean;
  readonly #startsProcess: boolean;
  /** By the session's key. It is bounded, since a replica that dies does not say that its sessions have closed. */
  readonly #owners = new LRUCache<string, OwnLists>({ maxSize: MAX_OWNERS, sizeCalculation: () => 1 });

  constructor(
    readonly config: ServerConfig,
    private readonly upstream: Upstream,
    readonly log: Log,
  ) {
    this.isPersonal = upstream.status.isPersonal;
    this.#startsProcess = config.transport.traits.startsProcess;
  }

  get outage(): Failure | undefined {
    return this.upstream.status.outage;
  }

  get isDormant(): boolean {
    return this.upstream.status.isDormant;
  }

  /** What a shared list depends on. Hosts with the same value here may be given the same list. */
  listProfileOf({ profile }: Host): Profile {
    return profile & this.upstream.status.listCapabilities;
  }

  /** The owner of the session that this host's calls travel on, unless that is everyone's. */
  ownerFor(host: Host): Owner | undefined {
    return this.upstream.sessionOf(host).owner;
  }

  /** The same, if the host must list there. */
  listOwnerFor(host: Host, feature: Feature | undefined): Owner | undefined {
    if (this.isPersonal) return this.#listsOf(this.ownerFor(host)!).owner;
    if (!feature || this.#owners.size === 0) return undefined;
    const lists = this.#owners.get(this.ownerFor(host)?.key ?? "");
    return lists?.changed.has(feature) ? lists.owner : undefined;
  }

  credentialKeyOf(host: Host): CredentialCacheKey {
    const { credentials, identityHeaders } = this.config;
    if (!credentials && !identityHeaders) return NO_CREDENTIAL;
    const { user, groups } = host.caller;
    const exchanged = credentials?.type === "tokenExchange" ? user?.token : undefined;
    return {
      rights: `${exchanged ?? ""} ${identityHeaders ? JSON.stringify([user?.name, groups]) : ""}`,
      token: this.upstream.sessionOf(host).token,
    };
  }

  /** Whether listing for this host has to start a process first. */
  mustStartFor(host: Host, owner: Owner | undefined): boolean {
    // Otherwise a session has lists of its own only while it is open, here or on another replica.
    if (!this.#startsProcess || (owner && !this.isPersonal)) return false;
    return !this.upstream.sessionOf(host, !owner).isOpen;
  }

  /** The host as a list request carries it: at no endpoint, and with only the capabilities that are relayed. */
  hostToListAs(host: Host): Host {
    return { ...host, endpoint: undefined, profile: relayedProfile(this.config, host.profile) };
  }

  /** Sends list requests: on the owner's session if one is named, and otherwise on a shared one. */
  sender(host: Host, owner: Owner | undefined, clock: Clock): ListSender {
    const send = compose<Call>([deadline(this.config, clock), resend], (call) => this.upstream.call(call));
    return (method, params) => send(newCall(host, method, params, { forEveryone: !owner }));
  }

  /** Keeps track of whose lists are their own, and gives what the notice means for the cached lists. */
  interpret(notice: Notice): CatalogNotice[] {
    if (!("owner" in notice) || !notice.owner) return [notice as CatalogNotice];
    if (notice.kind === "list_changed") this.#listsOf(notice.owner).changed.add(notice.feature);
    const { owner = notice.owner, changed } = this.#owners.get(notice.owner.key) ?? {};
    if (notice.kind !== "session_reset" && notice.kind !== "session_closed") return [{ ...notice, owner }];
    // With the session's state gone, what changed there has changed back.
    const features = [...(changed ?? [])];
    changed?.clear();
    if (notice.kind === "session_closed" || !this.isPersonal) this.#owners.delete(owner.key);
    return features.map((feature) => ({ kind: "list_changed", feature, owner }));
  }

  #listsOf(owner: Owner): OwnLists {
    let lists = this.#owners.get(owner.key);
    if (!lists) this.#owners.set(owner.key, (lists = { owner, changed: new Set() }));
    return lists;
  }
}
