import type { Message, Result } from "../kit/messages.js";

/**
 * - `failed`: answered once, with an error.
 * - `unanswered`: no answer, or an HTTP error in place of one.
 * - `lost`: the host's session is gone.
 * - `wrong`: answered twice, or with anything of another request.
 */
export type Verdict = "right" | "failed" | "unanswered" | "lost" | "wrong";

export interface Judgement {
  readonly verdict: Verdict;
  readonly result?: Result | undefined;
}

export interface Attempt extends Judgement {
  readonly server: string;
  readonly query: string;
  readonly startedAt: number;
  readonly ms: number;
  readonly notices: number;
  /** The port of the replica that took it, behind a balancer. */
  readonly replica: number | undefined;
  /** What came back, if it was not right. */
  readonly detail: string | undefined;
}

export interface Expected {
  readonly id: number;
  readonly caller: string;
  readonly query: string;
  readonly text: string;
}

export function judge(status: number, messages: readonly Message[], expected: Expected): Judgement {
  if (status === 404) return { verdict: "lost" };
  const [answer, second] = messages.filter(({ method }) => method === undefined);
  if (second || messages.some((message) => isForeign(message, expected))) return { verdict: "wrong" };
  if (status !== 200 || !answer) return { verdict: "unanswered" };
  const { id, result } = answer;
  if (id !== expected.id) return { verdict: "wrong" };
  if (!result || result.isError) return { verdict: "failed", result };
  return { verdict: result.content?.[0]?.text === expected.text ? "right" : "wrong", result };
}

/** A log line names no request, so it need only be this caller's. */
function isForeign({ method, params }: Message, { caller, query }: Expected): boolean {
  if (method === "notifications/progress") return params?.message !== query;
  return method === "notifications/message" && !params?.data?.startsWith(`${caller}:`);
}
