import { ignore, type Call } from "../protocol/call.js";
import { Cancellation } from "../protocol/cancellation.js";
import type { Clock } from "../util/clock.js";
import { Json } from "../json/json.js";
import * as rpc from "../protocol/jsonrpc.js";
import { cancelled, complete, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Log } from "../telemetry/log.js";
import type { Delivery, Receiver, Transport } from "./kinds/transport.js";

/** A request on its way. */
export interface PendingRequest {
  readonly id: number;
  readonly method: string;
  /** The call that it serves; none for the gateway's own housekeeping. */
  readonly call: Call | undefined;
  /** In the modern era, hanging up on a request's stream is all it takes to cancel it. */
  readonly modern: boolean;
  settle(outcome: Outcome): void;
}

/** An adapter's handlers for all that is not an answer. `pending` is the request whose stream it came on. */
export interface ConnectionHandlers {
  request(request: rpc.Request, pending: PendingRequest | undefined): void;
  notification(notification: rpc.Notification, pending: PendingRequest | undefined): void;
  listening(open: boolean, failure?: Failure): void;
  closed(failure: Failure): void;
}

interface OwnRequest {
  readonly method: string;
  readonly params: Json;
  readonly timeoutMs: number;
  /** The setting that `timeoutMs` comes from, for a failure to name. */
  readonly setting?: string;
  readonly headers?: Record<string, string>;
  readonly modern?: boolean;
}

/** Over HTTP each takes a connection, and an upstream can ask faster than it takes answers. */
const MAX_RESPONSES_UNDER_WAY = 512;

/** The gateway's end of one JSON-RPC conversation: it mints ids, and settles each request exactly once. */
export class JsonRpcConnection implements Receiver {
  readonly transport: Transport;
  handlers: ConnectionHandlers = {
    request: ({ id }) => this.respond(id, rpc.refusal(rpc.METHOD_NOT_FOUND, "Method not found")),
    notification: ignore,
    listening: ignore,
    closed: ignore,
  };
  /** Why the conversation is over, once it is. */
  ended: Failure | undefined;
  /** Cancelled when the conversation ends, whichever side ends it. */
  readonly ending = new Cancellation();
  /** Settles when the transport has closed, and any process of it has exited. */
  readonly gone: Promise<void>;
  /** A modern client sends no responses. */
  mayRespond = true;
  /** By id. Not a `Map`, for the reason that `Bag` gives. */
  readonly #pendingRequests: Record<
    number,
    { readonly pending: PendingRequest; readonly delivery: Delivery }
  > = {};
  readonly #expected = new Set<Promise<void>>();
  #markGone: (closing: Promise<void>) => void = ignore;
  /** Counts the answers, questions and progress that have come, which show that the other end is working. */
  #signsOfLife = 0;
  #isCheckingForHang = false;
  #lastId = 0;
  #retired = false;
  #responsesUnderWay = 0;

