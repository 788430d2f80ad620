import type { Call, GuardVerdict } from "../protocol/call.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Guard } from "./config.js";

/** Notes what a guard did to a call, for the audit trail and the metrics. `verdict` is one of a closed set. */
export function recordVerdict(
  { trace }: Pick<Call, "trace">,
  guard: Guard,
  verdict: string,
  details?: Pick<GuardVerdict, "request" | "by">,
): void {
  const { name, action, dryRun } = guard;
  const entry: GuardVerdict = { guard: name, action, verdict, dryRun: dryRun || undefined, ...details };
  const verdicts = (trace.verdicts ??= []);
  if (!verdicts.some((each) => each.guard === name && each.verdict === verdict)) verdicts.push(entry);
}

/** The failure of a call that a guard stopped. `reason` is a clause, which the model is shown. */
export function refusalBy({ name, at }: Guard, reason: string, details: Partial<Failure> = {}): Failure {
  return failure("refused", reason.replace(/\.$/, ""), { guard: { name, at }, ...details });
}
