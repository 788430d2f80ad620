import type { ServerState, ServerStatus } from "../../../../telemetry/status.js";
import type { View } from "../core/view.js";
import { badge, type Tone } from "../components/controls.js";
import { percent, plural } from "../components/format.js";

const STATES: Record<ServerState, { tone: Tone; word: string; urgency: number }> = {
  down: { tone: "bad", word: "Down", urgency: 2 },
  needs_credentials: { tone: "bad", word: "Needs credentials", urgency: 2 },
  degraded: { tone: "warn", word: "Degraded", urgency: 1 },
  starting: { tone: "plain", word: "Starting", urgency: 0 },
  per_caller: { tone: "plain", word: "Per caller", urgency: 0 },
  idle: { tone: "plain", word: "Idle", urgency: 0 },
  up: { tone: "good", word: "Up", urgency: 0 },
};

/** Above zero if it needs attention. */
export const urgencyOf = ({ state }: ServerStatus): number => STATES[state].urgency;

export function stateBadge({ state }: ServerStatus, isLive: boolean): View {
  return isLive ? badge(STATES[state].tone, STATES[state].word) : badge("plain", "Unknown");
}

export function breakerOf({ circuit, openCircuits }: ServerStatus): View | string {
  if (circuit === "open") return badge("bad", "Open");
  if (circuit === "half_open") return badge("warn", "Half open");
  return openCircuits.length > 0 ? badge("warn", `${plural(openCircuits.length, "tool")} open`) : "closed";
}

export function cacheHitsOf({ cache: { lists, reads } }: ServerStatus): string {
  const hits = lists.hits + reads.hits;
  return percent(hits, hits + lists.misses + reads.misses);
}
