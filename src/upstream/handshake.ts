import { within } from "../protocol/clock.js";
import { Json } from "../protocol/json.js";
import type { Era } from "../protocol/mcp.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { BARE_CAPABILITIES, NO_CAPABILITIES } from "../protocol/profile.js";
import type { Adapter, AdapterSetup } from "./adapter.js";
import { LegacyAdapter, probeLegacy } from "./legacy/adapter.js";
import { ModernAdapter, probeModern } from "./modern/adapter.js";
import type { Peer } from "./peer.js";
import { isAboutAccess } from "./transports/http-response.js";

/** How long `server/discover` may go unanswered before `initialize` is tried beside it. */
const SILENCE_MS = 2000;

/** An era, or the legacy era over HTTP+SSE. */
export type Dialect = Era | "sse";

/** What the connections to one upstream have learnt. Only a dialect that worked is remembered. */
export interface Memory {
  dialect: Dialect | undefined;
}

/** Whether an HTTP status says that the request was not understood, as happens in the wrong era or session. */
export function isMisunderstanding(status: number | undefined): boolean {
  return status === 400 || status === 404 || status === 405;
}

/** Whether an HTTP status is one that a request of either era could get. */
function isAboutService(status = 0): boolean {
  return isAboutAccess(status) || status >= 500;
}

/** Whether a modern server holds sessions with legacy clients too, or `undefined` if it cannot be told now. */
export async function hasLegacySide(
  peer: Peer,
  { config, clock }: Pick<AdapterSetup, "config" | "clock">,
): Promise<boolean | undefined> {
  // A server need not answer `initialize`, so its silence counts only once it is known to have started.
  if (!((await probeModern(peer, config)) instanceof Json)) return undefined;
  const greeting = await within(clock, SILENCE_MS, probeLegacy(peer, { config, profile: NO_CAPABILITIES }));
  if (!greeting) return peer.transport.streamPerRequest ? undefined : false;
  if (!(greeting instanceof Json))
    return greeting.code === "unreachable" || isAboutService(greeting.status) ? undefined : false;
  peer.transport.agree?.(greeting.get("protocolVersion")!.string!);
  return !peer.transport.isStateless;
}

/** One attempt to connect to an upstream, finding out what it speaks if that is not known. */
export class Handshake {
  readonly #peers = new Set<Peer>();
  #aborted = false;

  constructor(
    private setup: AdapterSetup,
    private readonly memory: Memory,
    /** Whether to use the legacy side of a server of both eras. */
    private readonly prefersLegacy: boolean,
    private readonly openPeer: (sse: boolean) => Peer,
  ) {}

  async run(): Promise<Adapter | Failure> {
    let result: Adapter | Failure;
    try {
      result = await this.#connect();
      if (!("peer" in result) && this.#mayWantBareCapabilities(result)) {
        this.setup = { ...this.setup, profile: this.setup.profile & BARE_CAPABILITIES };
        result = await this.#connect();
      }
    } catch (error) {
      result = failure("unreachable", `it cannot be started (${(error as Error).message})`);
    }
    if ("peer" in result) result = result.peer.ended ?? result;
    if ("peer" in result) this.#peers.delete(result.peer);
    this.abort();
    return result;
  }

  abort(): void {
    this.#aborted = true;
    for (const peer of this.#peers) void peer.close();
  }

  /** Older Java servers fail, or fall silent, at any member inside a capability. */
  #mayWantBareCapabilities({ blame, status }: Failure): boolean {
    const isTold = (this.setup.profile & ~BARE_CAPABILITIES) !== 0 && this.memory.dialect !== "modern";
    return isTold && blame === "upstream" && !isAboutAccess(status) && !this.#aborted;
  }

