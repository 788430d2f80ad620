import type { ServerAction } from "../../admin/api/contract.js";
import { within } from "../../util/clock.js";
import { FEATURES, LISTS } from "../../protocol/mcp.js";
import type { Runtime } from "../runtime.js";
import type { Reloader, ReloadResult } from "../reloader.js";
import type { ConfiguredServer } from "../configured-server.js";
import { callSearch, type CallSearch } from "./calls.js";
import { HomeControls } from "./homes.js";
import { UpstreamReports } from "./upstream-reports.js";

const ACTION = "admin-action";
const RELOAD = "admin-reload";
const TIMEOUT_MS = 15_000;

/** What an admin can do to a running gateway. Each is done on every replica, and logged there with who asked. */
export class Controls {
  readonly homes: HomeControls;
  /** These two are here because a replica must answer the others, though nobody has opened its own pages. */
  readonly reports: UpstreamReports;
  readonly searchCalls: CallSearch;

  constructor(
    private readonly runtime: Runtime,
    private readonly reloader: Reloader,
  ) {
    const { bus } = runtime.services;
    this.homes = new HomeControls(runtime);
    this.reports = new UpstreamReports(runtime);
    this.searchCalls = callSearch(runtime);
    bus.on(RELOAD, (by) => this.#reload(by.string!));
    bus.on(ACTION, (body) => {
      const { action, name, by } = body.decode() as { action: ServerAction; name: string; by: string };
      const server = runtime.generation.servers.get(name);
      if (server) void this.#act(action, server, by);
    });
  }

  async reload(by: string): Promise<ReloadResult> {
    await this.runtime.services.bus.inform(RELOAD, by);
    return this.#reload(by);
  }

  /** Gives notes on what did not go well here. The others go first, as one of them may own its connection. */
  async act(action: ServerAction, server: ConfiguredServer, by: string): Promise<string[]> {
    const { bus, clock } = this.runtime.services;
    await bus.inform(ACTION, { action, name: server.config.name, by });
    const notes = await within(clock, TIMEOUT_MS, this.#act(action, server, by));
    return notes ?? [`It has not answered after ${TIMEOUT_MS / 1000} s`];
  }

  #reload(by: string): ReloadResult {
    this.runtime.services.log.info("an admin asked for a reload", { by });
    return this.reloader.reload();
  }

  async #act(action: ServerAction, server: ConfiguredServer, by: string): Promise<string[]> {
    const { upstream, stats, log } = server;
    log.info(`an admin asked for a ${action}`, { by });
    if (action === "refresh") return this.#refresh(server);
    server.resetCircuits();
    if (action === "reset") return [];
    upstream.signal({ kind: "restart" });
    stats.isFailing = false;
    stats.restarts++;
    return this.#refresh(server).finally(() => stats.restarts--);
  }

  async #refresh({ serverCatalog, upstream }: ConfiguredServer): Promise<string[]> {
    const caches = [serverCatalog.description, ...LISTS.map((list) => serverCatalog.list(list))];
    serverCatalog.reads.clear();
    if (upstream.status.isPersonal) {
      // Only its callers can list it, so they are told to.
      for (const cache of caches) cache.purge(undefined);
      for (const feature of FEATURES)
        this.runtime.services.listeners.announce(serverCatalog.name, feature, undefined);
      return [];
    }
    for (const cache of caches) cache.markStale(undefined);
    const results = await Promise.all(caches.map((cache) => cache.warm()));
    const problem = results.find((result) => "reason" in result);
    return problem ? [`It cannot be listed: ${problem.reason}`] : [];
  }
}
