import type { CredentialSource } from "../auth/credential.js";
import { NO_AUTHORITY, type Authority } from "../catalog/authority.js";
import type { Host } from "../protocol/call.js";
import { GATEWAY } from "../protocol/caller.js";
import type { Era } from "../protocol/mcp.js";
import type { Owner } from "../protocol/notice.js";
import { ALL_CAPABILITIES, NO_CAPABILITIES, ROOTS, TASKS, type Profile } from "../protocol/profile.js";
import { SHARED_PLACE } from "./backend.js";
import { fixedSecretsOf, type FixedSecrets } from "./fixed-secrets.js";
import { LegacySide } from "./legacy-side.js";
import { Link, type LinkContext } from "./link.js";
import { Pass } from "./pass.js";
import { probeLegacySide } from "./probe.js";

/** The links to one upstream. It decides which of them a request travels on, and so who shares what. */
export class Links {
  /** Lists and listens for everyone. It also carries the calls of a stateless or `shared` upstream. */
  primary: Link;
  isClosed = false;
  readonly #legacySide: LegacySide;
  readonly #others = new Map<string, Link>();
  readonly #fixedSecrets: FixedSecrets;

  constructor(
    private readonly context: LinkContext,
    private readonly credentials: CredentialSource | undefined,
  ) {
    this.#fixedSecrets = fixedSecretsOf(context.config);
    this.#legacySide = new LegacySide(context.clock);
    this.primary = this.#newPrimary();
  }

  get era(): Era | undefined {
    const { dialect } = this.context.memory;
    return dialect === "sse" ? "legacy" : dialect;
  }

  /** All but the primary, by key. */
  get others(): ReadonlyMap<string, Link> {
    return this.#others;
  }

  /** Until the era is known, so is not who may share a connection. */
  get needsPrimary(): boolean {
    const { isPersonal, config } = this.context;
    if (this.era !== undefined || isPersonal || config.isolation === "shared") return false;
    return !this.primary.connection.adapter;
  }

