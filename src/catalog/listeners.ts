import type { Host } from "../protocol/call.js";
import { isNarrowed } from "../protocol/caller.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { Answer } from "../protocol/jsonrpc.js";
import type { Feature } from "../protocol/mcp.js";
import { isOwnedBy, type Owner } from "../protocol/notice.js";
import type { ListSource } from "./list-source.js";

/** The least time between two announcements of one feature to the same hosts. */
const ANNOUNCEMENT_GAP_MS = 250;
/** Hosts told between two turns of the event loop. */
const BATCH = 500;

/** A host that can be told things outside any call. */
export interface HostListener {
  readonly host: Host;
  listChanged(feature: Feature): void;
  log?(params: Json): void;
  canAnswer?(method: string, params: Json): boolean;
  ask?(method: string, params: Json, withdrawal: Cancellation): Promise<Answer>;
}

/** Sends upstreams' announcements, logs and questions to the hosts that they concern. */
export class HostListeners {
  readonly #byCaller = new Map<string, Set<HostListener>>();
  /** While an announcement's gap lasts: the servers that have changed since, by audience and feature. */
  readonly #pending = new Map<string, Set<string>>();

  /** `reaches` says whether a host may, at this moment, use anything of a server, or is listed a feature of it. */
  constructor(
    private readonly clock: Clock,
    private readonly reaches: (host: Host, server: string, feature?: Feature) => boolean,
    /** Applies guards to what a server says outside any call. `deliver` gets `undefined` if that fails. */
    readonly redact: (
      host: Host,
      server: string,
      params: Json,
      deliver: (params: Json | undefined) => void,
    ) => void,
  ) {}

  all(): HostListener[] {
    return [...this.#byCaller.values()].flatMap((group) => [...group]);
  }

  add(listener: HostListener): void {
    const { id } = listener.host.caller;
    this.#byCaller.set(id, (this.#byCaller.get(id) ?? new Set<HostListener>()).add(listener));
  }

  delete(listener: HostListener): void {
    const { id } = listener.host.caller;
    const listeners = this.#byCaller.get(id);
    if (listeners?.delete(listener) && listeners.size === 0) this.#byCaller.delete(id);
  }

  /** The first announcement goes at once. Those that follow it closely go as one. */
  announce(server: string, feature: Feature, owner: Owner | undefined): void {
    const key = owner ? `${feature} ${owner.session} ${owner.callerId}` : feature;
    const pending = this.#pending.get(key);
    if (pending) pending.add(server);
    else this.#announceNow(key, new Set([server]), feature, owner);
  }

  log(source: ListSource, owner: Owner, params: Json): void {
    for (const listener of this.#using(source, owner))
      this.redact(listener.host, source.config.name, params, (shown) => shown && listener.log?.(shown));
  }

  /** A host that uses the owner's connection and can answer, unless it would take a guess to pick one. */
  toAsk(source: ListSource, owner: Owner, method: string, params: Json): HostListener | undefined {
    const candidates = this.#using(source, owner).filter((listener) => listener.canAnswer?.(method, params));
    const newest = candidates.at(-1);
    return candidates.length === 1 || newest?.host.caller.authenticated ? newest : undefined;
  }

  /** What comes on a connection that a narrowed key shares with its owner may be about anything. */
  #using(source: ListSource, owner: Owner): HostListener[] {
    return [...(this.#byCaller.get(owner.callerId) ?? [])].filter(
      ({ host }) =>
        (owner.session !== undefined || !isNarrowed(host.caller)) &&
        this.reaches(host, source.config.name) &&
        source.ownerFor(host)?.key === owner.key,
    );
  }

  #announceNow(key: string, servers: Set<string>, feature: Feature, owner: Owner | undefined): void {
    const pending = new Set<string>();
    this.#pending.set(key, pending);
    this.clock.after(ANNOUNCEMENT_GAP_MS, () => {
      if (pending.size > 0) this.#announceNow(key, pending, feature, owner);
      else this.#pending.delete(key);
    });
    const audience = owner ? [...(this.#byCaller.get(owner.callerId) ?? [])] : this.all();
    const changed = [...servers];
    inBatches(audience, (listener) => {
      const { host } = listener;
      const isConcerned = !owner || isOwnedBy(owner, host);
      if (isConcerned && changed.some((server) => this.reaches(host, server, feature)))
        listener.listChanged(feature);
    });
  }
}

export function inBatches(
  audience: readonly HostListener[],
  tell: (listener: HostListener) => void,
  start = 0,
): void {
  for (const listener of audience.slice(start, start + BATCH)) tell(listener);
  if (start + BATCH < audience.length) setImmediate(inBatches, audience, tell, start + BATCH);
}
