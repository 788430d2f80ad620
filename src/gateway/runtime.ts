import type { OidcConfig } from "../auth/oidc/config.js";
import { endSignInsOfRemovedKeys } from "../auth/server/host-sign-ins.js";
import { SignIns } from "../auth/server/sign-ins.js";
import { UpstreamCredentials } from "../auth/upstream/credentials.js";
import { inBatches, HostListeners } from "../catalog/listeners.js";
import { Pins } from "../pins/pins.js";
import { SearchLearning } from "../search/learning/search-learning.js";
import { KeptResults } from "../results/kept-results.js";
import { ScriptPool } from "../scripts/script-pool.js";
import { ToolIndex } from "../search/tool-index.js";
import type { ServerCatalog } from "../catalog/server-catalog.js";
import { joinCluster, type Cluster } from "../cluster/cluster.js";
import type { Config } from "../config/config.js";
import type { GatewayService } from "../downstream/service.js";
import { CallApprovals } from "../guards/approvals/call-approvals.js";
import { createFetch } from "../net/fetch.js";
import { Elicitor } from "../pipeline/elicitor.js";
import { accountElicitationId } from "../pipeline/layers/accounts.js";
import type { Host } from "../protocol/call.js";
import { FEATURES } from "../protocol/mcp.js";
import { UsageRecorder } from "../usage/recorder.js";
import { systemClock, within } from "../util/clock.js";
import { ClosableClock } from "./closable-clock.js";
import { discover } from "./discovery.js";
import { ConfigAuditor } from "./config-auditor.js";
import { ConfigGeneration, type GenerationServices } from "./config-generation.js";
import { startProcessServices, type ProcessOptions, type ProcessServices } from "./process-services.js";
import { DrainingServers } from "./draining-servers.js";
import type { ConfiguredServer } from "./configured-server.js";
import { serviceOf } from "./service.js";

const CLOSE_TIMEOUT_MS = 1000;
const SAVE_TIMEOUT_MS = 3000;

/** Everything behind the endpoints that hosts connect to. */
export class Runtime {
  readonly services: GenerationServices;
  readonly service: GatewayService;
  generation: ConfigGeneration;
  /** The origin that is served, once that is known. */
  origin = "";
  /** Set when a host is served on stdio, in place of HTTP. */
  stdioPage: { open(): Promise<string> } | undefined;
  /** Settles when no call is left under any earlier config. */
  #pastGenerationsIdle: Promise<unknown> = Promise.resolve();
  readonly #closingAudits = new Set<Promise<unknown>>();
  readonly #drainingServers: DrainingServers;
  readonly #configAuditor: ConfigAuditor;

  /** Children are in process groups of their own, so they would outlive a program that exits without `close`. */
  readonly #killChildren = (): void => this.services.processes.killAll();

