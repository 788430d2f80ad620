import { LRUCache } from "lru-cache";
import { z } from "zod";
import { createFetch, type Fetch } from "../../net/fetch.js";
import type { Outbound } from "../../net/outbound.js";
import type { Log } from "../../telemetry/log.js";
import { throttled } from "../../telemetry/throttle.js";
import { DAY_MS, type Clock } from "../../util/clock.js";
import { clientMetadata, displayNameOf, type HostClient } from "./clients.js";
import { OAuthRequestError } from "./errors.js";
import { shortDigest } from "./records.js";
import { isUsableRedirectUri } from "./redirect-uris.js";

const MAX_ID_LENGTH = 256;
const MAX_BYTES = 16 * 1024;
const MAX_DOCUMENTS = 256;
const MIN_KEPT_MS = 60_000;
const MAX_KEPT_MS = DAY_MS;
/** For documents that nobody is signed in with, since anyone can ask for those. */
const FETCHES_PER_WINDOW = 60;
const WINDOW_MS = 60_000;
const HOW_TO_MEND =
  'the gateway needs outbound HTTPS for this, directly or by HTTPS_PROXY, or else "oauthServer": { "metadataDocuments": false }';

const clientDocument = clientMetadata.extend({
  client_id: z.string(),
  client_name: z.string(),
  client_secret: z.never().optional(),
  token_endpoint_auth_methods_supported: z.array(z.string()).optional(),
});

interface CachedClient {
  readonly client: HostClient;
  /** On the monotonic clock. */
  readonly staleAt: number;
}

interface FetchWindow {
  fetches: number;
  readonly endsAt: number;
  /** Read once, if the window's fetches are used up. */
  inUse?: Promise<ReadonlySet<string>>;
}

/** Reads client ID metadata documents, whose URLs strangers choose. */
export class ClientDocuments {
  readonly #fetch: Fetch;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #cached = new LRUCache<string, CachedClient>({ max: MAX_DOCUMENTS });
  readonly #fetching = new Map<string, Promise<HostClient>>();
  #window: FetchWindow = { fetches: 0, endsAt: -Infinity };

  /** `clientsInUse` gives the digests of their ids. Strangers cannot keep those from being fetched. */
  constructor(
    { outbound, clock, log }: { outbound: Outbound; clock: Clock; log: Log },
    private readonly clientsInUse: () => Promise<ReadonlySet<string>>,
  ) {
    this.#fetch = createFetch(outbound, { proxy: undefined, ca: undefined, publicOnly: true }, clock);
    this.#clock = clock;
    this.#log = throttled(log, clock);
  }

  async get(id: string): Promise<HostClient> {
    checkId(id);
    const cached = this.#cached.get(id);
    if (cached && this.#clock.monotonic() < cached.staleAt) return cached.client;
    let fetching = this.#fetching.get(id);
    if (!fetching) {
      fetching = this.#countFetch(id)
        .then(() => this.#load(id))
        .finally(() => this.#fetching.delete(id));
      this.#fetching.set(id, fetching);
    }
    return fetching;
  }

  async #countFetch(id: string): Promise<void> {
    const now = this.#clock.monotonic();
    if (now >= this.#window.endsAt) this.#window = { fetches: 0, endsAt: now + WINDOW_MS };
    if (++this.#window.fetches <= FETCHES_PER_WINDOW) return;
    if ((await (this.#window.inUse ??= this.clientsInUse())).has(shortDigest(id))) return;
    throw new OAuthRequestError(
      "temporarily_unavailable",
      "Too many new hosts are signing in. Try again in a minute",
    );
  }

  async #load(id: string): Promise<HostClient> {
    let response: Response;
    try {
      response = await this.#fetch(id, { headers: { accept: "application/json" }, redirect: "error" });
      if (response.status !== 200) throw new Error(`it answered with HTTP ${response.status}`);
    } catch (error) {
      // The cause is for the log alone, as it would tell a stranger which private names exist.
      this.#log.warn("Could not fetch a host's metadata document", {
        url: id,
        problem: (error as Error).message,
        hint: HOW_TO_MEND,
      });
      throw refusal(`could not be fetched from a public address. Tell an administrator: ${HOW_TO_MEND}`);
    }
    const client = clientIn(await response.text(), id);
    this.#cached.set(id, { client, staleAt: this.#clock.monotonic() + lifetimeOf(response.headers) });
    return client;
  }
}

function refusal(problem: string): OAuthRequestError {
  return new OAuthRequestError("invalid_client", `The host's metadata document ${problem}`);
}

/** A URL that parsing would change has dot segments, or shows people another site than the one fetched. */
function checkId(id: string): void {
  const url = id.length <= MAX_ID_LENGTH ? URL.parse(id) : null;
  if (url?.href !== id || url.pathname === "/" || url.username || url.password || id.includes("#"))
    throw refusal("must be at a plain https URL with a path");
}

function clientIn(text: string, id: string): HostClient {
  if (Buffer.byteLength(text) > MAX_BYTES) throw refusal(`is larger than ${MAX_BYTES / 1024} KB`);
  let document: z.infer<typeof clientDocument>;
  try {
    document = clientDocument.parse(JSON.parse(text));
  } catch {
    throw refusal("must be JSON with client_id, client_name and redirect_uris, and no client_secret");
  }
  if (document.client_id !== id) throw refusal("names another client_id than its own URL");
  const { token_endpoint_auth_method: method, token_endpoint_auth_methods_supported: others = [] } = document;
  if (![method ?? "none", ...others].includes("none"))
    throw refusal("must allow the token_endpoint_auth_method none");
  const redirectUris = document.redirect_uris.filter(isUsableRedirectUri);
  return { id, name: displayNameOf(document.client_name), redirectUris };
}

function lifetimeOf(headers: Headers): number {
  const control = headers.get("cache-control") ?? "";
  const seconds = /no-store|no-cache/i.test(control) ? 0 : Number(/\bmax-age=(\d+)/i.exec(control)?.[1] ?? 0);
  return Math.min(Math.max(seconds * 1000, MIN_KEPT_MS), MAX_KEPT_MS);
}