  async #connect(): Promise<Adapter | Failure> {
    const { era, transport } = this.setup.config;
    if (this.prefersLegacy) {
      const peer = this.#open();
      const greeting = await probeLegacy(peer, this.setup);
      if (greeting instanceof Json) return LegacyAdapter.start(peer, this.setup, greeting);
      if (isAboutService(greeting.status)) return greeting;
    }
    if (transport.type === "sse") return this.#legacy(this.#open(true), "sse");
    if (era === "modern") return this.#modern();
    const { dialect } = this.memory;
    // A pinned era is tried below in any case.
    if (dialect && dialect !== era) {
      const known =
        dialect === "modern"
          ? await this.#modern()
          : await this.#legacy(this.#open(dialect === "sse"), dialect);
      // The memory stays until another dialect works: other callers' links are chosen by it.
      if ("peer" in known) return known;
    }
    const peer = this.#open();
    return era === "legacy" ? this.#orSse(await this.#legacy(peer, "legacy")) : this.#detect(peer);
  }

  async #detect(peer: Peer): Promise<Adapter | Failure> {
    const modernProbe = probeModern(peer, this.setup.config);
    const modern = await within(this.setup.clock, SILENCE_MS, modernProbe);
    if (modern instanceof Json) return this.#startModern(peer, modern);
    if (modern?.code === "unreachable") return modern;
    const legacy = modern
      ? await this.#legacy(peer.ended ? this.#open() : peer, "legacy")
      : await this.#race(peer, modernProbe);
    const result = await this.#orSse(legacy);
    // That a modern server refuses `initialize` says less than why `server/discover` failed.
    const isWrongEra = !("peer" in result) && result.code === "rejected";
    return isWrongEra && modern && isAboutService(modern.status) ? modern : result;
  }

  /** The upstream is silent: an old server that ignores what it does not know, or any that is slow to start. */
  async #race(peer: Peer, modernProbe: Promise<Json | Failure>): Promise<Adapter | Failure> {
    let description: Json | undefined;
    const noted = modernProbe.then((found) => (description = found instanceof Json ? found : undefined));
    const legacyProbe = probeLegacy(peer, this.setup);
    const greeting = await Promise.race([
      legacyProbe,
      noted.then((found) => (found ? within(this.setup.clock, SILENCE_MS, legacyProbe) : legacyProbe)),
    ]);
    if (greeting instanceof Json && !description) return this.#startLegacy(peer, greeting, "legacy");
    if (greeting instanceof Json || !greeting) {
      // A server of both eras has now been told to speak the older, so the newer needs a fresh start.
      await peer.close();
      return this.#modern();
    }
    if (await noted) return this.#startModern(peer, description!);
    // Some old servers exit at a message that they do not know.
    return greeting.code === "crashed" ? this.#legacy(this.#open(), "legacy") : greeting;
  }

  async #orSse(result: Adapter | Failure): Promise<Adapter | Failure> {
    if ("peer" in result || !isMisunderstanding(result.status)) return result;
    const sse = await this.#legacy(this.#open(true), "sse");
    return "peer" in sse || !isMisunderstanding(sse.status) ? sse : result;
  }

  async #modern(): Promise<Adapter | Failure> {
    const peer = this.#open();
    const description = await probeModern(peer, this.setup.config);
    return description instanceof Json ? this.#startModern(peer, description) : description;
  }

  async #legacy(peer: Peer, dialect: Dialect): Promise<Adapter | Failure> {
    const greeting = await probeLegacy(peer, this.setup);
    return greeting instanceof Json ? this.#startLegacy(peer, greeting, dialect) : greeting;
  }

  #startModern(peer: Peer, description: Json): Promise<Adapter> {
    this.memory.dialect = "modern";
    return ModernAdapter.start(peer, this.setup, description);
  }

  #startLegacy(peer: Peer, greeting: Json, dialect: Dialect): Promise<Adapter> {
    this.memory.dialect = dialect;
    return LegacyAdapter.start(peer, this.setup, greeting);
  }

  /** Each new peer replaces the last, so that a server never runs twice over. */
  #open(sse = false): Peer {
    if (this.#aborted) throw new Error("the gateway is shutting down");
    for (const peer of this.#peers) void peer.close();
    const peer = this.openPeer(sse);
    this.#peers.add(peer);
    return peer;
  }
}
