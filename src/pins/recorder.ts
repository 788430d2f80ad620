import type { Clock, Timer } from "../util/clock.js";
import { Backoff } from "../resilience/backoff.js";
import { StoreUnavailable } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import type { FetchInfo } from "../catalog/definition-history.js";
import type { ServerList } from "../catalog/server-list.js";
import { pageOf, type DefinitionStore } from "./definition-store.js";
import type { ListedTool } from "./page.js";
import { prepareWording, type Digests } from "./wording.js";

/** Lists that wait to be recorded, as while the store is away. */
const MAX_QUEUED = 32;

/** Writes one server's lists to the store, in order, and off the path of any request. */
export class Recorder {
  readonly #queue: { readonly serverList: ServerList; readonly fetch: FetchInfo }[] = [];
  readonly #backoff = new Backoff();
  /** Lists that would add nothing to what is stored: each profile's last, and callers' own. */
  readonly #lastShared = new Map<string, WeakRef<ServerList>>();
  #own = new WeakSet<ServerList>();
  #working: Promise<void> | undefined;
  #retry: Timer | undefined;
  #isClosed = false;
  #lastWaiting = 0;

  constructor(
    private readonly definitions: DefinitionStore,
    private readonly digests: Digests,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly edited: () => void,
  ) {}

  /** Says whether a `flush` is now called for. */
  add(serverList: ServerList, fetch: FetchInfo): boolean {
    const { audience, isOwn } = fetch;
    if (isOwn ? this.#own.has(serverList) : this.#lastShared.get(audience)?.deref() === serverList)
      return false;
    if (this.#queue.length >= MAX_QUEUED) {
      // The first may be being written. One that is dropped is written when it is next fetched.
      this.#queue.splice(1, 1);
      this.forget();
    }
    if (isOwn) this.#own.add(serverList);
    else this.#lastShared.set(audience, new WeakRef(serverList));
    this.#queue.push({ serverList, fetch });
    return !this.#retry;
  }

  /** What is stored has changed, so an unchanged list may differ from it. */
  forget(): void {
    this.#lastShared.clear();
    this.#own = new WeakSet();
  }

  /** Whatever waits from now on is worth a line in the log. */
  onApproved(): void {
    this.#lastWaiting = 0;
    this.forget();
  }

  /** Settles when all that is queued is written, or the store has failed. */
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
        await this.#write(next.serverList, next.fetch);
      this.#backoff.reset();
    } catch (error) {
      // The store has logged its own failure.
      if (!(error instanceof StoreUnavailable)) this.log.error("definitions cannot be recorded", { error });
      if (!this.#isClosed) this.#retry = this.clock.after(this.#backoff.next(), () => void this.flush());
    }
    this.#working = undefined;
  }

  async #write(serverList: ServerList, fetch: FetchInfo): Promise<void> {
    await this.digests.prepare(serverList);
    const listed: Map<string, ListedTool>[] = [];
    for (const entry of serverList.entries) {
      const digest = this.digests.of(entry);
      const seen = { digest, wording: await prepareWording(entry, digest) };
      (listed[pageOf(entry.name)] ??= new Map()).set(entry.name, seen);
    }
    let waiting = 0;
    const isChanged = await this.definitions.edit((page, index, isFirst) => {
      page.record(listed[index] ?? new Map(), fetch, isFirst);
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
