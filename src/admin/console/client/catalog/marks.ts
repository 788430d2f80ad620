import type { CatalogItem, GuardSummary } from "../../../api/contract.js";
import { h, type Child, type View } from "../core/view.js";
import { badge } from "../components/controls.js";

export function effectOf({ isPending, isReadOnly }: CatalogItem): Child {
  if (isPending) return badge("warn", "Withheld");
  return isReadOnly ? "read-only" : "may write";
}

const GUARD_VERBS: Record<GuardSummary["action"], string> = {
  deny: "refuses it",
  confirm: "asks the caller",
  approve: "asks an approver",
  redact: "redacts it",
  webhook: "asks its webhook",
};

const fileAndLine = (at: string): string => at.split(/[\\/]/).at(-1)!;

export function decisionOf({ decision, isPending, guards = [] }: CatalogItem): Child {
  if (!decision) return undefined;
  const { allowed, rule, isReadOnlyRule } = decision;
  const cause = rule ? fileAndLine(rule) : allowed ? "no rule restricts it" : "no rule allows it";
  return [
    allowed ? permissionOf(isPending, guards) : badge("bad", "Denied"),
    h("span", { class: "muted line", title: rule }, cause, isReadOnlyRule && " allows only read-only tools"),
    guards.map(guardLine),
  ];
}

function permissionOf(isPending: boolean, guards: readonly GuardSummary[]): View {
  const deciding = guards.filter(({ action, dryRun }) => !dryRun && action !== "redact");
  if (deciding.some(({ action, when }) => action === "deny" && !when))
    return badge("bad", "Denied by a guard");
  if (isPending) return badge("plain", "Once approved");
  return deciding.length > 0 ? badge("warn", "Guarded") : badge("good", "Allowed");
}

function guardLine({ name, action, at, when, dryRun }: GuardSummary): View {
  return h(
    "span",
    { class: "muted line", title: at },
    `${name} ${GUARD_VERBS[action]}`,
    when && [" when ", h("code", {}, when)],
    ` (${dryRun ? "dry run, " : ""}${fileAndLine(at)})`,
  );
}
