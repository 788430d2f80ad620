import { Json } from "../json/json.js";
import type { Call, Handler } from "../protocol/call.js";
import { mayAsk } from "../protocol/mcp.js";
import type { Failure, InputRequired, Outcome } from "../protocol/outcome.js";
import { covers, FORM_ELICITATION, URL_ELICITATION, type Profile } from "../protocol/profile.js";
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
    const answer = answerIn(given, key);
    const call = answer ? withoutAnswers(given) : given;
    let outcome = await send(call);
    let needed = outcome.kind === "failed" && neededFor(outcome, call);
    if (needed && answer?.get("action")?.string === "accept") {
      await this.wait(needed.id, call);
      outcome = await send(call);
      needed = outcome.kind === "failed" && neededFor(outcome, call);
    }
    if (!needed || outcome.kind !== "failed") return outcome;
    const { message, url } = needed;
    return (answer ? undefined : this.askByUrl(call, key, message, url)) ?? { ...outcome, link: url };
  }

  /** `undefined` if the host cannot open a URL. */
  askByUrl(call: Call, key: string, message: string, url: string): InputRequired | undefined {
    return canAsk(call, URL_ELICITATION) ? question(key, { mode: "url", message, url }) : undefined;
  }

  /** For a host that `canShowForm`. */
  askByForm(key: string, message: string, requestedSchema: object): InputRequired {
    return question(key, { message, requestedSchema });
  }

  /** Lets the calls that wait for it go on. */
  complete(id: string): void {
    for (const wake of this.#waiters.get(id) ?? []) wake();
  }

  /** Settles at `complete(id)`, when the call is cancelled, or when the time is up. */
  wait(id: string, { cancellation }: Call, ms = WAIT_MS): Promise<void> {
    const waiters = this.#waiters.get(id) ?? new Set();
    this.#waiters.set(id, waiters);
    return new Promise((resolve) => {
      const timer = this.clock.after(ms, () => wake());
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

/** What the host said to the question under `key`, if it was asked. An error in its place is an empty answer. */
export function answerIn({ params, refusals }: Call, key: string): Json | undefined {
  return params.get("inputResponses")?.get(key) ?? (refusals?.has(key) ? Json.EMPTY : undefined);
}

export function withoutAnswers<C extends Call>(call: C): C {
  return { ...call, params: call.params.with({ inputResponses: undefined }), refusals: undefined };
}

export function canShowForm(call: Call): boolean {
  return canAsk(call, FORM_ELICITATION);
}

function canAsk({ method, host }: Call, needed: Profile): boolean {
  return mayAsk(method) && covers(host.declaredProfile ?? host.profile, needed);
}

function question(key: string, params: object): InputRequired {
  const inputRequests = { [key]: { method: "elicitation/create", params } };
  return { kind: "input_required", result: Json.of({ inputRequests }), isOwn: true };
}
