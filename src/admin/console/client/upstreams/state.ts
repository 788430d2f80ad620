import type { ServerState, ServerStatus } from "../../../../telemetry/status.js";
import type { View } from "../core/view.js";
import { badge, type Tone } from "../components/controls.js";
import { percent, plural, span } from "../components/format.js";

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
export const urgencyOf = ({ state, withheld }: ServerStatus): number =>
  STATES[state].urgency || Math.min(withheld, 1);

/** A server that starts on demand, or for each caller, is up as far as anyone knows. */
export const isUp = ({ state }: ServerStatus): boolean =>
  state === "up" || state === "idle" || state === "per_caller";

/** How long a server may have been silent before "Up" says so. */
const SILENCE_MS = 60_000;

/** What is most worth knowing of it, beside its state. */
export function noteOn(server: ServerStatus, now: number): string | undefined {
  const { reason, withheld, lastError, heardAt, state } = server;
  if (reason) return reason;
  const isSilent = state === "up" && heardAt !== undefined && now - heardAt >= SILENCE_MS;
  const notes = [
    withheld > 0 && `${plural(withheld, "tool")} withheld until approved`,
    isSilent && `last heard from ${span(now - heardAt)} ago`,
    lastError && `last error: ${lastError.reason}`,
  ];
  return notes.filter(Boolean).join(" · ");
}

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