  /** If it fails, it leaves nothing open. */
  static async start(config: Config, options: ProcessOptions): Promise<Runtime> {
    const clock = new ClosableClock(options.clock);
    let processServices: ProcessServices | undefined;
    let runtime: Runtime | undefined;
    try {
      processServices = await startProcessServices(config, { ...options, clock });
      runtime = new Runtime(config, processServices, clock);
      process.on("exit", runtime.#killChildren);
      await Promise.all([runtime.services.bus.start(), runtime.services.credentials.start()]);
      return runtime;
    } catch (error) {
      await (runtime ?? processServices?.store)?.close();
      clock.close();
      throw error;
    }
  }

  private constructor(
    config: Config,
    processServices: ProcessServices,
    private readonly clock: ClosableClock,
  ) {
    const { outbound, store } = processServices;
    this.#drainingServers = new DrainingServers(
      clock,
      processServices.sealer,
      processServices.limits.inputTimeoutMs,
    );
    const baseUrl = (): string => this.generation.config.listen.publicUrl ?? this.origin;
    const credentials = new UpstreamCredentials({
      ...processServices,
      baseUrl,
      fetchFor: (settings) => createFetch(outbound, settings, clock),
      oidc: () => this.oidc,
      people: () => this.services.signIns.people,
      changed: (server, callerId) => this.#accountChanged(server, callerId),
    });
    this.services = {
      ...processServices,
      baseUrl,
      inForce: () => this.generation,
      credentials,
      keptResults: new KeptResults(store, processServices.sealer),
      scripts: new ScriptPool(clock),
      definitions: new Pins({
        ...processServices,
        servers: () => this.generation.servers,
        announce: (server) => this.services.listeners.announce(server, "tools", undefined),
      }),
      signIns: new SignIns({
        ...processServices,
        provider: () => this.generation.authenticator?.browserSignIn,
        audit: () => this.generation.audit,
        onRevoked: () =>
          processServices.activity.endStreamsOf((caller) => !this.generation.admits({ caller })),
      }),
      toolIndex: new ToolIndex(processServices.pacer),
      learning: new SearchLearning(processServices),
      usage: new UsageRecorder({
        ...processServices,
        dataDir: config.dataDir,
        catalog: () => this.generation.catalog,
      }),
      listeners: new HostListeners(
        clock,
        (given, server, feature) => {
          const { catalog } = this.generation;
          const host = this.generation.refreshed(given);
          return feature ? catalog.lists(host, server, feature) : catalog.reaches(host, server);
        },
        (host, server, params, deliver) => {
          const { guards } = this.generation;
          if (guards) guards.redactAside(this.generation.refreshed(host), server, params, deliver);
          else deliver(params);
        },
      ),
      accounts: credentials,
      elicitor: new Elicitor(clock),
      approvals: new CallApprovals({
        ...processServices,
        verdicts: processServices.gatewayStats.verdicts,
        config: () => this.generation.config,
        audit: () => this.generation.audit,
        pageBaseUrl: () =>
          this.stdioPage?.open() ?? (this.generation.config.auth === "none" ? undefined : baseUrl()),
        onAnswered: (id) => this.services.elicitor.complete(id),
      }),
      cluster: store.isShared ? this.#joinCluster(processServices) : undefined,
    };
    this.generation = new ConfigGeneration(config, this.services, undefined);
    processServices.processes.sandbox.apply(config);
    this.#configAuditor = new ConfigAuditor(config.dataDir, processServices);
    this.#configAuditor.record(config, this.generation.audit, "start");
    const service = serviceOf(this.services, this.services.inForce);
    this.service = {
      ...service,
      handle: (call) =>
        this.#drainingServers.intercept(call, this.generation) ?? this.generation.pipeline.handle(call),
      endpointKind: (name, caller) =>
        service.endpointKind(name, caller) ??
        (this.#drainingServers.wasReached(name, caller) ? "server" : undefined),
    };
  }

  get oidc(): OidcConfig | undefined {
    const { auth } = this.generation.config;
    return typeof auth === "object" ? auth.oidc : undefined;
  }

  /** Settles when every server has been listed once, or has failed. */
  async discover(previous?: ConfigGeneration): Promise<void> {
    const { servers, catalog } = this.generation;
    await Promise.all(
      [...servers.values()].map((server) => {
        const isNew = previous?.catalog.serverCatalog(server.config.name) !== server.serverCatalog;
        return discover(server, isNew, catalog.policy, this.services.clock);
      }),
    );
  }

  /** Throws, having changed nothing, if the config cannot be put into force. */
  swap(config: Config): void {
    const previous = this.generation;
    const next = (this.generation = new ConfigGeneration(config, this.services, previous));
    this.services.processes.sandbox.apply(config);
    // In the earlier trail, so that an output hears of its own removal.
    this.#configAuditor.record(config, previous.audit ?? next.audit, "reload");
    this.#drainingServers.note(previous, next);
    this.services.activity.endStreamsOf((caller) => !next.admits({ caller }) || next.expiresSooner(caller));
    if (previous.authenticator?.hasSignIns)
      endSignInsOfRemovedKeys(this.services.signIns, previous.authenticator, next.authenticator).catch(
        (error: unknown) => this.services.log.warn("could not end the sign-ins of removed keys", { error }),
      );
    inBatches(this.services.listeners.all(), (listener) => {
      if (seesChange(listener.host, previous, next))
        for (const feature of FEATURES) listener.listChanged(feature);
    });
    void this.discover(previous);

    const idle = this.#pastGenerationsIdle.then(() => previous.inFlight.idle());
    this.#pastGenerationsIdle = idle;
    if (previous.audit && previous.audit !== next.audit) {
      if (next.audit) previous.audit.makeWayFor(next.audit);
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
    const servers = [...this.generation.servers.values()];
    // An upstream that hangs while its session is ended must not hold up the close.
    await briefly(Promise.all(servers.map((server) => server.close({ drain: false }))));
    this.services.scripts.close();
    // Before the connections go, as the last entries may be for a collector.
    const audited = briefly(Promise.all(this.#closingAudits))
      .then(() => this.generation.audit?.close())
      .then(() => outbound.close());
    await Promise.all([
      // In this order, so that no other replica starts a process beside one that is still ending here.
      processes.endAll().then(() => cluster && briefly(cluster.leave())),
      briefly(definitions.close()),
      briefly(this.services.learning.sync()),
      within(systemClock, SAVE_TIMEOUT_MS, this.services.failureHistory.close()),
      this.services.usage.close(),
      briefly(this.services.presence.stop()),
      audited,
      this.services.tracing?.close(),
      ...this.#closingAudits,
    ]);
    process.off("exit", this.#killChildren);
    await store.close();
    this.clock.close();
  }

  #joinCluster(processServices: ProcessServices): Cluster {
    const { activity, limits } = processServices;
    return joinCluster({
      ...processServices,
      inputTimeoutMs: limits.inputTimeoutMs,
      isDraining: () => activity.isDraining,
      running(cancellation, work) {
        const entry = activity.callStarted(cancellation);
        return work.finally(() => activity.callEnded(entry));
      },
      members: () => [...this.generation.servers.values()].map(({ member }) => member!),
      member: (name, orRemoved) =>
        (this.generation.servers.get(name) ?? (orRemoved ? this.#drainingServers.server(name) : undefined))
          ?.member,
    });
  }

  /** `idle` settles when no call is left under the configs that had the server. */
  async #retire(server: ConfiguredServer, idle: Promise<unknown>): Promise<void> {
    const { name, fingerprint } = server.config;
    // Queued calls go to an edited server's successor. A removed one has none, so they run first.
    if (!this.generation.servers.has(name)) await server.stats.cap.idle();
    void server.close({ drain: true });
    await idle;
    if (this.generation.servers.get(name)?.config.fingerprint !== fingerprint) server.serverCatalog.discard();
    if (!this.generation.servers.has(name)) await this.services.definitions.release(name);
  }

  #accountChanged(name: string, callerId: string): void {
    const { listeners, elicitor } = this.services;
    const server = this.generation.servers.get(name);
    server?.upstream.signal({ kind: "account_changed", callerId });
    server?.serverCatalog.reads.forget(callerId);
    for (const feature of FEATURES)
      listeners.announce(name, feature, { key: "", affinity: "", callerId, session: undefined });
    elicitor.complete(accountElicitationId(name, callerId));
  }
}

function briefly(closing: Promise<unknown>): Promise<unknown> {
  return within(systemClock, CLOSE_TIMEOUT_MS, closing);
}

function seesChange(host: Host, before: ConfigGeneration, after: ConfigGeneration): boolean {
  const visibleIn = (generation: ConfigGeneration): [string, readonly ServerCatalog[]] => {
    const current = generation.refreshed(host);
    const { catalog, config, pipeline } = generation;
    const hasScripts = config.views.some(({ name, scripts }) => scripts && name === host.view);
    const ownTools = `${hasScripts} ${pipeline.results?.cutsFor(host) === true}`;
    return [
      `${catalog.scopeOf(current).key} ${catalog.alwaysListed(current)?.key} ${ownTools}`,
      catalog.serverCatalogsFor(current),
    ];
  };
  const [[oldRights, oldServerCatalogs], [rights, serverCatalogs]] = [visibleIn(before), visibleIn(after)];
  return (
    rights !== oldRights ||
    serverCatalogs.length !== oldServerCatalogs.length ||
    serverCatalogs.some((serverCatalog, index) => serverCatalog !== oldServerCatalogs[index])
  );
}
