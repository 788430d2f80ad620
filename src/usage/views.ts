import { setImmediate as nextTurn } from "node:timers/promises";
import { permits, type Catalog } from "../catalog/catalog.js";
import { tokensOf } from "../catalog/entry.js";
import type { Config } from "../config/config.js";
import { namespaceOf } from "../config/reader/slug.js";
import type { Json } from "../json/json.js";
import { Policy } from "../policy/policy.js";
import { GATEWAY } from "../protocol/caller.js";
import { TOOLS } from "../protocol/mcp.js";
import { READ_RESULT_TOOL } from "../results/read-result.js";
import { RUN_SCRIPT_TOOL } from "../scripts/run-script-tool.js";
import { FIXED_TOOLS, fixedTools } from "../search/view/fixed-tools.js";
import { Glob, splitPattern } from "../util/pattern.js";
import type { ListCost, OfferedView, ViewCost } from "./contract.js";
import type { UsageHistory } from "./history.js";
import { listedTools, type KnownTool } from "./listed-tools.js";
import { MAX_NAME_LENGTH, OTHER } from "./tables.js";

/** The views without the access rules. Compiling an offered view's patterns takes too long to repeat. */
const policies = new WeakMap<Catalog, Policy>();

/** What the list of tools costs at `/mcp` and in each view, for a caller whom the rules deny nothing. */
export async function viewCosts({ views, results }: Config, catalog: Catalog): Promise<ViewCost[]> {
  const policy = policies.get(catalog) ?? new Policy({ access: undefined, views });
  policies.set(catalog, policy);
  const known = new Map<boolean, KnownTool[]>();
  const costs: ViewCost[] = [];
  for (const settings of [undefined, ...views]) {
    await nextTurn();
    const view = settings?.name;
    const cuts = (settings?.results ?? results) !== undefined;
    const tools = known.get(cuts) ?? listedTools(catalog, cuts).tools;
    known.set(cuts, tools);
    const [scope, always] = [policy.scopeFor(GATEWAY, view), policy.alwaysListedIn(view)];
    const listed = tools.filter(
      ({ serverCatalog, entry }) =>
        permits(scope, serverCatalog, TOOLS, entry) &&
        (!always ||
          (always.allowsTool(serverCatalog.name, entry.name, false) && !FIXED_TOOLS.has(entry.exposed))),
    );
    const reached = catalog.serverCatalogs
      .map(({ name }) => name)
      .filter((name) => scope.reach(name) !== "none");
    const own = [
      ...(always ? fixedTools(reached) : []),
      ...(settings?.scripts ? [RUN_SCRIPT_TOOL] : []),
      ...(cuts ? [READ_RESULT_TOOL] : []),
    ];
    costs.push({
      path: view ? `/mcp/${view}` : "/mcp",
      isSearch: !!always,
      ...costOf(listed, own),
    });
  }
  return costs;
}

/** A view of the tools that the group has called and that still exist. */
export async function offerView(
  history: UsageHistory,
  group: string,
  config: Config,
  catalog: Catalog,
): Promise<OfferedView | undefined> {
  const used = await history.toolsUsedBy(group);
  const cuts = config.results !== undefined;
  const { tools, unlisted } = listedTools(catalog, cuts);
  const kept = tools.filter(({ row }) => used.has(row));
  const unseen = [...used].filter((row) => unlisted.includes(splitPattern(row).server));
  const include = [...new Set([...kept.map(({ row }) => row), ...unseen].map(patternFor))].sort();
  if (include.length === 0) return undefined;

  const wide = include.filter((pattern) => pattern.includes("*")).map((pattern) => new Glob(pattern));
  const extra = tools.filter(({ row }) => !used.has(row) && wide.some((glob) => glob.matches(row)));
  const countedDays = await history.countedDays();
  const notes = [
    countedDays < history.dayCount && `Only ${countedDays} of these ${history.dayCount} days were counted.`,
    used.has(OTHER) && "The group has called more tools than are kept, so some are missing.",
    extra.length > 0 && `A name that no pattern can spell has a *, which admits ${extra.length} more.`,
    unseen.length > 0 && `The cost leaves out ${unseen.length} whose servers have no list for everyone.`,
  ].filter((note) => note !== false);
  const name = freeName(group, config);
  const text = `"${name}": ${JSON.stringify({ include }, undefined, 2)}`;
  return { group, name, text, notes, ...costOf([...kept, ...extra], cuts ? [READ_RESULT_TOOL] : []) };
}

/** `own` are the tools that the gateway adds to the list. */
function costOf(tools: readonly KnownTool[], own: readonly Json[]): ListCost {
  const costs = [...tools.map(({ tokens }) => tokens), ...own.map(tokensOf)];
  return { tools: costs.length, tokens: costs.reduce((sum, tokens) => sum + tokens, 0) };
}

/** A `*` stands for what a config would take for a variable or refuse, what cannot be seen, and a cut end. */
function patternFor(row: string): string {
  const pattern = row.replace(/[${}]|\p{C}|(?<=\/)\s|\s$/gu, "*");
  return row.length < MAX_NAME_LENGTH ? pattern : `${pattern}*`;
}

function freeName(group: string, { servers, views }: Config): string {
  const taken = new Set([...servers, ...views].map(({ name }) => name));
  const wanted = `used-by-${namespaceOf(group)}`;
  let name = wanted;
  for (let suffix = 2; taken.has(name); suffix++) name = `${wanted}-${suffix}`;
  return name;
}
