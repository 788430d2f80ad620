import type { SignInSummary } from "../api/contract.js";

export function timeOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/** How much of its owner's rights it has. */
export function reachOf({ endpoint, view, readOnly }: SignInSummary): string {
  const where = view === undefined ? (endpoint ?? "Everything") : `View ${view}`;
  return readOnly ? `${where}, read-only` : where;
}
