import type { CallSettings } from "../config/config.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import type { Failure } from "../protocol/outcome.js";
import { Circuit } from "./circuit.js";
import { RecentSuccesses, secondOf } from "./recent-successes.js";

const MAX_CALLER_CIRCUITS = 1000;
/** A caller who has not come back for this long starts afresh. */
const FORGET_MS = 600_000;
/** Kept-alive sockets that fail this close together died of one cause, such as a proxy's reload. */
const STALE_TOGETHER_MS = 1000;

/** Whether no caller could have connected. A handshake or an HTTP answer may depend on what one caller sent. */
export function isConnectFailure({ code, sent, status, handshakeFailed }: Failure): boolean {
  return code === "unreachable" && !sent && status === undefined && !handshakeFailed;
}

/** Hears that a circuit has opened, for this reason, or has closed. `callerId` is absent for everyone's. */
export type CircuitListener = (callerId: string | undefined, reason: Failure | undefined) => void;

/**
 * The circuits of one server, tool or address: one for each caller, and one for everyone. Each exists only while
 * it remembers a failure. The anonymous caller stands for everyone, and so has none of its own.
 */
export class CircuitGroup {
  readonly #successes = new RecentSuccesses();
  #shared: Circuit | undefined;
  #own: Map<string, Circuit> | undefined;
  #staleAt = -Infinity;
  #staleBatch: number | undefined;

  constructor(
    private readonly settings: CallSettings["breaker"],
    private readonly clock: Clock,
    private readonly listener?: CircuitListener,
  ) {}

  /** Of everyone's circuit. */
  get isOpen(): boolean {
    return this.#shared?.isOpen ?? false;
  }

  /** The callers whose own circuits are open. */
  callersWithOpenCircuits(): string[] {
    return [...(this.#own ?? [])].flatMap(([id, { isOpen }]) => (isOpen ? id : []));
  }

  /** How long until a call of this caller's is let through, or else one of a caller who has had no trouble. */
  waitMs(caller?: Caller): number {
    const own = caller && this.#own?.get(caller.id);
    return Math.max(this.#shared?.waitMs(caller?.id) ?? 0, own?.waitMs() ?? 0);
  }

  /** For a call that need not wait. Says whether it is a probe. */
  admit(caller: Caller): boolean {
    const own = this.#own?.get(caller.id);
    // A caller who is known to fail must not use up the others' probes.
    if (own?.isOpen) own.probe();
    else if (this.#shared?.isOpen) this.#shared.probe(idAmongMany(caller));
    else return false;
    return true;
  }

  /** The probe decided nothing. */
  releaseProbe(caller: Caller): void {
    const own = this.#own?.get(caller.id);
    if (own?.isOpen) own.releaseProbe();
    if (this.#shared?.isOpen) this.#shared.releaseProbe(idAmongMany(caller));
  }

  succeed({ id }: Caller, isProbe: boolean): void {
    const second = secondOf(this.clock.monotonic());
    this.#successes.add(id, second);
    const own = this.#own?.get(id);
    if (own && this.#recovers(own, id, isProbe, second)) this.#forget(id);
    if (this.#shared && this.#recovers(this.#shared, undefined, isProbe, second)) this.#forgetShared();
  }

  /** In a server's group, `tool` is what failed if that may be all that is broken. */
  fail(caller: Caller, failure: Failure, isProbe: boolean, tool?: string): void {
    if (failure.staleSocket && this.#isStaleAgain(failure))
      return isProbe ? this.releaseProbe(caller) : undefined;
    if (!caller.authenticated || isConnectFailure(failure)) {
      if (isProbe) this.releaseProbe(caller);
      return this.#count(this.#sharedCircuit(), undefined, undefined, failure, isProbe, tool);
    }
    const { id } = caller;
    const own = this.#ownCircuit(id);
    if (own.isOpen) return isProbe ? own.probe() : undefined;
    const shared = this.#sharedCircuit();
    if (isProbe && shared.isProbedBy(id)) {
      shared.probe(id);
      own.open();
      return this.listener?.(id, failure);
    }
    this.#count(own, id, undefined, failure, false, tool);
    this.#count(shared, undefined, id, failure, false, tool);
  }

  /** Forgets the callers who have gone away, and says whether there is nothing left to remember. */
  sweep(): boolean {
    const second = secondOf(this.clock.monotonic());
    this.#shared?.trim(second);
    if (this.#shared?.isHealthy) this.#forgetShared();
    for (const [id, circuit] of this.#own ?? []) {
      circuit.trim(second);
      if (circuit.isHealthy || circuit.quietMs >= FORGET_MS) this.#forget(id);
    }
    return !this.#shared && !this.#own && this.#successes.isEmptyAt(second);
  }

  reset(): void {
    for (const id of this.#own?.keys() ?? []) this.#forget(id);
    this.#forgetShared();
  }

  #recovers(circuit: Circuit, ownerId: string | undefined, isProbe: boolean, second: number): boolean {
    if (circuit.isOpen) {
      if (isProbe) this.listener?.(ownerId, undefined);
      return isProbe;
    }
    circuit.succeed(second);
    return circuit.isHealthy;
  }

  #count(
    circuit: Circuit,
    ownerId: string | undefined,
    callerId: string | undefined,
    failure: Failure,
    isProbe: boolean,
    tool: string | undefined,
  ): void {
    if (circuit.isOpen) return isProbe ? circuit.probe() : undefined;
    circuit.fail(callerId, tool);
    if (circuit.isOpen) this.listener?.(ownerId, failure);
  }

  #isStaleAgain({ socketBatch }: Failure): boolean {
    const now = this.clock.monotonic();
    if (socketBatch === this.#staleBatch && now - this.#staleAt < STALE_TOGETHER_MS) return true;
    this.#staleAt = now;
    this.#staleBatch = socketBatch;
    return false;
  }

  #sharedCircuit(): Circuit {
    return (this.#shared ??= this.#newCircuit(undefined));
  }

  #ownCircuit(id: string): Circuit {
    let circuit = this.#own?.get(id);
    if (circuit) return circuit;
    if (this.#own?.size === MAX_CALLER_CIRCUITS) this.#forget(this.#own.keys().next().value!);
    (this.#own ??= new Map()).set(id, (circuit = this.#newCircuit(id)));
    return circuit;
  }

  #newCircuit(ownerId: string | undefined): Circuit {
    return new Circuit(this.settings, this.clock, (second) => this.#successes.countsAt(second, ownerId));
  }

  #forget(id: string): void {
    this.#own?.get(id)?.dispose();
    if (this.#own?.delete(id) && this.#own.size === 0) this.#own = undefined;
  }

  #forgetShared(): void {
    this.#shared?.dispose();
    this.#shared = undefined;
  }
}

function idAmongMany({ id, authenticated }: Caller): string | undefined {
  return authenticated ? id : undefined;
}
