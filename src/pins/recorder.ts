import type { Clock, Timer } from "../util/clock.js";
import { Backoff } from "../resilience/backoff.js";
import { StoreUnavailable } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import type { Sighting } from "../catalog/definition-change.js";
import type { ServerList } from "../catalog/server-list.js";
import { pageOf, type Ledger } from "./ledger.js";
import type { SeenTool } from "./page.js";
import { wordingOf, type Digests } from "./wording.js";

/** Lists that wait to be recorded, as while the store is away. */
const MAX_QUEUED = 32;

/** Enters one server's lists in its ledger, in order, and off the path of any request. */
export class Recorder {
  readonly #queue: { readonly part: ServerList; readonly sighting: Sighting }[] = [];
  readonly #backoff = new Backoff();
  /** Lists that would add nothing to the ledger as it is: each profile's last, and callers' own. */
  readonly #lastShared = new Map<string, WeakRef<ServerList>>();
  #own = new WeakSet<ServerList>();
  #working: Promise<void> | undefined;
  #retry: Timer | undefined;
  #isClosed = false;
  #lastWaiting = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly digests: Digests,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly edited: () => void,
  ) {}

  /** Says whether a `flush` is now called for. */
  see(part: ServerList, sighting: Sighting): boolean {
    const { audience, isOwn } = sighting;
    if (isOwn ? this.#own.has(part) : this.#lastShared.get(audience)?.deref() === part) return false;
    if (this.#queue.length >= MAX_QUEUED) {
      // The first may be being written. One that is dropped is entered when it is next fetched.
      this.#queue.splice(1, 1);
      this.forget();
    }
    if (isOwn) this.#own.add(part);
    else this.#lastShared.set(audience, new WeakRef(part));
    this.#queue.push({ part, sighting });
    return !this.#retry;
  }

  /** The ledger has changed, so a list that has not may now be news to it. */
  forget(): void {
    this.#lastShared.clear();
    this.#own = new WeakSet();
  }

  /** Whatever waits from now on is worth a line in the log. */
  approved(): void {
    this.#lastWaiting = 0;
    this.forget();
  }

  /** Settles when all that has been seen is entered, or the store has failed. */
  async flush(): Promise<void> {
    if (this.#queue.length > 0 && !this.#isClosed) this.#working ??= this.#work();
    await this.#working;
  }

  async close(): Promise<void> {
    const last = this.#retry ? this.#working : this.flush();
    this.#isClosed = true;
    this.#retry?.cancel();
    await last;
  }

  async #work(): Promise<void> {
    this.#retry?.cancel();
    this.#retry = undefined;
    try {
      for (let next; (next = this.#queue[0]); this.#queue.shift())
        await this.#enter(next.part, next.sighting);
      this.#backoff.reset();
    } catch (error) {
      // The store has logged its own failure.
      if (!(error instanceof StoreUnavailable)) this.log.error("definitions cannot be recorded", { error });
      if (!this.#isClosed) this.#retry = this.clock.after(this.#backoff.next(), () => void this.flush());
    }
    this.#working = undefined;
  }

  async #enter(part: ServerList, sighting: Sighting): Promise<void> {
    await this.digests.prepare(part);
    const listed: Map<string, SeenTool>[] = [];
    for (const entry of part.entries) {
      const digest = this.digests.of(entry);
      const seen = { digest, wording: () => wordingOf(entry, digest) };
      (listed[pageOf(entry.name)] ??= new Map()).set(entry.name, seen);
    }
    let waiting = 0;
    const isChanged = await this.ledger.edit((page, index, isFirst) => {
      page.see(listed[index] ?? new Map(), sighting, isFirst);
      waiting += new Set(page.pending().map(({ tool }) => tool)).size;
    });
    if (isChanged) this.edited();
    if (waiting > 0 && waiting !== this.#lastWaiting) {
      const [subject, object] = waiting === 1 ? ["1 tool waits", "it"] : [`${waiting} tools wait`, "them"];
      this.log.warn(`${subject} for approval: review and approve ${object} with \`mcp-manifold approve\``);
    }
    this.#lastWaiting = waiting;
  }
}
