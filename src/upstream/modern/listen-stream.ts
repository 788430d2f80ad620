import type { Timer } from "../../util/clock.js";
import type { Json } from "../../json/json.js";
import { LISTEN } from "../../protocol/mcp.js";
import { asFailure, complete, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import { NO_CAPABILITIES, TASKS } from "../../protocol/profile.js";
import { Backoff, STEADY_MS } from "../../resilience/backoff.js";
import type { AdapterSetup } from "../adapter.js";
import type { PendingRequest, JsonRpcConnection } from "../json-rpc-connection.js";
import { headersFor, ownParams } from "./request.js";

export interface ListenHandlers {
  /** The first attempt has ended: in the filter that the upstream agreed to, or in why not. */
  started(outcome: Outcome): void;
  interrupted(failure: Failure | undefined): void;
  resumed(): void;
}

/** One attempt at `subscriptions/listen`. */
export interface ListenRequest extends PendingRequest {
  /** The resources or tasks that it asks about, if any. */
  readonly names: ReadonlySet<string> | undefined;
  acknowledge(agreed: Json): void;
}

export function isListenRequest(pending: PendingRequest | undefined): pending is ListenRequest {
  return pending !== undefined && "acknowledge" in pending;
}

/** A `subscriptions/listen` request, made again whenever it ends, unless the upstream turns it down. */
export class ListenStream {
  readonly #backoff = new Backoff();
  #requestId = 0;
  #timer: Timer | undefined;
  #attempts = 0;
  #hasOpened = false;
  #closed = false;

  constructor(
    private readonly connection: JsonRpcConnection,
    private readonly setup: AdapterSetup,
    private readonly filter: object,
    private readonly handlers: ListenHandlers,
    private readonly names?: ReadonlySet<string>,
  ) {
    this.#open();
  }

  close(): void {
    this.#closed = true;
    this.#timer?.cancel();
    this.connection.cancel(this.#requestId);
    this.handlers.started(failure("unreachable", "the connection to it was closed"));
  }

  #open(): void {
    const isFirst = this.#attempts++ === 0;
    let openedAt: number | undefined;
    const pending: ListenRequest = {
      id: (this.#requestId = this.connection.nextId()),
      method: LISTEN,
      call: undefined,
      modern: true,
      names: this.names,
      acknowledge: (agreed) => {
        openedAt = this.setup.clock.monotonic();
        this.#hasOpened = true;
        if (isFirst) this.handlers.started(complete(agreed));
        else this.handlers.resumed();
      },
      settle: (outcome) => {
        if (openedAt === undefined) return this.#refused(outcome);
        if (this.setup.clock.monotonic() - openedAt >= STEADY_MS) this.#backoff.reset();
        this.#reopen(undefined);
      },
    };
    const params = ownParams(
      { notifications: this.filter },
      "taskIds" in this.filter ? TASKS : NO_CAPABILITIES,
      this.setup.config,
    );
    this.connection.start(pending, params, headersFor(LISTEN));
  }

  #refused(outcome: Outcome): void {
    const reason = asFailure(outcome, LISTEN);
    this.handlers.started(outcome.kind === "error" ? outcome : reason);
    if (this.#hasOpened || (outcome.kind === "failed" && outcome.code !== "rejected")) this.#reopen(reason);
  }

  #reopen(reason: Failure | undefined): void {
    if (this.#closed || this.connection.ended) return;
    this.#timer = this.setup.clock.after(this.#backoff.next(), () => this.#open());
    this.handlers.interrupted(reason);
  }
}
