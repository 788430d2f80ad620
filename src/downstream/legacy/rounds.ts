import { randomUUID } from "node:crypto";
import { newCall, type Call, type CallEvent } from "../../protocol/call.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import { sleep } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { cancelled, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import { Reservation } from "../../resilience/byte-quota.js";
import { SMALL_BYTES } from "../activity.js";
import { CallNotifications } from "../call-notifications.js";
import type { Reply, GatewayService } from "../service.js";
import { WITHDRAWN, type OpenQuestion } from "./open-questions.js";
import { fitTool } from "./revisions.js";
import type { LegacyHost } from "./session.js";

/** For an upstream that is called anew in each round. A parked call is bounded by time instead. */
const MAX_ROUNDS = 100;
/** The pause before repeating a call whose upstream asked for nothing but time. */
const PAUSE_MS = 250;
const ELICITATION_COMPLETE = "notifications/elicitation/complete";

type Round = Pick<Call, "params" | "refusals">;

/** One request of a legacy host: asks it the upstream's questions, and repeats the call with its answers. */
export class Rounds {
  #notifications: CallNotifications | undefined;
  /** For the questions and answers that it keeps between rounds. */
  #reservation: Reservation | undefined;
  #open: Map<string, OpenQuestion> | undefined;
  /** The ids given here to URL elicitations that came with none, by URL. */
  #elicitationIds: Map<string | undefined, string> | undefined;

  constructor(
    private readonly service: GatewayService,
    private readonly session: LegacyHost,
    private readonly request: rpc.Request,
    private readonly reply: Reply,
    private readonly cancellation: Cancellation,
  ) {}

  async run(): Promise<Outcome> {
    const { service, session, cancellation } = this;
    // As it came with this request, whatever later ones bring.
    const { host } = session;
    const emit = (event: CallEvent): void => this.#emit(event);
    let round: Round = { params: this.request.params, refusals: undefined };
    try {
      for (let count = 1; ; count++) {
        const { params, refusals } = round;
        const rest = { logs: session.logs, emit, cancellation, refusals, fitTool };
        const outcome = await service.handle(newCall(host, this.request.method, params, rest));
        if (outcome.kind !== "failed") this.#completeElicitations(outcome);
        // Only the state is new in a later round, and this host knows nothing of that.
        else if (count > 1 && outcome.code === "invalid_params")
          return unanswered("The call ran out of time while it waited for an answer");
        if (outcome.kind !== "input_required") return outcome;
        if (count === 1) cancellation.onCancel(() => this.#withdrawAll("The call was cancelled"));
        const next =
          count < MAX_ROUNDS || outcome.parked !== undefined
            ? await this.#ask(outcome.result)
            : unanswered(`It took over ${MAX_ROUNDS} rounds of questions`);
        if ("kind" in next) {
          // Frees a call that is parked upstream.
          cancellation.cancel("timeout");
          return next;
        }
        round = next;
      }
    } finally {
      this.#reservation?.release();
    }
  }

  /** A host that has hung up on the request may still be listening on its other stream. */
  readonly #send = (message: Json): boolean => this.reply.send(message) || this.session.send(message);

  #emit(event: CallEvent): void {
    if (event.kind === "withdrawn") return this.#open?.get(event.key)?.withdraw(WITHDRAWN);
    if (event.kind === "elicitation_complete")
      return void this.#send(rpc.notification(ELICITATION_COMPLETE, event.params));
    this.#notifications ??= new CallNotifications(this.request, this.session.host);
    const message = this.#notifications.of(event, this.session.logs);
    if (message) this.reply.send(message);
  }

  async #ask(result: Json): Promise<Round | Failure> {
    const { clock, limits } = this.service;
    const { questions, host } = this.session;
    const requests = result.get("inputRequests")?.entries() ?? [];
    if (this.cancellation.reason) return cancelled(true);
    if (!questions.hasRoom(host, requests.length)) {
      return failure(
        "busy",
        `limits.maxParkedCalls (${limits.maxParkedCalls}) leaves this caller no room for more questions`,
        { sent: true },
      );
    }
    const reservation = (this.#reservation ??= new Reservation(this.service.activity.bytes, host.caller.id));
    const lastRoundBytes = reservation.size;
    let excess = this.#reserve(reservation, result);
    if (excess) return excess;
    const askedAt = clock.monotonic();
    const ask = (request: Json): OpenQuestion =>
      this.session.askOn(
        this.#send,
        request.get("method")?.string ?? "",
        this.#withElicitationId(request.get("params")),
      );
    const open = (this.#open = new Map(requests.map(([key, request]) => [key, ask(request)])));
    if (open.size === 0) await sleep(clock, PAUSE_MS);
    const answers = await Promise.all(
      [...open].map(async ([key, asked]) => {
        const answer = await asked.answer;
        excess ??= this.#reserve(reservation, answer.result ?? answer.error);
        if (excess) this.#withdrawAll(excess.reason);
        return [key, answer] as const;
      }),
    );
    // This round's answers replace those of the round before.
    reservation.resize(reservation.size - lastRoundBytes);
    if (excess) return excess;
    if (this.cancellation.reason) return cancelled(true);
    if (clock.monotonic() - askedAt >= limits.inputTimeoutMs) {
      return unanswered(
        `A question was not answered within limits.inputTimeoutMs (${limits.inputTimeoutMs})`,
      );
    }
    const refusals = new Map(answers.flatMap(([key, { error }]) => (error ? [[key, error] as const] : [])));
    const inputResponses =
      open.size > 0 ? Object.fromEntries(answers.map(([key, answer]) => [key, answer.result])) : undefined;
    const params = this.request.params.with({ inputResponses, requestState: result.get("requestState") });
    return { params, refusals: refusals.size > 0 ? refusals : undefined };
  }

  /** Counts it, or says why it cannot be kept. Answers get through an overload, so one may overfill the quota. */
  #reserve(reservation: Reservation, { byteLength }: Json): Failure | undefined {
    if (byteLength <= SMALL_BYTES) return undefined;
    const { bytes } = this.service.activity;
    if (bytes.isOverfilledBy(reservation.holder))
      return failure("busy", `It waited for answers while ${bytes.refuse().reason}`, { sent: true });
    reservation.resize(reservation.size + byteLength);
    return undefined;
  }

  #withElicitationId(params: Json = Json.EMPTY): Json {
    if (params.get("mode")?.string !== "url" || params.get("elicitationId")) return params;
    const url = params.get("url")?.string;
    const elicitationId = this.#elicitationIds?.get(url) ?? randomUUID();
    (this.#elicitationIds ??= new Map()).set(url, elicitationId);
    return params.with({ elicitationId });
  }

  /** A modern server shows that the user has finished at a URL by no longer asking for it. */
  #completeElicitations(outcome: Outcome): void {
    if (!this.#elicitationIds) return;
    const requests =
      outcome.kind === "input_required" ? (outcome.result.get("inputRequests")?.entries() ?? []) : [];
    for (const [url, elicitationId] of this.#elicitationIds) {
      if (requests.some(([, request]) => request.get("params")?.get("url")?.string === url)) continue;
      this.#elicitationIds.delete(url);
      this.#send(rpc.notification(ELICITATION_COMPLETE, { elicitationId }));
    }
  }

  #withdrawAll(reason: string): void {
    for (const asked of this.#open?.values() ?? []) asked.withdraw(reason);
  }
}

function unanswered(reason: string): Failure {
  return failure("unanswered", reason, { sent: true });
}
