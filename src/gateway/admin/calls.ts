import type { CallsResponse } from "../../admin/api/contract.js";
import { ReplicaSurvey } from "../../cluster/replica-survey.js";
import { ignore } from "../../protocol/call.js";
import { redactCalls, selectCalls, type CallFilter, type RecentCall } from "../../telemetry/call-record.js";
import { systemClock, within } from "../../util/clock.js";
import type { Runtime } from "../runtime.js";

const STORE_MS = 2000;

export type CallSearch = (filter: CallFilter) => Promise<CallsResponse>;

type ReplicaCalls = Pick<CallsResponse, "calls" | "completeSince">;

/** Searches the calls that each replica has in memory, and the failures in the store. */
export function callSearch(runtime: Runtime): CallSearch {
  const { gatewayStats, failureHistory, secrets } = runtime.services;
  const { recentCalls, startedAt } = gatewayStats;
  const survey = new ReplicaSurvey(runtime.services, "calls", (filter: CallFilter): ReplicaCalls => {
    const lists = [recentCalls.all(runtime.generation.explainer), ...failureHistory.unsaved()];
    return {
      calls: redactCalls(selectCalls(lists, filter), secrets.redact),
      completeSince: recentCalls.droppedBefore ?? startedAt,
    };
  });

  return async ({ limit, ...rest }) => {
    const filter = { ...rest, limit: limit + 1 };
    const { answers, missing } = await survey.ask(filter);
    // Read second, so that a failure which is saved meanwhile is in one or the other.
    const saved = await within(systemClock, STORE_MS, failureHistory.saved()).catch(ignore);
    const found = selectCalls([...answers.map(({ answer }) => answer.calls), ...(saved ?? [])], filter);
    const calls = found.slice(0, limit);
    return {
      calls: runtime.generation.explainer.showsPersonalText ? calls : calls.map(withoutPersonalText),
      hasMore: found.length > limit,
      completeSince: Math.max(...answers.map(({ answer }) => answer.completeSince)),
      hasSavedFailures: saved !== undefined,
      replicas: { answered: answers.length, missing },
    };
  };
}

/** It may have been kept while `audit.arguments` was on. */
function withoutPersonalText(call: RecentCall): RecentCall {
  return call.cause?.isPersonal ? { ...call, cause: { ...call.cause, text: undefined } } : call;
}
