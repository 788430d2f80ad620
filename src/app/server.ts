import type { Credentials } from "../auth/upstream/credentials.js";
import type { Listeners } from "../catalog/listeners.js";
import type { Namespaces } from "../catalog/namespaces.js";
import type { Pins } from "../catalog/pins/pins.js";
import { Shelf } from "../catalog/shelf.js";
import { Source } from "../catalog/source.js";
import type { Cluster, ClusterMember } from "../cluster/cluster.js";
import { OwnerForwarder } from "../cluster/owner-forwarder.js";
import type { ServerConfig } from "../config/config.js";
import { withResilience } from "../pipeline/pipeline.js";
import { Vitals } from "../pipeline/vitals.js";
import { breaker } from "../resilience/breaker.js";
import { cap } from "../resilience/cap.js";
import type { Log } from "../telemetry/log.js";
import { addressesOf } from "../upstream/kinds/index.js";
import { LoadBalancer } from "../upstream/load-balancer.js";
import { SessionPool } from "../upstream/session-pool.js";
import type { Upstream, UpstreamListener } from "../upstream/upstream.js";
import type { Foundation } from "./foundation.js";

export interface ServerServices extends Foundation {
  readonly listeners: Listeners;
  readonly definitions: Pins;
  readonly credentials: Credentials;
  /** Absent on one node. */
  readonly cluster: Cluster | undefined;
}

/** All that is held for one configured server. A reload that does not touch it leaves all of it as it is. */
export class Server {
  readonly log: Log;
  readonly upstream: Upstream;
  /** Absent on one node. */
  readonly member: ClusterMember | undefined;
  readonly vitals: Vitals;
  shelf: Shelf;

  constructor(
    readonly config: ServerConfig,
    namespaces: Namespaces,
    private readonly services: ServerServices,
  ) {
    const { cluster, credentials, listeners, clock } = services;
    const log = (this.log = services.log.child({ server: config.name }));
    this.vitals = new Vitals(breaker(config.breaker, clock, log), cap(config, clock), clock);
    const listener: UpstreamListener = {
      notify: (notice) => this.shelf.hear(notice),
      findHost: (owner, method, params) => {
        const host = listeners.toAsk(this.shelf.source, owner, method, params);
        return host && ((withdrawal) => host.ask!(method, params, withdrawal));
      },
    };
    const options = { config, services, credentials: credentials.sourceFor(config), listener, log };

    // From the inside out: sessions at one address or several, the breaker and cap, and the other replicas.
    const newLocal = (heardBy: UpstreamListener): Upstream => {
      const [own, addresses] = [{ ...options, listener: heardBy }, addressesOf(config)];
      const direct = addresses ? new LoadBalancer(own, addresses) : new SessionPool(own);
      return withResilience(direct, config, this.vitals, services);
    };
    const forwarder = cluster && new OwnerForwarder(cluster, options, newLocal);
    this.member = forwarder;
    this.upstream = forwarder ?? newLocal(listener);
    this.shelf = new Shelf(new Source(config, this.upstream, log), namespaces, services);
  }

  /** For when its names have to be worked out again. Its sessions stay. */
  reshelve(namespaces: Namespaces): void {
    this.shelf.close();
    this.shelf = new Shelf(this.shelf.source, namespaces, this.services);
  }

  /** Closes its circuit and those of its tools and addresses, on this replica. */
  resetCircuits(): void {
    this.vitals.breaker.reset();
    this.upstream.signal({ kind: "reset_circuits" });
  }

  /** Sends nothing more. With `drain`, each session ends only once the calls that it was sent have ended. */
  close(options: { readonly drain: boolean }): Promise<void> {
    this.shelf.close();
    return this.upstream.close(options);
  }
}
