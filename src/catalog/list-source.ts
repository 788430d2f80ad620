import { LRUCache } from "lru-cache";
import type { ServerConfig } from "../config/config.js";
import type { Call, Host } from "../protocol/call.js";
import type { Feature } from "../protocol/mcp.js";
import type { Notice, Owner } from "../protocol/notice.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import type { Profile } from "../protocol/profile.js";
import type { Log } from "../telemetry/log.js";
import type { Upstream } from "../upstream/upstream.js";
import { NO_AUTHORITY, type CredentialCacheKey } from "./credential-cache-key.js";

const MAX_OWNERS = 100_000;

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
  listProfileFor(profile: Profile): Profile {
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

  authorityOf(host: Host): CredentialCacheKey {
    const { credentials, identityHeaders } = this.config;
    if (!credentials && !identityHeaders) return NO_AUTHORITY;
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

  /** Sends a list request: on the owner's session if one is named, and otherwise on one that is nobody's. */
  list(call: Call, owner: Owner | undefined): Promise<Outcome> {
    return this.upstream.call({ ...call, forEveryone: !owner });
  }

  /** Keeps track of whose lists are their own, and gives what the notice means for the cached lists. */
  interpret(notice: Notice): Notice[] {
    if (!("owner" in notice) || !notice.owner) return [notice];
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
