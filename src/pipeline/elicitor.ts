import { Json } from "../json/json.js";
import type { Call, Handler } from "../protocol/call.js";
import { mayAsk } from "../protocol/mcp.js";
import type { Failure, Outcome } from "../protocol/outcome.js";
import { URL_ELICITATION } from "../protocol/profile.js";
import type { Clock } from "../util/clock.js";

/** How long a call waits for the person to finish in the browser. Many hosts give up on a call after a minute. */
const WAIT_MS = 45_000;

/** Something that a person must do on a web page before a call can go on. */
export interface Elicitation {
  /** What `Elicitor.complete` is called with once they have done it. */
  readonly id: string;
  readonly message: string;
  readonly url: string;
}

/** The one way in which the gateway itself asks a person for something, and waits. */
export class Elicitor {
  readonly #waiters = new Map<string, Set<() => void>>();

  constructor(private readonly clock: Clock) {}

  /**
   * Tries a call, and asks its caller if `neededFor` finds that a person can mend its failure. A host that
   * can open a URL is asked under `key`, and repeats the call, which then waits. Any other gets the link.
   */
  async attempt(
    given: Call,
    key: string,
    send: Handler,
    neededFor: (problem: Failure, call: Call) => Elicitation | undefined,
  ): Promise<Outcome> {
    const answer = given.params.get("inputResponses")?.get(key);
    const wasAsked = answer !== undefined || (given.refusals?.has(key) ?? false);
    const call = wasAsked
      ? { ...given, params: given.params.with({ inputResponses: undefined }), refusals: undefined }
      : given;
    let outcome = await send(call);
    let needed = outcome.kind === "failed" && neededFor(outcome, call);
    if (needed && answer?.get("action")?.string === "accept") {
      await this.#wait(needed.id, call);
      outcome = await send(call);
      needed = outcome.kind === "failed" && neededFor(outcome, call);
    }
    if (!needed || outcome.kind !== "failed") return outcome;
    const { message, url } = needed;
    if (wasAsked || !mayAsk(call.method) || !(call.host.profile & URL_ELICITATION))
      return { ...outcome, link: url };
    const question = { method: "elicitation/create", params: { mode: "url", message, url } };
    return { kind: "input_required", result: Json.of({ inputRequests: { [key]: question } }) };
  }

  /** Lets the calls that wait for it go on. */
  complete(id: string): void {
    for (const wake of this.#waiters.get(id) ?? []) wake();
  }

  #wait(id: string, { cancellation }: Call): Promise<void> {
    const waiters = this.#waiters.get(id) ?? new Set();
    this.#waiters.set(id, waiters);
    return new Promise((resolve) => {
      const timer = this.clock.after(WAIT_MS, () => wake());
      const wake = (): void => {
        timer.cancel();
        if (waiters.delete(wake) && waiters.size === 0) this.#waiters.delete(id);
        resolve();
      };
      waiters.add(wake);
      cancellation.onCancel(wake);
    });
  }
}