  /** Something to wait for, if it is not yet known in which era this host is to be served. */
  chooseEraFor(host: Host): Promise<void> | undefined {
    if (!this.#mayPreferLegacy(host)) return undefined;
    return this.#legacySide.findOut(() => probeLegacySide(this.context, this.#passFor(host)));
  }

  profileFor(profile: Profile): Profile {
    return this.context.config.roots ? profile : profile & ~ROOTS;
  }

  listProfileFor(profile: Profile): Profile {
    if (this.era !== "legacy" || this.context.isPersonal) return this.profileFor(profile);
    return this.context.config.isolation === "shared" ? NO_CAPABILITIES : this.#linkProfile(profile);
  }

  ownerFor(host: Host): Owner | undefined {
    return this.#isShared(host) ? undefined : this.#ownerOf(host);
  }

  authorityOf(host: Host): Authority {
    if (!this.credentials) return NO_AUTHORITY;
    const { credentials, identityHeaders } = this.context.config;
    const { user, groups } = host.caller;
    const exchanged = credentials?.type === "tokenExchange" ? user?.token : undefined;
    return {
      rights: `${exchanged ?? ""} ${identityHeaders ? JSON.stringify([user?.name, groups]) : ""}`,
      token: (this.ownedBy(host) ?? this.primary).role.pass.credential?.token,
    };
  }

  placeOf(host: Host): string | undefined {
    if (this.#isStateless(host)) return undefined;
    return this.context.config.isolation === "shared" ? SHARED_PLACE : this.#keyOf(host);
  }

  at(key: string): Link | undefined {
    return key === SHARED_PLACE ? this.primary : this.#others.get(key);
  }

  /** The link that is this host's own, if it has one. */
  ownedBy(host: Host): Link | undefined {
    return this.#isShared(host) || this.#others.size === 0 ? undefined : this.#others.get(this.#keyOf(host));
  }

  forCalls(host: Host): Link {
    if (this.#isShared(host) || this.isClosed) return this.primary;
    const key = this.#keyOf(host);
    return this.#others.get(key) ?? this.#add(key, host, this.#profileOf(host));
  }

  forLists(host: Host, owner: Owner | undefined): Link {
    if (owner) return this.forCalls(host);
    const profile = this.era === "legacy" ? this.listProfileFor(host.profile) : NO_CAPABILITIES;
    if (profile === NO_CAPABILITIES || this.isClosed) return this.primary;
    return this.#others.get(`${profile}`) ?? this.#add(`${profile}`, undefined, profile);
  }

  /** Calls that are running on it may finish. */
  vacate(key: string): void {
    const link = key === SHARED_PLACE ? this.primary : this.#remove(key);
    if (link === this.primary && !this.isClosed) this.primary = this.#newPrimary();
    link?.retire();
  }

  endSession(host: Host): void {
    if (this.#sessionOf(host) !== undefined) void this.#remove(this.#keyOf(host))?.close();
  }

  /** No link is added after this. */
  removeAll(): Link[] {
    const links = [this.primary, ...this.#others.values()];
    this.isClosed = true;
    this.#others.clear();
    return links;
  }

  #mayPreferLegacy({ era }: Host): boolean {
    const { config } = this.context;
    return era === "legacy" && this.era === "modern" && !config.era && config.isolation !== "shared";
  }

  #prefersLegacy(host: Host): boolean {
    return this.#legacySide.isOffered && this.#mayPreferLegacy(host);
  }

  #isStateless(host: Host): boolean {
    const era = this.primary.connection.adapter?.era ?? this.era;
    return era === "modern" && this.context.config.transport.type === "http" && !this.#prefersLegacy(host);
  }

  #isShared(host: Host): boolean {
    const { isPersonal, config } = this.context;
    return !isPersonal && (config.isolation === "shared" || this.#isStateless(host));
  }

  #newPrimary(): Link {
    const isShared = this.context.config.isolation === "shared";
    return new Link(this.context, {
      owner: undefined,
      profile: isShared ? ALL_CAPABILITIES & ~ROOTS & ~TASKS : NO_CAPABILITIES,
      prefersLegacy: false,
      pass: this.#passFor(undefined),
      seat: isShared ? this.context.seatAt(SHARED_PLACE) : undefined,
      expire: undefined,
    });
  }

  /** Without a host, the link is nobody's. */
  #add(key: string, host: Host | undefined, profile: Profile): Link {
    const link = new Link(this.context, {
      owner: host && this.#ownerOf(host),
      profile,
      prefersLegacy: host !== undefined && this.#prefersLegacy(host),
      pass: this.#passFor(host),
      seat: host && this.context.seatAt(key),
      expire: () => this.vacate(key),
    });
    this.#others.set(key, link);
    return link;
  }

  #remove(key: string): Link | undefined {
    const link = this.#others.get(key);
    this.#others.delete(key);
    return link;
  }

  #passFor(host: Host | undefined): Pass {
    const own = this.context.isPersonal ? host : undefined;
    return new Pass(
      this.credentials,
      own?.caller ?? GATEWAY,
      own ? this.context.forwarding.forConnection(own) : {},
      this.#fixedSecrets,
    );
  }

  /**
   * A legacy upstream learns capabilities once, so hosts that differ in them cannot share a link. A personal
   * one's era is not known until a link is open, and the key must not change then.
   */
  #linkProfile(profile: Profile): Profile {
    const isAlike = this.era === "modern" && !this.context.isPersonal;
    return isAlike ? NO_CAPABILITIES : this.profileFor(profile) & ~TASKS;
  }

  #profileOf(host: Host): Profile {
    return this.#prefersLegacy(host)
      ? this.profileFor(host.profile) & ~TASKS
      : this.#linkProfile(host.profile);
  }

  #sessionOf({ session }: Host): string | undefined {
    return this.context.config.isolation === "session" ? session : undefined;
  }

  #keyOf(host: Host): string {
    const forwarded = this.context.forwarding.keyOf(host);
    const side = this.#prefersLegacy(host) ? "legacy " : "";
    return `${side}${this.#profileOf(host)} ${this.#sessionOf(host) ?? ""} ${forwarded} ${host.caller.id}`;
  }

  #ownerOf(host: Host): Owner {
    return { key: this.#keyOf(host), callerId: host.caller.id, session: this.#sessionOf(host) };
  }
}
