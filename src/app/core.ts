import { setTimeout as delay } from "node:timers/promises";
import { Credentials } from "../auth/upstream/credentials.js";
import { inBatches, Listeners } from "../catalog/listeners.js";
import { Pins } from "../catalog/pins/pins.js";
import { ToolIndex } from "../catalog/search/tool-index.js";
import type { Shelf } from "../catalog/shelf.js";
import { joinCluster, type Cluster } from "../cluster/cluster.js";
import type { Config } from "../config/config.js";
import type { OidcConfig } from "../config/identity-config.js";
import type { Service } from "../downstream/service.js";
import { createFetch } from "../net/fetch.js";
import { AccountChanges } from "../pipeline/accounts.js";
import type { Host } from "../protocol/call.js";
import { FEATURES } from "../protocol/mcp.js";
import { discover } from "./discovery.js";
import { Edition, type EditionServices } from "./edition.js";
import type { Foundation } from "./foundation.js";
import { Leavers } from "./leavers.js";
import type { Server } from "./server.js";
import { serviceOf } from "./service.js";

const FAREWELL_MS = 1000;

/** Everything behind the endpoints that hosts connect to. */
export class Core {
  readonly services: EditionServices;
  readonly service: Service;
  edition: Edition;
  /** The origin that is listened on, once there is one. */
  origin = "";
  /** Settles when no call is left under any earlier config. */
  #pastEditionsIdle: Promise<unknown> = Promise.resolve();
  readonly #closingAudits = new Set<Promise<unknown>>();
  readonly #leavers: Leavers;