  constructor(
    open: (receiver: Receiver) => Transport,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {
    this.gone = new Promise((resolve) => (this.#markGone = resolve));
    this.transport = open(this);
  }

  get hasCalls(): boolean {
    return Object.values(this.#pendingRequests).some(({ pending }) => pending.call);
  }

  nextId(): number {
    return ++this.#lastId;
  }

  pending(id: Json | undefined): PendingRequest | undefined {
    return this.#pendingRequests[Number(id?.number ?? id?.string)]?.pending;
  }

  start(pending: PendingRequest, params: Json, headers?: Record<string, string>): void {
    if (this.ended) return pending.settle(this.ended);
    const delivery = this.transport.request(
      pending.id,
      rpc.request(pending.id, pending.method, params),
      headers,
    );
    this.#pendingRequests[pending.id] = { pending, delivery };
  }

  /** A request of the gateway's own. */
  ask({
    method,
    params,
    timeoutMs,
    setting = "timeoutMs",
    headers,
    modern = false,
  }: OwnRequest): Promise<Outcome> {
    return new Promise((resolve) => {
      const id = this.nextId();
      const timer = this.clock.after(timeoutMs, () => {
        this.fail(id, failure("unreachable", `it did not answer ${method} within ${setting} (${timeoutMs})`));
      });
      const settle = (outcome: Outcome): void => {
        timer.cancel();
        resolve(outcome);
      };
      this.start({ id, method, call: undefined, modern, settle }, params, headers);
    });
  }

  cancel(id: number): void {
    const entry = this.#pendingRequests[id];
    if (!entry) return;
    const { sent } = entry.delivery;
    const hangingUpIsEnough = entry.pending.modern && this.transport.streamPerRequest;
    if (sent && !hangingUpIsEnough) void this.notify("notifications/cancelled", { requestId: id });
    this.#settle(id, cancelled(sent));
  }

  notify(method: string, params?: unknown): Promise<void> {
    return this.ended ? Promise.resolve() : this.transport.send(rpc.notification(method, params));
  }

  respond(id: Json, answer: rpc.Answer): void {
    if (this.ended || !this.mayRespond || this.#responsesUnderWay >= MAX_RESPONSES_UNDER_WAY) return;
    this.#responsesUnderWay++;
    void this.transport.send(rpc.response(id, answer)).then(() => this.#responsesUnderWay--);
  }

  /** Closes once the requests on their way have their answers. */
  retire(): void {
    this.#retired = true;
    if (Object.keys(this.#pendingRequests).length === 0) void this.close();
  }

  close(reason = failure("shutting_down", "the connection to it was closed")): Promise<void> {
    if (this.ended) return Promise.resolve();
    this.#end(reason);
    return this.gone;
  }

  /** Ends the conversation if a check goes unanswered and nothing else comes meanwhile. */
  async endIfHung(check: () => Promise<unknown>): Promise<void> {
    if (this.#isCheckingForHang) return;
    const before = this.#signsOfLife;
    this.#isCheckingForHang = true;
    await check();
    this.#isCheckingForHang = false;
    if (this.#signsOfLife === before)
      this.closed(failure("crashed", "its process stopped answering, and was ended"));
  }

  receive(message: rpc.Message, requestId?: number, status?: number): void {
    try {
      this.#dispatch(message, requestId, status);
    } catch (error) {
      this.#logInternalError(error);
      if (requestId !== undefined) this.#settle(requestId, broken("the gateway could not handle it"));
    }
  }

  #dispatch(message: rpc.Message, requestId: number | undefined, status: number | undefined): void {
    if (message.kind !== "notification" || message.method === "notifications/progress") this.#signsOfLife++;
    if (message.kind === "response" || message.kind === "invalid") {
      const answered =
        requestId === undefined ? this.pending(message.id) : this.#pendingRequests[requestId]?.pending;
      if (answered) this.#settle(answered.id, outcomeOf(message, status, answered.modern));
      return;
    }
    const pending = requestId === undefined ? undefined : this.#pendingRequests[requestId]?.pending;
    if (message.kind === "request") {
      if (message.method === "ping") this.respond(message.id, { result: Json.EMPTY });
      else this.handlers.request(message, pending);
      return;
    }
    // A request's id is also its progress token.
    const isProgress = message.method === "notifications/progress";
    const reported = isProgress ? this.pending(message.params.get("progressToken")) : undefined;
    if (reported) reported.call?.emit({ kind: "progress", params: message.params });
    else this.handlers.notification(message, pending);
  }

  fail(requestId: number, reason: Failure): void {
    this.#settle(requestId, reason);
  }

  dropped(reason: Failure): void {
    this.log.warn(reason.reason);
  }

  listening(open: boolean, reason?: Failure): void {
    try {
      this.handlers.listening(open, reason);
    } catch (error) {
      this.#logInternalError(error);
    }
  }

  expect(work: Promise<void>): void {
    const settled = work
      .catch((error: unknown) => this.#logInternalError(error))
      .finally(() => this.#expected.delete(settled));
    this.#expected.add(settled);
  }

  closed(reason: Failure): void {
    if (this.ended) return;
    if (this.#expected.size > 0) return void Promise.all(this.#expected).then(() => this.closed(reason));
    this.#end(reason);
    try {
      this.handlers.closed(reason);
    } catch (error) {
      this.#logInternalError(error);
    }
  }

  /** All this runs in a socket's callback, where an exception would end the process. */
  #logInternalError(error: unknown): void {
    this.log.error("a message failed inside the gateway", { error });
  }

  #end(reason: Failure): void {
    this.ended = { ...reason, sent: false };
    this.ending.cancel("shutdown");
    for (const { pending, delivery } of Object.values(this.#pendingRequests))
      this.#settle(pending.id, { ...reason, sent: delivery.sent });
    this.#markGone(this.transport.close());
  }

  #settle(id: number, outcome: Outcome): void {
    const entry = this.#pendingRequests[id];
    if (!entry) return;
    delete this.#pendingRequests[id];
    entry.delivery.abandon();
    try {
      entry.pending.settle(outcome);
    } catch (error) {
      this.#logInternalError(error);
    }
    // Not at once, as the call may go on with another request, such as for its task's result.
    if (this.#retired) setImmediate(() => this.retire());
  }
}

export function isWellFormedError(error: Json): boolean {
  return Number.isInteger(rpc.errorCode(error)) && error.get("message")?.isString === true;
}

function outcomeOf(
  message: rpc.Response | rpc.Invalid,
  status: number | undefined,
  modern: boolean,
): Outcome {
  if (message.kind === "invalid") return broken(message.problem);
  const { result, error } = message;
  if (error)
    return isWellFormedError(error)
      ? { kind: "error", error, status }
      : broken("an error needs a code and a message");
  const given = result.get("resultType");
  const type = given?.string;
  if (!given || type === "complete") return complete(result);
  // It means nothing in the legacy era, but would to a modern host.
  if (!modern) return complete(result.with({ resultType: undefined }));
  return type === "input_required" || type === "task" ? { kind: type, result } : complete(result);
}

function broken(problem: string): Failure {
  return failure("broken_reply", `its reply is not JSON-RPC (${problem})`, { sent: true });
}
