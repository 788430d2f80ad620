import { randomUUID } from "node:crypto";
import type { Limits } from "../../config/config.js";
import type { Host } from "../../protocol/call.js";
import type { Clock } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { FairQuota } from "../../resilience/fair-quota.js";

export const WITHDRAWN = "The server no longer needs an answer";

export type SendToHost = (message: Json) => boolean;

export interface OpenQuestion {
  readonly answer: Promise<rpc.Answer>;
  /** Takes the question back, if it is still open. */
  withdraw(reason: string): void;
}

/** Requests that are open to legacy hosts. Their ids cannot be guessed, and only the asked session can answer. */
export class OpenQuestions {
  readonly #open = new Map<string, (answer: rpc.Answer) => void>();
  readonly #quota: FairQuota;
  #isClosed = false;

  constructor(
    private readonly clock: Clock,
    private readonly limits: Limits,
  ) {
    this.#quota = new FairQuota("maxParkedCalls", limits.maxParkedCalls);
  }

  hasRoom({ caller }: Host, questions: number): boolean {
    return questions === 0 || this.#quota.hasRoom(caller.id, questions);
  }

  ask({ caller, session }: Host, method: string, params: Json, send: SendToHost): OpenQuestion {
    const id = randomUUID();
    const key = `${session} ${id}`;
    const withdraw = (reason: string): void => {
      const settle = this.#open.get(key);
      if (settle) send(rpc.notification("notifications/cancelled", { requestId: id, reason }));
      settle?.(rpc.refusal(rpc.INTERNAL_ERROR, reason));
    };
    const answer = new Promise<rpc.Answer>((resolve) => {
      const { inputTimeoutMs } = this.limits;
      const late = `No answer came within limits.inputTimeoutMs (${inputTimeoutMs})`;
      const timer = this.clock.after(inputTimeoutMs, () => withdraw(late));
      const settle = (given: rpc.Answer): void => {
        timer.cancel();
        if (this.#open.delete(key)) this.#quota.giveBack(caller.id);
        resolve(given);
      };
      this.#open.set(key, settle);
      this.#quota.hold(caller.id);
      if (this.#isClosed || !send(rpc.request(id, method, params))) {
        settle(rpc.refusal(rpc.INTERNAL_ERROR, "The host has no stream open on which it could be asked"));
      }
    });
    return { answer, withdraw };
  }

  /** No answer can arrive any more, so nothing waits for one. */
  close(): void {
    this.#isClosed = true;
    for (const settle of this.#open.values()) settle(rpc.refusal(rpc.INTERNAL_ERROR, "The host has gone"));
  }

  /** Says whether the question was open here. */
  answered(session: string, response: rpc.Response): boolean {
    const settle = this.#open.get(`${session} ${response.id?.string}`);
    settle?.(detached(response));
    return settle !== undefined;
  }
}

/** An answer may be kept for long, and a span of its message would keep all the rest of that too. */
function detached({ result, error }: rpc.Answer): rpc.Answer {
  const copy = Json.parse((result ?? error).toBuffer(), Infinity);
  return result ? { result: copy } : { error: copy };
}
