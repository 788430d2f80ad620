import type { GuardVerdict } from "../protocol/call.js";
import { isFailure } from "./call-stats.js";

/** Why a call failed. */
export interface FailureCause {
  /** The gateway's reason, or the start of the server's error text. */
  readonly text?: string | undefined;
  /** Set if the text is from the caller's own account or script. It is left out unless `audit.arguments` is on. */
  readonly isPersonal?: true | undefined;
  /** Of the server's JSON-RPC error. */
  readonly code?: number | undefined;
  /** The server's HTTP status. */
  readonly status?: number | undefined;
  /** Of a call that the server did not answer: whether it may have run. */
  readonly sent?: boolean | undefined;
  /** `filter` is the server's `includeTools` or `excludeTools`, and `personal_key` one that is narrowed. */
  readonly decidedBy?:
    "rule" | "read_only_rule" | "no_rule" | "personal_key" | "pin" | "filter" | "guard" | undefined;
  readonly guard?: string | undefined;
  /** The `file:line:column` of the rule, view or guard. */
  readonly at?: string | undefined;
}

export interface RecentCall {
  /** Unique among replicas. Ids sort as their calls ended. */
  readonly id: string;
  readonly at: number;
  readonly caller: string;
  readonly host: string | undefined;
  readonly method: string;
  readonly server: string | undefined;
  /** The server's own name or URI, or what was asked for if no server has it. */
  readonly name: string | undefined;
  /** What hosts call it. */
  readonly exposed: string | undefined;
  readonly outcome: string;
  readonly isDenied: boolean;
  readonly ms: number;
  readonly requestId: string | undefined;
  readonly guards: readonly GuardVerdict[] | undefined;
  readonly cause: FailureCause | undefined;
}

export interface CallFilter {
  readonly id?: string | undefined;
  /** An id. Only calls that ended before that one match. */
  readonly before?: string | undefined;
  readonly server?: string | undefined;
  readonly caller?: string | undefined;
  readonly name?: string | undefined;
  readonly outcome?: string | undefined;
  readonly limit: number;
}

/** The newest calls that match, each once, newest first. */
export function selectCalls(lists: Iterable<readonly RecentCall[]>, filter: CallFilter): RecentCall[] {
  const matches = matcherFor(filter);
  let found: RecentCall[] = [];
  let oldestId = "";
  const trim = (): void => {
    found = [...new Map(found.map((call) => [call.id, call])).values()]
      .sort((a, b) => (a.id < b.id ? 1 : -1))
      .slice(0, filter.limit);
    if (found.length === filter.limit) oldestId = found.at(-1)?.id ?? "";
  };
  for (const list of lists) {
    for (const call of list) if (call.id > oldestId && matches(call)) found.push(call);
    // Once a page is full, most calls are ruled out by their age alone.
    if (found.length > 2 * filter.limit) trim();
  }
  trim();
  return found;
}

function matcherFor({ id, before, server, outcome, ...typed }: CallFilter): (call: RecentCall) => boolean {
  const name = typed.name?.trim().toLowerCase();
  const hasName = remembered((text) => text.toLowerCase().includes(name!));
  // As rules and usage name a tool.
  const [, ofServer, own] = /^([^/]+)\/(.*)$/s.exec(name ?? "") ?? [];
  const isNamed = (call: RecentCall): boolean =>
    hasName(call.exposed ?? "") ||
    hasName(call.name ?? "") ||
    call.requestId === name ||
    (own !== undefined && call.server === ofServer && !!call.name?.toLowerCase().startsWith(own));
  const isCaller = typed.caller?.trim() ? callerMatcher(typed.caller) : undefined;
  const hasOutcome = (call: RecentCall): boolean =>
    outcome === "failed"
      ? isFailure(call.outcome)
      : outcome === "denied"
        ? call.isDenied
        : call.outcome === outcome;
  return (call) =>
    (id === undefined || call.id === id) &&
    (before === undefined || call.id < before) &&
    (server === undefined || call.server === server) &&
    (outcome === undefined || hasOutcome(call)) &&
    (!isCaller || isCaller(call.caller)) &&
    (!name || isNamed(call));
}

/** `key:ann` is one caller, while `ann` is a part of any caller's name. */
function callerMatcher(typed: string): (caller: string) => boolean {
  const text = typed.trim().toLowerCase();
  const [, kind, name] = /^(key|user)\s*:\s*(\S.*)$/.exec(text) ?? [];
  return remembered((caller) =>
    kind ? caller.toLowerCase() === `${kind}:${name}` : caller.toLowerCase().includes(text),
  );
}

export function redactCalls(calls: readonly RecentCall[], redact: (text: string) => string): RecentCall[] {
  const hide = remembered(redact);
  return calls.map((call) => ({
    ...call,
    host: call.host && hide(call.host),
    method: hide(call.method),
    name: call.name && hide(call.name),
    exposed: call.exposed && hide(call.exposed),
    cause: call.cause && { ...call.cause, text: call.cause.text && hide(call.cause.text) },
  }));
}

/** For one pass over calls, in which most texts repeat. */
function remembered<T>(compute: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  return (text) => {
    if (!known.has(text)) known.set(text, compute(text));
    return known.get(text)!;
  };
}
