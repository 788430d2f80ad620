import { randomUUID } from "node:crypto";
import type { Handler, Host, RoutedCall } from "../protocol/call.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import { copyOf } from "../json/reader.js";
import * as mcp from "../protocol/mcp.js";
import { cancelled, complete, type Outcome } from "../protocol/outcome.js";
import { detached } from "../util/text.js";
import type { Cache, CacheCounts, Sized } from "./cache.js";
import { hintMembers, hintsOf } from "./hints.js";
import { isSameCredential, type CredentialCacheKey, type ListSource } from "./list-source.js";

/** The members of `_meta` that cannot change what is read, or are in the key by way of the profile. */
const INERT_META: ReadonlySet<string> = new Set([
  "progressToken",
  "traceparent",
  "tracestate",
  "baggage",
  mcp.META_VERSION,
  mcp.META_CLIENT_INFO,
  mcp.META_CAPABILITIES,
  mcp.META_LOG_LEVEL,
]);

/** What a read takes beyond its text, as measured: most of it is the record of its URI. */
const RECORD_BYTES = 1024;

interface Read extends Sized {
  readonly result: Json;
  readonly expiresAt: number;
  /** Set if it is private. */
  readonly credentialKey: CredentialCacheKey | undefined;
}

/** What is cached or being fetched for one URI, so that an update can reach all of it. */
interface Resource {
  readonly keys: Set<string>;
  readonly fetches: Map<string, Promise<unknown>>;
  running: number;
}

/** One upstream's `resources/read` results. They are never served stale. */
export class ReadCache {
  readonly counts: CacheCounts = { hits: 0, misses: 0 };
  readonly #resources = new Map<string, Resource>();
  /** Not the server's name, which it shares with the server that it replaced. */
  readonly #id = randomUUID().slice(0, 18);
  /** Waiting for another's fetch only delays a read that then cannot be shared. */
  #isWorthJoining = true;

  constructor(
    private readonly source: ListSource,
    private readonly cache: Cache,
    private readonly clock: Clock,
  ) {}

  /** A result's hints come back as they now stand. */
  async read(call: RoutedCall, next: Handler<RoutedCall>): Promise<Outcome> {
    if (!isCacheable(call)) return hinted(await next(call), 0, true);
    const uri = detached(call.target.name);
    const { host } = call;
    const owner = this.source.ownerFor(host);
    const sharedKey = `read ${this.#id} ${host.profile} ${uri.length} ${uri}`;
    const ownKey = `${sharedKey} ${owner?.key ?? host.caller.id}`;

    const running = this.#isWorthJoining ? this.#resources.get(uri)?.fetches.get(ownKey) : undefined;
    if (running) await call.cancellation.race(running);
    if (call.cancellation.reason) return cancelled(false);
    const cached = this.#fresh(ownKey, host) ?? this.#fresh(sharedKey, host);
    this.counts[cached ? "hits" : "misses"]++;
    if (cached)
      return hinted(
        complete(cached.result),
        cached.expiresAt - this.clock.monotonic(),
        !!cached.credentialKey,
      );

    const resource = this.#resources.get(uri) ?? { keys: new Set<string>(), fetches: new Map(), running: 0 };
    this.#resources.set(uri, resource);
    resource.running++;
    const fetch = next(call).then(async (outcome) => {
      if (outcome.kind !== "complete") return outcome;
      const hints = hintsOf(outcome.result, this.source.config);
      const isPrivate = hints.isPrivate || owner !== undefined;
      const copy = hints.ttlMs > 0 ? await copyOf(outcome.result) : undefined;
      // An update during the fetch has put another record, or none, in this one's place.
      const ttlMs = this.#resources.get(uri) === resource ? hints.ttlMs : 0;
      this.#isWorthJoining = hints.ttlMs > 0;
      if (copy && ttlMs > 0) {
        const credentialKey = isPrivate ? this.source.credentialKeyOf(host) : undefined;
        this.#keep(uri, resource, isPrivate ? ownKey : sharedKey, copy, ttlMs, credentialKey);
      }
      return hinted(outcome, ttlMs, isPrivate);
    });
    resource.fetches.set(ownKey, fetch);
    try {
      return await fetch;
    } finally {
      if (resource.fetches.get(ownKey) === fetch) resource.fetches.delete(ownKey);
      resource.running--;
      this.#tidy(uri, resource);
    }
  }

  invalidate(uri: string): void {
    const resource = this.#resources.get(uri);
    this.#resources.delete(uri);
    for (const key of resource?.keys ?? []) this.cache.delete(key);
  }

  clear(): void {
    for (const uri of this.#resources.keys()) this.invalidate(uri);
  }

  /** Drops one caller's own reads, whose keys end with their id, and any read that is on its way. */
  forget(callerId: string): void {
    for (const [uri, { keys, running }] of this.#resources) {
      if (running > 0) this.invalidate(uri);
      else for (const key of keys) if (key.endsWith(` ${callerId}`)) this.cache.delete(key);
    }
  }

  #fresh(key: string, host: Host): Read | undefined {
    const read = this.cache.get(key) as Read | undefined;
    if (read?.credentialKey && !isSameCredential(read.credentialKey, this.source.credentialKeyOf(host)))
      return undefined;
    if (!read || read.expiresAt > this.clock.monotonic()) return read;
    this.cache.delete(key);
    return undefined;
  }

  #keep(
    uri: string,
    resource: Resource,
    key: string,
    result: Json,
    ttlMs: number,
    credentialKey: CredentialCacheKey | undefined,
  ): void {
    const dropped = (): void => {
      resource.keys.delete(key);
      this.#tidy(uri, resource);
    };
    const expiresAt = this.clock.monotonic() + ttlMs;
    const read: Read = {
      result,
      bytes: 2 * result.byteLength + RECORD_BYTES + uri.length,
      expiresAt,
      credentialKey,
      dropped,
    };
    if (this.cache.set(key, read).has(key)) resource.keys.add(key);
  }

  #tidy(uri: string, resource: Resource): void {
    const isUnused = resource.running === 0 && resource.keys.size === 0;
    if (isUnused && this.#resources.get(uri) === resource) this.#resources.delete(uri);
  }
}

function hinted(outcome: Outcome, ttlMs: number, isPrivate: boolean): Outcome {
  if (outcome.kind !== "complete") return outcome;
  return complete(outcome.result.with(hintMembers({ ttlMs, isPrivate })));
}

/** Answers to questions, and any parameter or `_meta` that the gateway does not know, are not part of the key. */
function isCacheable({ params, parked }: RoutedCall): boolean {
  return (
    parked === undefined &&
    params.findKey((key) => key !== "uri" && key !== "_meta") === undefined &&
    params.get("_meta")?.findKey((key) => !INERT_META.has(key)) === undefined
  );
}
