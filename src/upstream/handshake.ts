import type { ServerConfig } from "../config/config.js";
import { within } from "../util/clock.js";
import { Json } from "../json/json.js";
import type { Era } from "../protocol/mcp.js";
import { failure, type Failure, type Outcome } from "../protocol/outcome.js";
import { BARE_CAPABILITIES, NO_CAPABILITIES } from "../protocol/profile.js";
import { isMisunderstanding, type Adapter, type AdapterSetup } from "./adapter.js";
import type { LegacySide } from "./legacy-side.js";
import { LegacyAdapter, probeLegacy } from "./legacy/adapter.js";
import { discover, ModernAdapter, probeModern } from "./modern/adapter.js";
import type { JsonRpcConnection } from "./json-rpc-connection.js";
import { isAboutAccess } from "./kinds/http/response.js";

/** How long `server/discover` may go unanswered before `initialize` is tried beside it. */
const SILENCE_MS = 2000;

/** What the sessions with one server have learnt of it. Only a way that worked is remembered. */
export interface Detected {
  era: Era | undefined;
  /** Whether the legacy era is spoken over the transport's fallback. */
  usesFallback: boolean;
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
        handshakeFailed: reason.code !== "unreachable" || reason.status !== undefined,
      });
}

/** Asks something on a connection of its own, which is then closed. */
async function onOwnConnection<T>(
  open: () => JsonRpcConnection,
  ask: (connection: JsonRpcConnection) => Promise<T>,
): Promise<T | Failure> {
  let connection: JsonRpcConnection;
  try {
    connection = open();
  } catch (error) {
    return failure("unreachable", `it cannot be reached (${(error as Error).message})`);
  }
  return ask(connection).finally(() => void connection.close());
}

/** For a server that the gateway has no credential of its own for. Being turned away shows that it is there. */
export async function probeReachability(
  open: () => JsonRpcConnection,
  config: ServerConfig,
): Promise<Failure | undefined> {
  const outcome = await onOwnConnection(open, (connection): Promise<Json | Outcome> =>
    config.transport.traits.isLegacyOnly
      ? probeLegacy(connection, { config, profile: NO_CAPABILITIES })
      : discover(connection, config),
  );
  if (outcome instanceof Json) return undefined;
  return outcome.kind === "failed" && (outcome.status ?? 500) >= 500 ? outcome : undefined;
}

/** Whether a modern server holds sessions with legacy clients too, or why that cannot be told now. */
export function probeLegacySide(
  open: () => JsonRpcConnection,
  { config, clock }: Pick<AdapterSetup, "config" | "clock">,
): Promise<boolean | Failure> {
  return onOwnConnection(open, async (connection) => {
    // A server need not answer `initialize`, so its silence counts only once it is known to have started.
    const description = await probeModern(connection, config);
    if (!(description instanceof Json)) return description;
    const { transport } = connection;
    const greeting = await within(
      clock,
      SILENCE_MS,
      probeLegacy(connection, { config, profile: NO_CAPABILITIES }),
    );
    if (!greeting) return transport.streamPerRequest && failure("timeout", "it did not answer initialize");
    if (!(greeting instanceof Json))
      return (greeting.code === "unreachable" || isAboutService(greeting.status)) && greeting;
    transport.agree?.(greeting.get("protocolVersion")!.string!);
    return !transport.isStateless;
  });
}

/** One attempt to connect to an upstream, finding out what it speaks if that is not known. */
export class Handshake {
  readonly #connections = new Set<JsonRpcConnection>();
  #aborted = false;

  constructor(
    private setup: AdapterSetup,
    private readonly detected: Detected,
    /** Whether to use the legacy side of a server of both eras. */
    private readonly prefersLegacy: boolean,
    private readonly openConnection: (useFallback: boolean) => JsonRpcConnection,
  ) {}

  async run(): Promise<Adapter | Failure> {
    let result: Adapter | Failure;
    try {
      result = await this.#connect();
      if (!("connection" in result) && this.#mayWantBareCapabilities(result)) {
        this.setup = { ...this.setup, profile: this.setup.profile & BARE_CAPABILITIES };
        result = await this.#connect();
      }
    } catch (error) {
      result = failure("unreachable", `it cannot be started (${(error as Error).message})`);
    }
    if ("connection" in result) result = result.connection.ended ?? result;
    if ("connection" in result) this.#connections.delete(result.connection);
    this.abort();
    return result;
  }

  abort(): void {
    this.#aborted = true;
    for (const connection of this.#connections) void connection.close();
  }

  /** Older Java servers fail, or fall silent, at any member inside a capability. */
  #mayWantBareCapabilities({ blame, status }: Failure): boolean {
    const isTold = (this.setup.profile & ~BARE_CAPABILITIES) !== 0 && this.detected.era !== "modern";
    return isTold && blame === "upstream" && !isAboutAccess(status) && !this.#aborted;
  }

