import type { Call, GuardVerdict } from "../protocol/call.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Guard } from "./config.js";

export function verdictOf({ name, action, dryRun }: Guard, verdict: string): GuardVerdict {
  return { guard: name, action, verdict, dryRun: dryRun || undefined };
}

/** Notes what a guard did to a call, for the audit trail and the metrics. `verdict` is one of a closed set. */
export function recordVerdict(
  { trace }: Pick<Call, "trace">,
  guard: Guard,
  verdict: string,
  details?: Pick<GuardVerdict, "request" | "by">,
): void {
  const verdicts = (trace.verdicts ??= []);
  if (!verdicts.some((each) => each.guard === guard.name && each.verdict === verdict))
    verdicts.push({ ...verdictOf(guard, verdict), ...details });
}

/** The failure of a call that a guard stopped. `reason` is a clause, which the model is shown. */
export function refusalBy({ name, at }: Guard, reason: string, details: Partial<Failure> = {}): Failure {
  return failure("refused", reason.replace(/\.$/, ""), { guard: { name, at }, ...details });
}
