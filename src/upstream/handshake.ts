import type { ServerConfig } from "../config/config.js";
import { within } from "../protocol/clock.js";
import { Json } from "../protocol/json.js";
import type { Era } from "../protocol/mcp.js";
import { failure, type Failure } from "../protocol/outcome.js";
import { BARE_CAPABILITIES, NO_CAPABILITIES } from "../protocol/profile.js";
import { isMisunderstanding, type Adapter, type AdapterSetup } from "./adapter.js";
import type { LegacySide } from "./legacy-side.js";
import { LegacyAdapter, probeLegacy } from "./legacy/adapter.js";
import { discover, ModernAdapter, probeModern } from "./modern/adapter.js";
import type { Peer } from "./peer.js";
import { isAboutAccess } from "./transports/http-response.js";

/** How long `server/discover` may go unanswered before `initialize` is tried beside it. */
const SILENCE_MS = 2000;

/** What the sessions with one server have learnt of it. Only a way that worked is remembered. */
export interface Detected {
  era: Era | undefined;
  /** Whether the legacy era is spoken over HTTP+SSE. */
  isOverSse: boolean;
  readonly legacySide: LegacySide;
}

/** Whether an HTTP status is one that a request of either era could get. */
function isAboutService(status = 0): boolean {
  return isAboutAccess(status) || status >= 500;
}

/** However a handshake fails, the call was not sent, and the fault is the upstream's as a whole. */
export function asConnectFailure(reason: Failure): Failure {
  const keepsItsCode =
    reason.blame === "gateway"
      ? reason.code !== "too_large"
      : reason.code === "needs_credentials" || reason.code === "throttled";
  return keepsItsCode
    ? { ...reason, sent: false, status: undefined }
    : failure("unreachable", reason.reason, {
        isolated: reason.isolated,
        handshakeFailed: reason.code !== "unreachable",
      });
}

/** Asks something on a connection of its own, which is then closed. */
async function onOwnConnection<T>(open: () => Peer, ask: (peer: Peer) => Promise<T>): Promise<T | Failure> {
  let peer: Peer;
  try {
    peer = open();
  } catch (error) {
    return failure("unreachable", `it cannot be reached (${(error as Error).message})`);
  }
  return ask(peer).finally(() => void peer.close());
}

/** For a server that the gateway has no credential of its own for. Being turned away shows that it is there. */
export async function probeReachability(
  open: () => Peer,
  config: ServerConfig,
): Promise<Failure | undefined> {
  const outcome = await onOwnConnection(open, (peer) => discover(peer, config));
  return outcome.kind === "failed" && (outcome.status ?? 500) >= 500 ? outcome : undefined;
}

/** Whether a modern server holds sessions with legacy clients too, or `undefined` if it cannot be told now. */
export async function probeLegacySide(
  open: () => Peer,
  { config, clock }: Pick<AdapterSetup, "config" | "clock">,
): Promise<boolean | undefined> {
  const answer = await onOwnConnection(open, async (peer) => {
    // A server need not answer `initialize`, so its silence counts only once it is known to have started.
    if (!((await probeModern(peer, config)) instanceof Json)) return undefined;
    const greeting = await within(clock, SILENCE_MS, probeLegacy(peer, { config, profile: NO_CAPABILITIES }));
    if (!greeting) return peer.transport.streamPerRequest ? undefined : false;
    if (!(greeting instanceof Json))
      return greeting.code === "unreachable" || isAboutService(greeting.status) ? undefined : false;
    peer.transport.agree?.(greeting.get("protocolVersion")!.string!);
    return !peer.transport.isStateless;
  });
  return typeof answer === "object" ? undefined : answer;
}

/** One attempt to connect to an upstream, finding out what it speaks if that is not known. */
export class Handshake {
  readonly #peers = new Set<Peer>();
  #aborted = false;

  constructor(
    private setup: AdapterSetup,
    private readonly detected: Detected,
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
    const isTold = (this.setup.profile & ~BARE_CAPABILITIES) !== 0 && this.detected.era !== "modern";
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
    if (transport.type === "sse") return this.#legacy(this.#open(true), true);
    if (era === "modern") return this.#modern();
    const { era: knownEra, isOverSse } = this.detected;
    // A pinned era is tried below in any case.
    if (knownEra && (knownEra !== era || isOverSse)) {
      const known =
        knownEra === "modern" ? await this.#modern() : await this.#legacy(this.#open(isOverSse), isOverSse);
      // What was detected stays until another way works: other callers' sessions are chosen by it.
      if ("peer" in known) return known;
    }
    const peer = this.#open();
    return era === "legacy" ? this.#orSse(await this.#legacy(peer)) : this.#detect(peer);
  }

  async #detect(peer: Peer): Promise<Adapter | Failure> {
    const modernProbe = probeModern(peer, this.setup.config);
    const modern = await within(this.setup.clock, SILENCE_MS, modernProbe);
    if (modern instanceof Json) return this.#startModern(peer, modern);
    if (modern?.code === "unreachable") return modern;
    const legacy = modern
      ? await this.#legacy(peer.ended ? this.#open() : peer)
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
    if (greeting instanceof Json && !description) return this.#startLegacy(peer, greeting);
    if (greeting instanceof Json || !greeting) {
      // A server of both eras has now been told to speak the older, so the newer needs a fresh start.
      await peer.close();
      return this.#modern();
    }
    if (await noted) return this.#startModern(peer, description!);
    // Some old servers exit at a message that they do not know.
    return greeting.code === "crashed" ? this.#legacy(this.#open()) : greeting;
  }

  async #orSse(result: Adapter | Failure): Promise<Adapter | Failure> {
    if ("peer" in result || !isMisunderstanding(result.status)) return result;
    const sse = await this.#legacy(this.#open(true), true);
    return "peer" in sse || !isMisunderstanding(sse.status) ? sse : result;
  }

  async #modern(): Promise<Adapter | Failure> {
    const peer = this.#open();
    const description = await probeModern(peer, this.setup.config);
    return description instanceof Json ? this.#startModern(peer, description) : description;
  }

  async #legacy(peer: Peer, isOverSse = false): Promise<Adapter | Failure> {
    const greeting = await probeLegacy(peer, this.setup);
    return greeting instanceof Json ? this.#startLegacy(peer, greeting, isOverSse) : greeting;
  }

  #startModern(peer: Peer, description: Json): Promise<Adapter> {
    Object.assign(this.detected, { era: "modern", isOverSse: false });
    return ModernAdapter.start(peer, this.setup, description);
  }

  #startLegacy(peer: Peer, greeting: Json, isOverSse = false): Promise<Adapter> {
    Object.assign(this.detected, { era: "legacy", isOverSse });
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
