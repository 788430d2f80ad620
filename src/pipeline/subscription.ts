import type { Host } from "../protocol/call.js";
import type { Clock, Timer } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { Topic, Watch } from "../protocol/notice.js";
import { rpcCodeOf, type Outcome } from "../protocol/outcome.js";
import { Backoff } from "../resilience/backoff.js";
import type { NotificationSubject, Recipient } from "./subscription-router.js";

export interface Subscriber {
  /** As last seen: a session's host changes with each new token. */
  readonly host: Host;
}

/** Always of the config that is in force. */
export interface SubscriptionServices {
  readonly clock: Clock;
  watch(host: Host, topic: Topic, recipient: Recipient, isFirstTry: boolean): Promise<Watch>;
  mayHear(host: Host, server: string, subject: NotificationSubject): boolean;
  /** Present if the states that a task announces must be judged by guards, or cut. */
  taskJudge(
    host: Host,
    server: string,
    tool: string | undefined,
  ): ((state: Json) => Promise<Outcome>) | undefined;
}

/** A host's subscription. It outlasts what carries it: a reloaded server, a new account, a lost replica. */
export class Subscription implements Watch, Recipient {
  readonly started: Promise<Outcome>;
  readonly #backoff = new Backoff();
  #watching: Promise<Watch> | undefined;
  #timer: Timer | undefined;
  #isStopped = false;
  #judging = Promise.resolve();
  /** Of a task's states that wait to be judged, only the newest is kept. */
  #unjudged: Json | undefined;

  constructor(
    private readonly services: SubscriptionServices,
    private readonly subscriber: Subscriber,
    private readonly topic: Topic,
    private readonly send: (params: Json) => void,
  ) {
    this.started = this.#attempt(true);
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
    this.#release();
  }

  deliver(params: Json, server: string, subject: NotificationSubject): void {
    const { host } = this.subscriber;
    if (this.#isStopped || !this.services.mayHear(host, server, subject)) return;
    const judge = subject.kind === "task" && this.services.taskJudge(host, server, subject.tool?.name);
    if (!judge) return this.send(params);
    if (!this.#unjudged) this.#judging = this.#judging.then(() => this.#sendJudged(judge));
    this.#unjudged = params;
  }

  async #sendJudged(judge: (state: Json) => Promise<Outcome>): Promise<void> {
    const state = this.#unjudged!;
    this.#unjudged = undefined;
    const outcome = await judge(state);
    if (this.#isStopped) return;
    if (outcome.kind === "complete") this.send(outcome.result);
    if (outcome.kind !== "failed") return;
    const error = { code: rpcCodeOf(outcome), message: outcome.reason };
    const withheld = { result: undefined, statusMessage: undefined, inputRequests: undefined };
    this.send(state.with({ status: "failed", error, ...withheld }));
  }

  lost(): void {
    // Later, so that whatever is being closed has been replaced by then.
    queueMicrotask(() => this.#isStopped || void this.#attempt());
  }

  /** An attempt that fails is made again until the subscription is stopped. */
  async #attempt(isFirstTry = false): Promise<Outcome> {
    this.#timer?.cancel();
    this.#release();
    const watching = (this.#watching = this.services.watch(
      this.subscriber.host,
      this.topic,
      this,
      isFirstTry,
    ));
    const outcome = await (await watching).started;
    if (this.#isStopped || watching !== this.#watching) return outcome;
    if (outcome.kind !== "complete")
      this.#timer = this.services.clock.after(this.#backoff.next(), () => void this.#attempt());
    else this.#backoff.reset();
    return outcome;
  }

  #release(): void {
    void this.#watching?.then((watch) => watch.stop());
    this.#watching = undefined;
  }
}
