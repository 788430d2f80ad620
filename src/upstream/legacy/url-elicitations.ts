import { LRUCache } from "lru-cache";
import type { Call } from "../../protocol/call.js";
import type { Clock } from "../../util/clock.js";
import type { Json } from "../../json/json.js";
import { needsUrlVisit, type Outcome } from "../../protocol/outcome.js";

const REMEMBERED = 256;
/** How long a retry waits for the user to finish in the browser, before the host is asked again. */
const COMPLETION_MS = 30_000;

/** Follows the URL elicitations of one connection, so that word of their completion reaches the right host. */
export class UrlElicitations {
  readonly #hosts = new LRUCache<string, Pick<Call, "emit">>({
    maxSize: REMEMBERED,
    // The upstream chooses the id, so a long one takes the room of several.
    sizeCalculation: (_host, id) => 1 + Math.floor(id.length / 1024),
  });
  readonly #waiters = new Set<() => void>();
  /** Goes up with each completion. */
  completions = 0;

  constructor(private readonly clock: Clock) {}

  remember(elicitation: Json, { emit }: Call): void {
    const id = elicitation.get("elicitationId")?.string;
    if (id !== undefined) this.#hosts.set(id, { emit });
  }

  /** Says whether the outcome is the error that sends the user to a URL first. */
  rememberError(outcome: Outcome, call: Call): boolean {
    if (outcome.kind !== "error" || !needsUrlVisit(outcome)) return false;
    for (const each of outcome.error.get("data")?.get("elicitations")?.items(100) ?? [])
      this.remember(each, call);
    return true;
  }

  completed(params: Json): void {
    const id = params.get("elicitationId")?.string ?? "";
    const host = this.#hosts.get(id);
    if (!host) return;
    this.#hosts.delete(id);
    this.completions++;
    host.emit({ kind: "elicitation_complete", params });
    for (const wake of this.#waiters) wake();
  }

  /** Says whether one has been completed since `completions` had the given value, waiting a while for it. */
  async completedSince(completions: number, call: Call): Promise<boolean> {
    if (this.completions > completions) return true;
    call.emit({ kind: "paused" });
    await new Promise<void>((resolve) => {
      const timer = this.clock.after(COMPLETION_MS, () => wake());
      const wake = (): void => {
        timer.cancel();
        this.#waiters.delete(wake);
        resolve();
      };
      this.#waiters.add(wake);
      call.cancellation.onCancel(wake);
    });
    call.emit({ kind: "alive" });
    return this.completions > completions;
  }
}