  async #connect(): Promise<Adapter | Failure> {
    const { era, transport } = this.setup.config;
    if (this.prefersLegacy) {
      const connection = this.#open();
      const greeting = await probeLegacy(connection, this.setup);
      if (greeting instanceof Json) return LegacyAdapter.start(connection, this.setup, greeting);
      if (isAboutService(greeting.status)) return greeting;
    }
    if (transport.traits.isLegacyOnly) return this.#legacy(this.#open());
    if (era === "modern") return this.#modern();
    const { era: knownEra, usesFallback } = this.detected;
    // A pinned era is tried below in any case.
    if (knownEra && (knownEra !== era || usesFallback)) {
      const known =
        knownEra === "modern"
          ? await this.#modern()
          : await this.#legacy(this.#open(usesFallback), usesFallback);
      // What was detected stays until another way works: other callers' sessions are chosen by it.
      if ("connection" in known) return known;
    }
    const connection = this.#open();
    return era === "legacy" ? this.#orFallback(await this.#legacy(connection)) : this.#detect(connection);
  }

  async #detect(connection: JsonRpcConnection): Promise<Adapter | Failure> {
    const modernProbe = probeModern(connection, this.setup.config);
    const modern = await within(this.setup.clock, SILENCE_MS, modernProbe);
    if (modern instanceof Json) return this.#startModern(connection, modern);
    if (modern?.code === "unreachable") return modern;
    const legacy = modern
      ? await this.#legacy(connection.ended ? this.#open() : connection)
      : await this.#race(connection, modernProbe);
    const result = await this.#orFallback(legacy);
    // A modern server is expected to refuse `initialize`, so the failure of `server/discover` is the one to report.
    const isWrongEra = !("connection" in result) && result.code === "rejected";
    return isWrongEra && modern && isAboutService(modern.status) ? modern : result;
  }

  /** The upstream is silent: an old server that ignores what it does not know, or any that is slow to start. */
  async #race(
    connection: JsonRpcConnection,
    modernProbe: Promise<Json | Failure>,
  ): Promise<Adapter | Failure> {
    let description: Json | undefined;
    const noted = modernProbe.then((found) => (description = found instanceof Json ? found : undefined));
    const legacyProbe = probeLegacy(connection, this.setup);
    const greeting = await Promise.race([
      legacyProbe,
      noted.then((found) => (found ? within(this.setup.clock, SILENCE_MS, legacyProbe) : legacyProbe)),
    ]);
    if (greeting instanceof Json && !description) return this.#startLegacy(connection, greeting);
    if (greeting instanceof Json || !greeting) {
      // A server of both eras has now been told to speak the older, so the newer needs a fresh start.
      await connection.close();
      return this.#modern();
    }
    if (await noted) return this.#startModern(connection, description!);
    // Some old servers exit at a message that they do not know.
    return greeting.code === "crashed" ? this.#legacy(this.#open()) : greeting;
  }

  async #orFallback(result: Adapter | Failure): Promise<Adapter | Failure> {
    if ("connection" in result || !isMisunderstanding(result.status)) return result;
    if (!this.setup.config.transport.fallback) return result;
    const second = await this.#legacy(this.#open(true), true);
    return "connection" in second || !isMisunderstanding(second.status) ? second : result;
  }

  async #modern(): Promise<Adapter | Failure> {
    const connection = this.#open();
    const description = await probeModern(connection, this.setup.config);
    return description instanceof Json ? this.#startModern(connection, description) : description;
  }

  async #legacy(connection: JsonRpcConnection, usesFallback = false): Promise<Adapter | Failure> {
    const greeting = await probeLegacy(connection, this.setup);
    return greeting instanceof Json ? this.#startLegacy(connection, greeting, usesFallback) : greeting;
  }

  #startModern(connection: JsonRpcConnection, description: Json): Promise<Adapter> {
    Object.assign(this.detected, { era: "modern", usesFallback: false });
    return ModernAdapter.start(connection, this.setup, description);
  }

  #startLegacy(connection: JsonRpcConnection, greeting: Json, usesFallback = false): Promise<Adapter> {
    Object.assign(this.detected, { era: "legacy", usesFallback });
    return LegacyAdapter.start(connection, this.setup, greeting);
  }

  /** Each new connection closes the earlier ones, so that a server never runs twice over. */
  #open(useFallback = false): JsonRpcConnection {
    if (this.#aborted) throw new Error("the gateway is shutting down");
    for (const connection of this.#connections) void connection.close();
    const connection = this.openConnection(useFallback);
    this.#connections.add(connection);
    return connection;
  }
}
