import type { Cancellation } from "../protocol/cancellation.js";
import type { Failure } from "../protocol/outcome.js";
import { within } from "../util/clock.js";
import type { Adapter, AdapterEvents } from "./adapter.js";
import { asConnectFailure, Handshake } from "./handshake.js";
import { closedFailure, type SessionContext, type SessionRole } from "./session-context.js";
import type { Watchers } from "./watchers.js";

/** Opens one session's connections, each with its credentials, under its lock and with its subscriptions. */
export class AdapterOpener {
  #handshake: Handshake | undefined;

  constructor(
    private readonly context: SessionContext,
    private readonly role: SessionRole,
    private readonly session: AdapterEvents & { readonly watchers: Watchers },
    private readonly closing: Cancellation,
  ) {}

  /** For when the session closes. */
  abort(): void {
    this.#handshake?.abort();
  }

  /** An adapter that is ready for calls. */
  async open(mayReplaceCredential: boolean): Promise<Adapter | Failure> {
    const { clock, config } = this.context;
    const result = await this.#shakeHands(mayReplaceCredential);
    if ("connection" in result) {
      const subscribing = this.session.watchers.agreedTopics().map((topic) => result.subscribe(topic));
      await within(clock, config.listTimeoutMs, Promise.all(subscribing));
      if (!result.connection.ended && !this.closing.reason) return result;
      void result.connection.close();
    }
    if (this.closing.reason) return closedFailure();
    return asConnectFailure("connection" in result ? result.connection.ended! : result);
  }

  async #shakeHands(mayReplaceCredential: boolean): Promise<Adapter | Failure> {
    const { context } = this;
    const { owner, credentials, lock, profile, prefersLegacy } = this.role;
    const refusal = await credentials.renew();
    // Nothing is awaited between the last look at the lock and the start of the process.
    if (lock && !refusal) while (lock.isHeld && !this.closing.reason) await lock.demand(this.closing);
    if (refusal ?? this.closing.reason) return refusal ?? closedFailure();
    const { credential } = credentials;
    const callerId = owner?.callerId ?? (context.config.isolation === "shared" ? "shared" : "gateway");
    this.#handshake = new Handshake(
      { ...context, profile, events: this.session },
      context.detected,
      prefersLegacy,
      (sse) => {
        const connection = context.openConnection(callerId, credentials, sse);
        lock?.hold(connection);
        return connection;
      },
    );
    const result = await this.#handshake.run();
    if ("connection" in result || result.code !== "needs_credentials" || !mayReplaceCredential) return result;
    return (await credentials.replace(credential, result)) ?? this.#shakeHands(false);
  }
}
