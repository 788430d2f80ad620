import type { Clock, Timer } from "../util/clock.js";
import type { QuotaHolder } from "./connection-quota.js";
import type { MeasureProcesses } from "./process-memory.js";

/** What a process is taken to need until one of its server's has been measured. */
const ASSUMED_BYTES = 100 * 1024 * 1024;
/** A process may still grow to its server's usual size for this long, as when its first call starts a browser. */
const GROWING_MS = 30_000;
const MEASURE_MS = 2000;

interface Size {
  readonly since: number;
  measured: number | undefined;
}

/** How much memory each running process is charged, by measurement or by its server's other processes. */
export class ProcessSizes {
  readonly #sizes = new Map<QuotaHolder, Size>();
  /** The mean of each server's processes when they were last measured. */
  readonly #usual = new Map<string, number>();
  #timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly measure: MeasureProcesses,
    private readonly measured: () => void,
  ) {}

  get holders(): QuotaHolder[] {
    return [...this.#sizes.keys()];
  }

  add(holder: QuotaHolder): void {
    this.#sizes.set(holder, { since: this.clock.monotonic(), measured: undefined });
    if (!this.#timer) this.#measureLater();
  }

  delete(holder: QuotaHolder): boolean {
    return this.#sizes.delete(holder);
  }

  /** `undefined` if none of the server's processes has been measured. */
  usualFor(server: string): number | undefined {
    return this.#usual.get(server);
  }

  /** Of one that runs, or would. */
  of(holder: QuotaHolder): number {
    const usual = this.#usual.get(holder.server) ?? ASSUMED_BYTES;
    const { since = Infinity, measured } = this.#sizes.get(holder) ?? {};
    if (measured === undefined) return usual;
    return this.clock.monotonic() - since < GROWING_MS ? Math.max(measured, usual) : measured;
  }

  #measureLater(): void {
    this.#timer = this.clock.after(MEASURE_MS, () => void this.#measureAll());
  }

  async #measureAll(): Promise<void> {
    const running = [...this.#sizes].filter(([{ pid }]) => pid !== undefined);
    const found = await this.measure(running.map(([{ pid }]) => pid!));
    const byServer = new Map<string, { callers: number[]; listing: number[] }>();
    for (const [{ pid, server, owner }, size] of running) {
      const bytes = found.get(pid ?? 0);
      if (bytes === undefined) continue;
      size.measured = bytes;
      if (!byServer.has(server)) byServer.set(server, { callers: [], listing: [] });
      byServer.get(server)![owner ? "callers" : "listing"].push(bytes);
    }
    for (const [server, { callers, listing }] of byServer) {
      // One that only lists may be far smaller than one in use, so it counts only for want of any other.
      const sample = callers.length > 0 || this.#usual.has(server) ? callers : listing;
      if (sample.length > 0)
        this.#usual.set(server, sample.reduce((sum, each) => sum + each) / sample.length);
    }
    this.#timer = undefined;
    if (this.#sizes.size > 0) this.#measureLater();
    this.measured();
  }
}