  constructor(config: Config, foundation: Foundation) {
    const { clock, outbound, store } = foundation;
    this.#leavers = new Leavers(clock, foundation.sealer, foundation.limits.inputTimeoutMs);
    const baseUrl = (): string => this.edition.config.listen.publicUrl ?? this.origin;
    const credentials = new Credentials({
      ...foundation,
      baseUrl,
      fetchFor: (settings) => createFetch(outbound, settings, clock),
      oidc: () => this.oidc,
      changed: (server, callerId) => this.#accountChanged(server, callerId),
    });
    this.services = {
      ...foundation,
      baseUrl,
      inForce: () => this.edition,
      credentials,
      definitions: new Pins({
        ...foundation,
        servers: () => this.edition.servers,
        announce: (server) => this.services.listeners.announce(server, "tools", undefined),
      }),
      toolIndex: new ToolIndex(),
      listeners: new Listeners(clock, (given, server, feature) => {
        const { catalog } = this.edition;
        const host = this.edition.refreshed(given);
        return feature ? catalog.lists(host, server, feature) : catalog.reaches(host, server);
      }),
      accounts: {
        changes: new AccountChanges(clock),
        linkFor: (server, caller) => credentials.linkFor(server, caller),
      },
      cluster: store.isShared ? this.#joinCluster(foundation) : undefined,
    };
    this.edition = new Edition(config, this.services, undefined);
    const service = serviceOf(this.services, this.services.inForce);
    this.service = {
      ...service,
      handle: (call) => this.#leavers.intercept(call, this.edition) ?? this.edition.pipeline.handle(call),
      endpointKind: (name, caller) =>
        service.endpointKind(name, caller) ?? (this.#leavers.wasReached(name, caller) ? "server" : undefined),
    };
  }

  get oidc(): OidcConfig | undefined {
    const { auth } = this.edition.config;
    return typeof auth === "object" ? auth.oidc : undefined;
  }

  async start(): Promise<void> {
    await Promise.all([this.services.bus.start(), this.services.credentials.start()]);
  }

  /** Settles when every server has been listed once, or has failed. */
  async discover(previous?: Edition): Promise<void> {
    const { servers, catalog } = this.edition;
    await Promise.all(
      [...servers.values()].map((server) => {
        const isNew = previous?.catalog.shelf(server.config.name) !== server.shelf;
        return discover(server, isNew, catalog.terms.policy, this.services.clock);
      }),
    );
  }

  /** Throws, having changed nothing, if the config cannot be put into force. */
  swap(config: Config): void {
    const previous = this.edition;
    const next = (this.edition = new Edition(config, this.services, previous));
    this.#leavers.note(previous, next);
    this.services.activity.endStreamsOf((caller) => !next.admits({ caller }));
    inBatches(this.services.listeners.all(), (listener) => {
      if (seesChange(listener.host, previous, next))
        for (const feature of FEATURES) listener.listChanged(feature);
    });
    void this.discover(previous);

    const idle = this.#pastEditionsIdle.then(() => previous.tally.idle());
    this.#pastEditionsIdle = idle;
    if (previous.audit && previous.audit !== next.audit) {
      const closing: Promise<unknown> = idle
        .then(() => previous.audit!.close())
        .finally(() => this.#closingAudits.delete(closing));
      this.#closingAudits.add(closing);
    }
    for (const [name, server] of previous.servers)
      if (next.servers.get(name) !== server) void this.#retire(server, idle);
  }

  async close(): Promise<void> {
    const { outbound, processes, cluster, store, definitions } = this.services;
    const servers = [...this.edition.servers.values()];
    // Ending a session is a courtesy, which an upstream that hangs must not turn into a wait.
    await briefly(Promise.all(servers.map((server) => server.close({ drain: false }))));
    outbound.close();
    await Promise.all([
      // In this order, so that no other replica starts a process beside one that is still ending here.
      processes.endAll().then(() => cluster && briefly(cluster.leave())),
      briefly(definitions.close()),
      this.edition.audit?.close(),
      this.services.tracing?.close(),
      ...this.#closingAudits,
    ]);
    await store.close();
  }

  #joinCluster(foundation: Foundation): Cluster {
    const { activity, limits } = foundation;
    return joinCluster({
      ...foundation,
      inputTimeoutMs: limits.inputTimeoutMs,
      isDraining: () => activity.isDraining,
      running(cancellation, work) {
        const place = activity.callStarted(cancellation);
        return work.finally(() => activity.callEnded(place));
      },
      members: () => [...this.edition.servers.values()].map(({ member }) => member!),
      member: (name, orRemoved) =>
        (this.edition.servers.get(name) ?? (orRemoved ? this.#leavers.server(name) : undefined))?.member,
    });
  }

  /** `idle` settles when no call is left under the configs that had the server. */
  async #retire(server: Server, idle: Promise<unknown>): Promise<void> {
    const { name, fingerprint } = server.config;
    // Queued calls go to an edited server's successor. A removed one has none, so they run first.
    if (!this.edition.servers.has(name)) await server.vitals.cap.idle();
    void server.close({ drain: true });
    await idle;
    if (this.edition.servers.get(name)?.config.fingerprint !== fingerprint) server.shelf.discard();
    if (!this.edition.servers.has(name)) await this.services.definitions.release(name);
  }

  #accountChanged(name: string, callerId: string): void {
    const { listeners, accounts } = this.services;
    const server = this.edition.servers.get(name);
    server?.upstream.signal({ kind: "account_changed", callerId });
    server?.shelf.reads.forget(callerId);
    for (const feature of FEATURES)
      listeners.announce(name, feature, { key: "", callerId, session: undefined });
    accounts.changes.changed(name, callerId);
  }
}

function briefly(farewell: Promise<unknown>): Promise<unknown> {
  return Promise.race([farewell, delay(FAREWELL_MS, undefined, { ref: false })]);
}

function seesChange(host: Host, before: Edition, after: Edition): boolean {
  const sight = (edition: Edition): [string, readonly Shelf[]] => {
    const current = edition.refreshed(host);
    const { catalog } = edition;
    return [
      `${catalog.scopeOf(current).key} ${catalog.alwaysListed(current)?.key}`,
      catalog.shelvesFor(current),
    ];
  };
  const [[oldRights, oldShelves], [rights, shelves]] = [sight(before), sight(after)];
  return (
    rights !== oldRights ||
    shelves.length !== oldShelves.length ||
    shelves.some((shelf, index) => shelf !== oldShelves[index])
  );
}
