import type { ServerConfig } from "../config/config.js";
import type { Clock } from "../util/clock.js";
import type { Pacer } from "../resilience/pacer.js";
import type { Bus } from "../store/bus.js";
import type { Store } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type {
  DefinitionChange,
  Definitions,
  DefinitionTracker,
  Gate,
  Sighting,
} from "../catalog/definition-change.js";
import type { CatalogEntry, ServerList } from "../catalog/server-list.js";
import { Approvals } from "./approvals.js";
import { ChangeLists } from "./change-lists.js";
import { Ledger, pageOf } from "./ledger.js";
import { Recorder } from "./recorder.js";
import { Digests } from "./wording.js";

const EDITED = "definitions-edited";
const APPROVED = "definitions-approved";
/** A new list is often one of many, as at start-up, and hosts are waiting for those. */
const RECORDING_DELAY_MS = 2000;

export interface PinServices {
  readonly store: Store;
  readonly pacer: Pacer;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly log: Log;
  /** Those of the config that is in force. */
  readonly servers: () => ReadonlyMap<string, { readonly config: ServerConfig }>;
  /** Tells hosts that a server's tools have changed. */
  readonly announce: (server: string) => void;
}

interface Book {
  readonly ledger: Ledger;
  readonly recorder: Recorder;
  readonly approvals: Approvals;
}

/** Every server's record of definitions, and the approvals of those that are pinned. It outlasts reloads. */
export class Pins implements Definitions, DefinitionTracker {
  readonly #books = new Map<string, Book>();
  readonly #digests = new Digests();
  readonly #changeLists = new ChangeLists();
  /** Unpinned servers' lists are recorded one after another, since nothing waits for that. */
  #background: Promise<void> = Promise.resolve();

  constructor(private readonly services: PinServices) {
    const { bus, store } = services;
    bus.on(EDITED, (server) => this.#books.get(server.string!)?.recorder.forget());
    bus.on(APPROVED, (server) => this.#catchUp(server.string!));
    store.onAvailability((isAvailable) => {
      if (!isAvailable) return;
      for (const [server, { recorder }] of this.#books)
        void Promise.all([this.#catchUp(server), recorder.flush()]);
    });
  }

  gateOf(server: string): Gate {
    const { approvals } = this.#bookOf(server);
    return {
      get revision(): number {
        return approvals.revision;
      },
      withholds: (entry) => !approvals.has(entry.name, this.#digests.of(entry)),
      prepare: (part) => Promise.all([approvals.ready(), this.#digests.prepare(part)]),
    };
  }

  see(server: string, part: ServerList, sighting: Sighting): void {
    if (!sighting.isPinned && sighting.isOwn) return;
    const { recorder } = this.#bookOf(server);
    if (!recorder.see(part, sighting)) return;
    if (sighting.isPinned) return void recorder.flush();
    this.services.clock.after(RECORDING_DELAY_MS, () => {
      this.#background = this.#background.then(() => recorder.flush());
    });
  }

  isPending(server: string, entry: CatalogEntry): boolean {
    return this.#isPinned(server) && entry.tool !== undefined && this.gateOf(server).withholds(entry);
  }

  async changes(filter: Parameters<Definitions["changes"]>[0]): Promise<DefinitionChange[]> {
    const found: DefinitionChange[] = [];
    for (const server of this.services.servers().keys()) {
      if ((filter.server ?? server) !== server) continue;
      if (filter.state === "pending" && !this.#isPinned(server)) continue;
      for (const change of await this.#changesOf(server))
        if ((filter.state ?? change.state) === change.state) found.push(change);
    }
    const rank = ({ state }: DefinitionChange): number => (state === "pending" ? 0 : 1);
    return found.sort((a, b) => rank(a) - rank(b) || b.at - a.at);
  }

  async approve(changes: Parameters<Definitions["approve"]>[0], by: string): Promise<number> {
    let count = 0;
    for (const server of new Set(changes.map((change) => change.server))) {
      if (!this.#isPinned(server)) continue;
      const { ledger, recorder } = this.#bookOf(server);
      const wanted: (typeof changes)[number][][] = [];
      for (const change of changes)
        if (change.server === server) (wanted[pageOf(change.tool)] ??= []).push(change);
      const before = count;
      await recorder.flush();
      try {
        await ledger.edit((page, index) => {
          for (const { tool, digest } of wanted[index] ?? []) if (page.approve(tool, digest, by)) count++;
        });
      } finally {
        // Even after a failure, some pages may have been written.
        await Promise.all([this.#catchUp(server), this.services.bus.inform(APPROVED, server)]);
      }
      if (count > before)
        this.services.log.info("definitions approved", { server, count: count - before, by });
    }
    return count;
  }

  /** Lets go of what is held in memory for a server. Its ledger stays in the store. */
  async release(server: string): Promise<void> {
    const book = this.#books.get(server);
    this.#books.delete(server);
    this.#changeLists.forget(server);
    book?.approvals.close();
    await book?.recorder.close();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#books.keys()].map((server) => this.release(server)));
  }

  async #changesOf(server: string): Promise<readonly DefinitionChange[]> {
    const { ledger, recorder } = this.#bookOf(server);
    await recorder.flush();
    const { pending, history } = await this.#changeLists.of(server, ledger);
    return this.#isPinned(server) ? [...pending, ...history] : history;
  }

  async #catchUp(server: string): Promise<void> {
    const book = this.#books.get(server);
    book?.recorder.approved();
    await book?.approvals.refresh();
  }

  #isPinned(server: string): boolean {
    return this.services.servers().get(server)?.config.pin ?? false;
  }

  #bookOf(server: string): Book {
    const known = this.#books.get(server);
    if (known) return known;
    const { store, pacer, bus, clock, announce } = this.services;
    const log = this.services.log.child({ server });
    const ledger = new Ledger(server, store, pacer);
    const recorder: Recorder = new Recorder(ledger, this.#digests, clock, log, () => {
      recorder.forget();
      bus.broadcast(EDITED, server);
    });
    const approvals = new Approvals(ledger, clock, throttled(log, clock), () => announce(server));
    const book = { ledger, recorder, approvals };
    this.#books.set(server, book);
    return book;
  }
}
