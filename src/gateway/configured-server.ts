import type { UpstreamCredentials } from "../auth/upstream/credentials.js";
import type { HostListeners } from "../catalog/listeners.js";
import type { Namespaces } from "../catalog/namespaces.js";
import type { Pins } from "../pins/pins.js";
import { ServerCatalog } from "../catalog/server-catalog.js";
import { ListSource } from "../catalog/list-source.js";
import type { Cluster, ClusterMember } from "../cluster/cluster.js";
import { OwnerForwarder } from "../cluster/owner-forwarder.js";
import type { ServerConfig } from "../config/config.js";
import { Json } from "../json/json.js";
import { withResilience } from "../pipeline/pipeline.js";
import { ServerStats } from "../pipeline/server-stats.js";
import { INTERNAL_ERROR } from "../protocol/jsonrpc.js";
import { breaker } from "../resilience/breaker.js";
import { cap } from "../resilience/cap.js";
import type { Log } from "../telemetry/log.js";
import { LoadBalancer } from "../upstream/load-balancer.js";
import { SessionPool } from "../upstream/session-pool.js";
import type { Upstream, UpstreamListener } from "../upstream/upstream.js";
import type { ProcessServices } from "./process-services.js";

const NOT_REDACTED = Json.of({ code: INTERNAL_ERROR, message: "The question could not be redacted" });

export interface ServerServices extends ProcessServices {
  readonly listeners: HostListeners;
  readonly definitions: Pins;
  readonly credentials: UpstreamCredentials;
  /** Absent on one node. */
  readonly cluster: Cluster | undefined;
}

/** All that is held for one configured server. A reload that does not touch it leaves all of it as it is. */
export class ConfiguredServer {
  readonly log: Log;
  readonly upstream: Upstream;
  /** Absent on one node. */
  readonly member: ClusterMember | undefined;
  readonly stats: ServerStats;
  serverCatalog: ServerCatalog;

  constructor(
    readonly config: ServerConfig,
    namespaces: Namespaces,
    private readonly services: ServerServices,
  ) {
    const { cluster, credentials, listeners, clock } = services;
    const log = (this.log = services.log.child({ server: config.name }));
    this.stats = new ServerStats(breaker(config.breaker, clock, log), cap(config, clock), clock);
    const listener: UpstreamListener = {
      notify: (notice) => this.serverCatalog.onNotice(notice),
      findHost: (owner, method, params) => {
        const asked = listeners.toAsk(this.serverCatalog.source, owner, method, params);
        if (!asked) return undefined;
        return async (withdrawal) => {
          const shown = await new Promise<Json | undefined>((resolve) =>
            listeners.redact(asked.host, config.name, params, resolve),
          );
          return shown ? asked.ask!(method, shown, withdrawal) : { error: NOT_REDACTED };
        };
      },
    };
    const options = { config, services, credentials: credentials.sourceFor(config), listener, log };

    // From the inside out: sessions at one address or several, the breaker and cap, and the other replicas.
    const newLocal = (heardBy: UpstreamListener): Upstream => {
      const [own, addresses] = [{ ...options, listener: heardBy }, config.transport.addresses];
      const direct = addresses ? new LoadBalancer(own, addresses) : new SessionPool(own);
      return withResilience(direct, config, this.stats, services);
    };
    const forwarder = cluster && new OwnerForwarder(cluster, options, newLocal);
    this.member = forwarder;
    this.upstream = forwarder ?? newLocal(listener);
    this.serverCatalog = new ServerCatalog(new ListSource(config, this.upstream, log), namespaces, services);
  }

  /** For when its names have to be worked out again. Its sessions stay. */
  renewCatalog(namespaces: Namespaces): void {
    this.serverCatalog.close();
    this.serverCatalog = new ServerCatalog(this.serverCatalog.source, namespaces, this.services);
  }

  /** Closes its circuit and those of its tools and addresses, on this replica. */
  resetCircuits(): void {
    this.stats.breaker.reset();
    this.upstream.signal({ kind: "reset_circuits" });
  }

  /** Sends nothing more. With `drain`, each session ends only once the calls that it was sent have ended. */
  close(options: { readonly drain: boolean }): Promise<void> {
    this.serverCatalog.close();
    return this.upstream.close(options);
  }
}
