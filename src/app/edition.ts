import { isDeepStrictEqual } from "node:util";
import { Authenticator } from "../auth/authenticator.js";
import { Catalog } from "../catalog/catalog.js";
import { Namespaces } from "../catalog/namespaces.js";
import type { ToolIndex } from "../catalog/search/tool-index.js";
import type { Config, ServerConfig } from "../config/config.js";
import { Door } from "../downstream/http/door.js";
import { createFetch } from "../net/fetch.js";
import type { Accounts } from "../pipeline/accounts.js";
import { auditCalls } from "../pipeline/audit-calls.js";
import { logCalls, type Observer } from "../pipeline/observe.js";
import { createPipeline, type Pipeline, type PipelineOptions } from "../pipeline/pipeline.js";
import { countCalls } from "../pipeline/vitals.js";
import { Policy } from "../policy/policy.js";
import { RateLimits } from "../policy/rate-limits.js";
import type { Host } from "../protocol/call.js";
import { Tally } from "../resilience/tally.js";
import { Audit } from "../telemetry/audit.js";
import { createExactRedactor } from "../telemetry/redact.js";
import { Server, type ServerServices } from "./server.js";

export interface EditionServices extends ServerServices {
  readonly accounts: Accounts;
  readonly toolIndex: ToolIndex;
  readonly baseUrl: () => string;
  readonly inForce: () => Edition;
}

/** Everything that follows from one version of the config. It is built whole, and then takes over at once. */
export class Edition {
  readonly authenticator: Authenticator | undefined;
  readonly door: Door;
  readonly audit: Audit | undefined;
  readonly servers: ReadonlyMap<string, Server>;
  readonly catalog: Catalog;
  readonly observers: readonly Observer[];
  readonly pipeline: Pipeline;
  /** Hides the config's secrets alone, for text that an admin must see as a model does. */
  readonly redactSecrets: (text: string) => string;
  readonly tally = new Tally();

  /** What is unchanged since `previous` is taken over from it. */
  constructor(
    readonly config: Config,
    services: EditionServices,
    previous: Edition | undefined,
  ) {
    const { clock, log, secrets, outbound, store, traceIds, limits, history } = services;
    const auth = typeof config.auth === "object" ? config.auth : undefined;
    const fetch = createFetch(outbound, auth?.oidc ?? { proxy: undefined, ca: undefined }, clock);
    this.authenticator = auth && new Authenticator(auth, { fetch, clock, log }, previous?.authenticator);
    this.door = new Door(config, this.authenticator, services.baseUrl);
    this.redactSecrets = createExactRedactor(config.secrets);
    const keepsAudit = previous && isDeepStrictEqual(previous.config.audit, config.audit);
    // The one step that can fail, so it comes before any that touches a running server.
    this.audit = keepsAudit
      ? previous.audit
      : config.audit && new Audit(config.audit, { clock, log, redact: secrets.redact });

    const namespaces = new Namespaces(config.servers, limits.maxNameLength);
    const keepsNames = previous && isDeepStrictEqual(namesIn(previous.config), namesIn(config));
    const serverFor = (each: ServerConfig): Server => {
      const kept = previous?.servers.get(each.name);
      if (kept?.config.fingerprint !== each.fingerprint || kept.config.hasAuth !== each.hasAuth)
        return new Server(each, namespaces, services);
      // An unprefixed name gains a prefix if it could pass for another server's.
      if (!each.prefix && !keepsNames) kept.reshelve(namespaces);
      return kept;
    };
    this.servers = new Map(config.servers.map((each) => [each.name, serverFor(each)]));

    const shelves = [...this.servers.values()].map(({ shelf }) => shelf);
    const terms = { namespaces, policy: new Policy(config), alwaysPrivate: auth !== undefined };
    this.catalog = new Catalog(shelves, terms, services);
    this.observers = [
      countCalls(this.servers, history),
      logCalls(log, clock, traceIds, config.logLevel === "debug"),
      ...(this.audit ? [auditCalls(this.audit, traceIds, config.audit!.arguments)] : []),
    ];
    const { catalog, servers, observers, tally } = this;
    const rateLimits = new RateLimits(config.rateLimits, store);
    this.pipeline = createPipeline({
      ...services,
      catalog,
      servers,
      observers,
      tally,
      rateLimits,
      routeAgain: routeAgainAfter(this, services),
    });
  }

  /** A host that was admitted some time ago, with the groups that its key now has. */
  refreshed(host: Host): Host {
    const caller = this.authenticator?.current(host.caller);
    return caller && caller !== host.caller ? { ...host, caller } : host;
  }

  admits({ caller }: Pick<Host, "caller">): boolean {
    return this.authenticator ? this.authenticator.current(caller) !== undefined : !caller.authenticated;
  }
}

/** Made outside the constructor, where a closure would keep every earlier config in memory through `previous`. */
function routeAgainAfter(edition: Edition, { inForce }: EditionServices): PipelineOptions["routeAgain"] {
  return (call) => {
    const current = inForce();
    if (current === edition || !current.admits(call.host)) return undefined;
    return current.pipeline.route({ ...call, host: current.refreshed(call.host) });
  };
}

function namesIn({ servers }: Config): string[] {
  return servers.map(({ name }) => name).sort();
}
