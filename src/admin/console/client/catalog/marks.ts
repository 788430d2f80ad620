import type { CatalogItem } from "../../../api/contract.js";
import { h, type Child } from "../core/view.js";
import { badge } from "../components/controls.js";

export function effectOf({ isPending, isReadOnly }: CatalogItem): Child {
  if (isPending) return badge("warn", "Withheld");
  return isReadOnly ? "read-only" : "may write";
}

export function decisionOf({ decision, isPending }: CatalogItem): Child {
  if (!decision) return undefined;
  const { allowed, rule } = decision;
  const cause = rule?.split(/[\\/]/).at(-1) ?? (allowed ? "no rule restricts it" : "no rule allows it");
  const permission = isPending ? badge("plain", "Once approved") : badge("good", "Allowed");
  return [
    allowed ? permission : badge("bad", "Denied"),
    h("span", { class: "muted line", title: rule }, cause),
  ];
}
