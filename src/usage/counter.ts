import { summaryOf } from "../pipeline/layers/observe.js";
import type { Call } from "../protocol/call.js";
import { displayName, type Caller } from "../protocol/caller.js";
import { resultBytesOf, type Outcome } from "../protocol/outcome.js";
import { READ_RESULT } from "../results/read-result.js";
import { RUN_SCRIPT } from "../scripts/run-script-tool.js";
import { FIXED_TOOLS } from "../search/view/fixed-tools.js";
import { isFailure } from "../telemetry/call-stats.js";
import type { UsageBatch } from "./batch.js";
import { addCounts, noCounts, type Counts } from "./counts.js";
import { ALL, COUNTS, lastUseBy, OTHER, rowNameOf, toolRowOf, TOTAL } from "./tables.js";

/** Callers choose their hosts' names, so each may bring only this many in a day. */
export const MAX_HOSTS_PER_CALLER = 10;
const NO_SERVER = "(no server)";
const GATEWAY = "(gateway)";
const OWN_TOOLS: ReadonlySet<string> = new Set([...FIXED_TOOLS, RUN_SCRIPT, READ_RESULT]);
const NO_GROUP = "(no group)";
const UNNAMED_HOST = "(unnamed)";

/** Reads and prompts are not told apart by name, as callers choose URIs. */
interface ServerCounts {
  readonly tools: Map<string, ToolCounts>;
  readonly others: Map<string, Counts>;
}

interface ToolCounts {
  readonly row: string;
  readonly counts: Counts;
}

/** Of one caller while they have the same groups. */
interface CallerCounts {
  readonly name: string;
  readonly groups: readonly string[];
  readonly hosts: Map<string, Counts>;
  readonly tools: Set<ToolCounts>;
}

/** One day's counts since they were last taken. A call adds to two rows; all the rest is derived from them. */
export class UsageCounter {
  readonly #callers = new Map<string, CallerCounts[]>();
  readonly #servers = new Map<string, ServerCounts>();
  readonly #hostNames = new Map<string, Set<string>>();
  /** By group, the tools whose use today is in a batch already. A group's record is large, so it is seldom written. */
  readonly #notedUses = new Map<string, Set<string>>();

  constructor(readonly day: number) {}

  count({ host, method, params, trace: { target } }: Call, outcome: Outcome, ms: number): void {
    const isTool = method === "tools/call";
    if (!isTool && method !== "resources/read" && method !== "prompts/get") return;
    const caller = this.#callerCounts(host.caller);
    const problem = outcome.kind === "failed" ? outcome : undefined;
    let counts: Counts;
    if (isTool && target) {
      const server = this.#serverCounts(target.server);
      let tool = server.tools.get(target.name);
      if (!tool) {
        tool = { row: toolRowOf(target.server, target.name), counts: noCounts() };
        server.tools.set(target.name, tool);
      }
      if (!isKeptBack(outcome)) caller.tools.add(tool);
      counts = tool.counts;
    } else {
      const name = isTool && problem?.code !== "unknown_name" ? params.get("name")?.string : undefined;
      const server = target?.server ?? problem?.server;
      counts =
        server === undefined && name !== undefined && OWN_TOOLS.has(name)
          ? countsIn(this.#serverCounts(GATEWAY).others, name)
          : countsIn(this.#serverCounts(server ?? NO_SERVER).others, method);
    }
    // The round that ends a call counts for it. Until then, its row shows that the tool is in use.
    if (outcome.kind === "input_required") return;

    const failures = isFailure(summaryOf(outcome)) ? 1 : 0;
    const bytes = resultBytesOf(outcome);
    const call: Counts = [1, failures, ms, bytes, ms, bytes];
    const hostName = host.name || UNNAMED_HOST;
    addCounts(counts, call);
    addCounts(caller.hosts.get(hostName) ?? countsIn(caller.hosts, this.#admit(host.caller, hostName)), call);
  }

  /** Adds what has been counted to the batch, and forgets it. */
  moveTo(batch: UsageBatch, redact: (text: string) => string): void {
    const { day } = this;
    const groups = new Map<string, CallerCounts[]>();
    const sums = new Map<CallerCounts, Counts>();
    for (const caller of [...this.#callers.values()].flat()) {
      const sum = [...caller.hosts.values()].reduce(addCounts, noCounts());
      sums.set(caller, sum);
      batch.add(TOTAL, day, ALL, sum);
      batch.add(COUNTS.caller, day, caller.name, sum);
      for (const [name, counts] of caller.hosts) batch.add(COUNTS.host, day, rowNameOf(redact(name)), counts);
      for (const group of new Set(caller.groups.length > 0 ? caller.groups : [NO_GROUP]))
        (groups.get(group) ?? groups.set(group, []).get(group)!).push(caller);
    }
    for (const [group, members] of groups) {
      const sum = members.map((member) => sums.get(member)!).reduce(addCounts, noCounts());
      batch.add(COUNTS.group, day, rowNameOf(group), sum);
      const table = lastUseBy(rowNameOf(group));
      const noted = setIn(this.#notedUses, group);
      for (const { tools } of members)
        for (const { row } of tools) {
          if (!noted.has(row)) batch.add(table, day, row, day);
          noted.add(row);
        }
    }
    for (const [server, { tools, others }] of this.#servers) {
      const rest = Array.from(others, ([method, counts]) => ({ row: `${server} ${method}`, counts }));
      const sum = noCounts();
      for (const { row, counts } of [...tools.values(), ...rest]) {
        batch.add(COUNTS.tool, day, row, counts);
        addCounts(sum, counts);
      }
      batch.add(COUNTS.server, day, server, sum);
    }
    this.#callers.clear();
    this.#servers.clear();
  }

  #callerCounts(caller: Caller): CallerCounts {
    const { id, groups } = caller;
    const known = this.#callers.get(id) ?? [];
    for (const each of known) if (areSame(each.groups, groups)) return each;
    const added: CallerCounts = {
      name: rowNameOf(displayName(caller)),
      groups,
      hosts: new Map(),
      tools: new Set(),
    };
    this.#callers.set(id, [...known, added]);
    return added;
  }

  #serverCounts(server: string): ServerCounts {
    let counts = this.#servers.get(server);
    if (!counts) this.#servers.set(server, (counts = { tools: new Map(), others: new Map() }));
    return counts;
  }

  #admit({ id }: Caller, hostName: string): string {
    const names = setIn(this.#hostNames, id);
    if (names.size < MAX_HOSTS_PER_CALLER) names.add(hostName);
    return names.has(hostName) ? hostName : OTHER;
  }
}

/** Whether the gateway refused the call, or holds it until a person answers. */
function isKeptBack(outcome: Outcome): boolean {
  if (outcome.kind === "input_required") return outcome.isOwn === true;
  return outcome.kind === "failed" && (outcome.guard !== undefined || outcome.code === "refused");
}

function setIn(sets: Map<string, Set<string>>, key: string): Set<string> {
  return sets.get(key) ?? sets.set(key, new Set()).get(key)!;
}

function countsIn(rows: Map<string, Counts>, name: string): Counts {
  let counts = rows.get(name);
  if (!counts) rows.set(name, (counts = noCounts()));
  return counts;
}

function areSame(one: readonly string[], other: readonly string[]): boolean {
  return one === other || (one.length === other.length && one.every((each, index) => each === other[index]));
}
