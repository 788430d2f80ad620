import type { Catalog } from "../catalog/catalog.js";
import type { Config } from "../config/config.js";
import type { UncalledTool, UnusedReport } from "./contract.js";
import type { UsageHistory } from "./history.js";
import { listedTools } from "./listed-tools.js";
import { OTHER } from "./tables.js";

/** A tool is unused only if a call would have been counted on every day of the period. */
export async function findUnused(
  history: UsageHistory,
  config: Config,
  catalog: Catalog,
): Promise<UnusedReport> {
  const { period, dayCount } = history;
  const called = await history.sums("tool");
  const listedDays = await history.listedDays();
  const { tools, unlisted } = listedTools(catalog, config.results !== undefined);
  const uncalled = tools
    .filter(({ row }) => !called.has(row))
    // Any of them may be among the calls that were counted without their names.
    .map(({ row, tokens }) => ({ name: row, tokens, countedDays: called.has(OTHER) ? 0 : listedDays(row) }));
  const isUnused = ({ countedDays }: UncalledTool): boolean => countedDays === dayCount;
  return {
    ...period,
    dayCount,
    unused: uncalled.filter(isUnused),
    undecided: uncalled.filter((tool) => !isUnused(tool)),
    unlistedServers: unlisted,
  };
}
