import type { DefinitionChange } from "../catalog/definition-change.js";
import type { ServerConfig } from "../config/config.js";
import type { Clock } from "../util/clock.js";
import type { Pacer } from "../resilience/pacer.js";
import type { Bus } from "../store/bus.js";
import type { Store } from "../store/store.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type {
  DefinitionHistory,
  DefinitionTracker,
  PinFilter,
  FetchInfo,
  NamedDefinition,
} from "../catalog/definition-history.js";
import type { CatalogEntry } from "../catalog/entry.js";
import type { ServerList } from "../catalog/server-list.js";
import { Approvals } from "./approvals.js";
import { ChangeLists } from "./change-lists.js";
import { DefinitionStore, pageOf } from "./definition-store.js";
import type { RecordPage } from "./page.js";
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

interface ServerPins {
  readonly definitions: DefinitionStore;
  readonly recorder: Recorder;
  readonly approvals: Approvals;
}

/** Every server's record of definitions, and the approvals of those that are pinned. It outlasts reloads. */
export class Pins implements DefinitionHistory, DefinitionTracker {
  readonly #servers = new Map<string, ServerPins>();
  readonly #digests = new Digests();
  readonly #changeLists = new ChangeLists();
  /** Unpinned servers' lists are recorded one after another, since nothing waits for that. */
  #background: Promise<void> = Promise.resolve();

  constructor(private readonly services: PinServices) {
    const { bus, store } = services;
    bus.on(EDITED, (server) => this.#servers.get(server.string!)?.recorder.forget());
    bus.on(APPROVED, (server) => this.#reloadApprovals(server.string!));
    store.onAvailability((isAvailable) => {
      if (!isAvailable) return;
      for (const [server, { recorder }] of this.#servers)
        void Promise.all([this.#reloadApprovals(server), recorder.flush()]);
    });
  }

  filterOf(server: string): PinFilter {
    const { approvals } = this.#pinsOf(server);
    return {
      get revision(): number {
        return approvals.revision;
      },
      withholds: (entry) => !approvals.has(entry.name, this.#digests.of(entry)),
      prepare: (serverList) => Promise.all([approvals.ready(), this.#digests.prepare(serverList)]),
    };
  }

  record(server: string, serverList: ServerList, fetch: FetchInfo): void {
    if (!fetch.isPinned && fetch.isOwn) return;
    const { recorder } = this.#pinsOf(server);
    if (!recorder.add(serverList, fetch)) return;
    if (fetch.isPinned) return void recorder.flush();
    this.services.clock.after(RECORDING_DELAY_MS, () => {
      this.#background = this.#background.then(() => recorder.flush());
    });
  }

  isPending(server: string, entry: CatalogEntry): boolean {
    return this.#isPinned(server) && entry.tool !== undefined && this.filterOf(server).withholds(entry);
  }

  async changes(filter: Parameters<DefinitionHistory["changes"]>[0]): Promise<DefinitionChange[]> {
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

  approve(changes: readonly NamedDefinition[], by: string): Promise<number> {
    return this.#editApprovals(changes, "definitions approved", by, (page, { tool, digest }) =>
      page.approve(tool, digest, by),
    );
  }

  withdraw(changes: readonly NamedDefinition[], by: string): Promise<number> {
    const now = this.services.clock.now();
    return this.#editApprovals(changes, "approvals withdrawn", by, (page, { tool, digest }) =>
      page.withdraw(tool, digest, now),
    );
  }

  async #editApprovals(
    changes: readonly NamedDefinition[],
    message: string,
    by: string,
    edit: (page: RecordPage, change: NamedDefinition) => boolean,
  ): Promise<number> {
    let count = 0;
    for (const server of new Set(changes.map((change) => change.server))) {
      if (!this.#isPinned(server)) continue;
      const { definitions, recorder } = this.#pinsOf(server);
      const wanted: NamedDefinition[][] = [];
      for (const change of changes)
        if (change.server === server) (wanted[pageOf(change.tool)] ??= []).push(change);
      const before = count;
      await recorder.flush();
      try {
        await definitions.edit((page, index) => {
          for (const change of wanted[index] ?? []) if (edit(page, change)) count++;
        });
      } finally {
        // Even after a failure, some pages may have been written.
        await Promise.all([this.#reloadApprovals(server), this.services.bus.inform(APPROVED, server)]);
      }
      if (count > before) this.services.log.info(message, { server, count: count - before, by });
    }
    return count;
  }

  /** Lets go of what is held in memory for a server. Its pages stay in the store. */
  async release(server: string): Promise<void> {
    const pins = this.#servers.get(server);
    this.#servers.delete(server);
    this.#changeLists.forget(server);
    pins?.approvals.close();
    await pins?.recorder.close();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.keys()].map((server) => this.release(server)));
  }

  async #changesOf(server: string): Promise<readonly DefinitionChange[]> {
    const { definitions, recorder } = this.#pinsOf(server);
    await recorder.flush();
    const { pending, history } = await this.#changeLists.of(server, definitions);
    return this.#isPinned(server) ? [...pending, ...history] : history;
  }

  async #reloadApprovals(server: string): Promise<void> {
    const pins = this.#servers.get(server);
    pins?.recorder.onApproved();
    await pins?.approvals.refresh();
  }

  #isPinned(server: string): boolean {
    return this.services.servers().get(server)?.config.pin ?? false;
  }

  #pinsOf(server: string): ServerPins {
    const known = this.#servers.get(server);
    if (known) return known;
    const { store, pacer, bus, clock, announce } = this.services;
    const log = this.services.log.child({ server });
    const definitions = new DefinitionStore(server, store, pacer);
    const recorder: Recorder = new Recorder(definitions, this.#digests, clock, log, () => {
      recorder.forget();
      bus.broadcast(EDITED, server);
    });
    const approvals = new Approvals(definitions, clock, throttled(log, clock), () => announce(server));
    const pins = { definitions, recorder, approvals };
    this.#servers.set(server, pins);
    return pins;
  }
}
