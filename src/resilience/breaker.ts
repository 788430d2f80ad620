import { LRUCache } from "lru-cache";
import type { CallSettings } from "../config/config.js";
import type { Layer, RoutedCall } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock } from "../util/clock.js";
import { failure, reasonForAdmins, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Log } from "../telemetry/log.js";
import type { CircuitState } from "../telemetry/status.js";
import { throttled } from "../telemetry/throttle.js";
import { fingerprint } from "../util/fingerprint.js";
import { CircuitGroup, type CircuitListener } from "./circuit-group.js";

const MAX_TOOLS = 1000;
const MAX_NAME_LENGTH = 512;
const SWEEP_MS = 10_000;

type Verdict = "working" | "upstream_failed" | "tool_failed" | "undecided";

interface Tool {
  /** Its method and name. */
  readonly label: string;
  readonly circuits: CircuitGroup;
}

/** A caller chooses a URI, of any length, and the table of circuits is bounded only by their number. */
function shortName(name: string): string {
  return name.length > MAX_NAME_LENGTH ? `(a long name, ${fingerprint(name, 32)})` : name;
}

/** A tool goes by its bare name, which spares most calls the making of a string. */
function keyOf({ method, target: { name } }: RoutedCall): string {
  return method === "tools/call" ? shortName(name) : `${method} ${shortName(name)}`;
}

function verdictOn(outcome: Outcome): Verdict {
  if (outcome.kind !== "failed") return "working";
  if (outcome.blame !== "upstream" || outcome.isolated) return "undecided";
  if (outcome.code === "unreachable") return "upstream_failed";
  const isRefusal = ["needs_credentials", "throttled", "rejected"].includes(outcome.code);
  return isRefusal ? "working" : "tool_failed";
}

export interface Breaker {
  readonly layer: Layer<RoutedCall>;
  /** Of the upstream's circuit for everyone. */
  state(): CircuitState;
  /** Whether the circuit of any tool, prompt or resource is open for everyone. */
  hasOpenTools(): boolean;
  /** Every other open circuit: its method and name, and whose it is unless it is everyone's. */
  openCircuits(): string[];
  reset(): void;
}

/** One upstream's circuits: its own, and those of each tool, prompt or resource that is in use or has failed. */
export function breaker(settings: CallSettings["breaker"], clock: Clock, log: Log): Breaker {
  const changes = throttled(log, clock);
  const upstream = new CircuitGroup(settings, clock, reporter(undefined));
  const tools = new LRUCache<string, Tool>({
    maxSize: MAX_TOOLS,
    sizeCalculation: () => 1,
    dispose: ({ circuits }) => circuits.reset(),
  });
  let sweptAt = clock.monotonic();

  function reporter(name: string | undefined): CircuitListener {
    return (caller, cause) =>
      cause
        ? changes.warn("circuit opened", { name, caller, reason: reasonForAdmins(cause) })
        : changes.info("circuit closed", { name, caller });
  }

  function toolFor({ method, target }: RoutedCall, key: string): CircuitGroup {
    const known = tools.get(key);
    if (known) return known.circuits;
    sweepIfDue();
    const name = shortName(target.name);
    const circuits = new CircuitGroup(settings, clock, reporter(name));
    tools.set(key, { label: `${method} ${name}`, circuits });
    return circuits;
  }

  /** Runs wherever the tables grow, so a quiet upstream needs no timer. */
  function sweepIfDue(): void {
    if (clock.monotonic() - sweptAt < SWEEP_MS) return;
    sweptAt = clock.monotonic();
    upstream.sweep();
    for (const [key, { circuits }] of Array.from(tools.entries())) if (circuits.sweep()) tools.delete(key);
  }

  const layer: Layer<RoutedCall> = async (call, next) => {
    const { caller } = call.host;
    const key = keyOf(call);
    let probesUpstream = false;
    let probesTool = false;
    // A parked call is already running: refusing its answers would spare the upstream nothing.
    if (call.parked === undefined) {
      if (upstream.waitMs(caller) > 0) return refuse(upstream, caller, "it");
      const tool = tools.get(key)?.circuits;
      if (tool && tool.waitMs(caller) > 0) return refuse(tool, caller, `"${call.target.name}"`);
      probesUpstream = upstream.admit(caller);
      probesTool = tool?.admit(caller) ?? false;
    }
    const outcome = await next(call);
    const verdict = verdictOn(outcome);
    if (verdict === "working") {
      toolFor(call, key).succeed(caller, probesTool);
      upstream.succeed(caller, probesUpstream);
      return outcome;
    }
    const problem = outcome as Failure;
    sweepIfDue();
    if (verdict === "tool_failed") toolFor(call, key).fail(caller, problem, probesTool);
    else if (probesTool) toolFor(call, key).releaseProbe(caller);
    if (verdict === "upstream_failed") upstream.fail(caller, problem, probesUpstream);
    // A tool known to be broken must not keep the others shut out by failing every probe.
    else if (verdict === "tool_failed" && !probesTool) upstream.fail(caller, problem, probesUpstream, key);
    else if (probesUpstream) upstream.releaseProbe(caller);
    return outcome;
  };

  return {
    layer,
    state: () => (!upstream.isOpen ? "closed" : upstream.waitMs() > 0 ? "open" : "half_open"),
    hasOpenTools: () => tools.find(({ circuits }) => circuits.isOpen) !== undefined,
    openCircuits() {
      sweepIfDue();
      const ofTools = [...tools.values()].flatMap(({ label, circuits }) =>
        circuits.isOpen ? label : circuits.callersWithOpenCircuits().map((id) => `${label}, for ${id}`),
      );
      return [...upstream.callersWithOpenCircuits().map((id) => `the whole server, for ${id}`), ...ofTools];
    },
    reset() {
      upstream.reset();
      tools.clear();
      log.info("circuits reset");
    },
  };
}

function refuse(circuits: CircuitGroup, caller: Caller, what: string): Failure {
  const whom = circuits.isOpen ? "" : " for this caller";
  return failure("breaker_open", `${what} has been failing${whom}, so its circuit breaker is open`, {
    retryAfterMs: circuits.waitMs(caller),
  });
}
