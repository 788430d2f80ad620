import type { AskPeople } from "../../guards/ask-people.js";
import { conditionOf } from "../../guards/conditions/condition.js";
import type { Guard } from "../../guards/config.js";
import type { GuardSet } from "../../guards/guard-set.js";
import { recordVerdict, refusalBy } from "../../guards/verdicts.js";
import type { Layer, RoutedCall } from "../../protocol/call.js";

const JUDGED = ["tools/call", "prompts/get", "resources/read"];

/** Judges a call by the guards that match it. */
export function applyGuards(guards: GuardSet, askPeople: AskPeople): Layer<RoutedCall> {
  return (call, next) => {
    const { host, method, params, target } = call;
    if (call.parked !== undefined || !JUDGED.includes(method)) return next(call);
    const { id, user, groups } = host.caller;
    const caller = { id, user: user?.name ?? null, groups, scopes: user?.scopes ?? [] };
    const facts = { caller, server: target.server, tool: target.name };
    const asking: Guard[] = [];
    for (const guard of guards.matching(
      host.caller,
      target.server,
      target.name,
      method === "resources/read",
    )) {
      const args = (params.get("arguments")?.decode() ?? {}) as Record<string, string>;
      if (guard.when && conditionOf(guard.when).evaluate(facts, args) === false) continue;
      const asks = guard.action === "confirm" || guard.action === "approve";
      if (guard.dryRun || !asks) recordVerdict(call, guard, asks ? "asked" : "denied");
      if (guard.dryRun) continue;
      if (!asks) return Promise.resolve(refusalBy(guard, guard.message ?? "a guard refused it"));
      asking.push(guard);
    }
    return asking.length > 0 ? askPeople(call, asking, next) : next(call);
  };
}
