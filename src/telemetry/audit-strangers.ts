import type { Clock, Timer } from "../util/clock.js";
import type { AuditEntry } from "./audit-line.js";

const WINDOW_MS = 60_000;
const MAX_KINDS = 20;
const OTHERS = "others";

/**
 * Anyone can be refused, as often as they like, and must not push real entries out of the trail by it. So
 * only the first refusal of each kind in a minute is written at once, and the rest are counted.
 */
export class StrangerEntries {
  /** By kind: the last that is not written yet, with the count of those. */
  readonly #unwritten = new Map<string, AuditEntry | undefined>();
  #timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly write: (entry: AuditEntry) => void,
  ) {}

  add(entry: AuditEntry): void {
    const kind = `${entry.address} ${entry.name} ${entry.outcome}`;
    if (this.#unwritten.has(kind)) return this.#count(kind, entry);
    if (this.#unwritten.size >= MAX_KINDS)
      return this.#count(OTHERS, { ...entry, address: undefined, name: undefined, outcome: "refused" });
    this.#unwritten.set(kind, undefined);
    this.#timer ??= this.clock.after(WINDOW_MS, () => this.flush());
    this.write(entry);
  }

  flush(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const entry of this.#unwritten.values()) if (entry) this.write(entry);
    this.#unwritten.clear();
  }

  #count(kind: string, entry: AuditEntry): void {
    this.#unwritten.set(kind, { ...entry, count: (this.#unwritten.get(kind)?.count ?? 0) + 1 });
  }
}
