import { isDeepStrictEqual } from "node:util";
import { Authenticator } from "../auth/authenticator.js";
import type { SignIns } from "../auth/server/sign-ins.js";
import { Catalog } from "../catalog/catalog.js";
import { Namespaces } from "../catalog/namespaces.js";
import type { SearchLearning } from "../search/learning/search-learning.js";
import type { ToolIndex } from "../search/tool-index.js";
import type { Config, ServerConfig } from "../config/config.js";
import { RequestGuard } from "../downstream/http/request-guard.js";
import type { CallApprovals } from "../guards/approvals/call-approvals.js";
import { GuardSet } from "../guards/guard-set.js";
import { Guards } from "../guards/guards.js";
import { createFetch } from "../net/fetch.js";
import type { Accounts } from "../pipeline/layers/accounts.js";
import type { Elicitor } from "../pipeline/elicitor.js";
import { CatalogExplainer } from "../pipeline/explain-call.js";
import { askPeopleWith } from "../pipeline/guarded-call.js";
import { auditCalls } from "../pipeline/layers/audit-calls.js";
import { logCalls, type Observer } from "../pipeline/layers/observe.js";
import { learnFromCalls } from "../pipeline/layers/search-views.js";
import { createPipeline, type Pipeline, type PipelineOptions } from "../pipeline/pipeline.js";
import { countCalls } from "../pipeline/server-stats.js";
import { Policy } from "../policy/policy.js";
import { RateLimits } from "../policy/rate-limits.js";
import type { Handler, Host } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import { failure } from "../protocol/outcome.js";
import { InFlightCounter } from "../resilience/in-flight-counter.js";
import type { KeptResults } from "../results/kept-results.js";
import type { ScriptPool } from "../scripts/script-pool.js";
import { Audit } from "../telemetry/audit.js";
import { createExactRedactor } from "../telemetry/redact.js";
import type { UsageRecorder } from "../usage/recorder.js";
import { ConfiguredServer, type ServerServices } from "./configured-server.js";

export interface GenerationServices extends ServerServices {
  readonly accounts: Accounts;
  readonly elicitor: Elicitor;
  readonly approvals: CallApprovals;
  readonly signIns: SignIns;
  readonly keptResults: KeptResults;
  readonly scripts: ScriptPool;
  readonly toolIndex: ToolIndex;
  readonly learning: SearchLearning;
  readonly usage: UsageRecorder;
  readonly baseUrl: () => string;
  readonly inForce: () => ConfigGeneration;
}

/** Everything that follows from one version of the config. It is built whole, and then takes over at once. */
export class ConfigGeneration {
  readonly authenticator: Authenticator | undefined;
  readonly requestGuard: RequestGuard;
  readonly audit: Audit | undefined;
  readonly servers: ReadonlyMap<string, ConfiguredServer>;
  readonly catalog: Catalog;
  readonly explainer: CatalogExplainer;
  readonly observers: readonly Observer[];
  readonly guards: Guards | undefined;
  readonly pipeline: Pipeline;
  /** Hides the config's secrets alone, for text that an admin must see as a model does. */
  readonly redactSecrets: (text: string) => string;
  readonly inFlight = new InFlightCounter();

  /** What is unchanged since `previous` is taken over from it. */
  constructor(
    readonly config: Config,
    services: GenerationServices,
    previous: ConfigGeneration | undefined,
  ) {
    const { clock, log, secrets, outbound, store, traceIds, limits, gatewayStats } = services;
    const auth = typeof config.auth === "object" ? config.auth : undefined;
    const fetch = createFetch(outbound, auth?.oidc ?? { proxy: undefined, ca: undefined }, clock);
    this.authenticator = auth && new Authenticator(auth, { ...services, fetch }, previous?.authenticator);
    this.requestGuard = new RequestGuard(config, this.authenticator, services.baseUrl);
    this.redactSecrets = createExactRedactor(config.secrets);
    const keepsAudit = previous && isDeepStrictEqual(previous.config.audit, config.audit);
    // The one step that can fail, so it comes before any that touches a running server.
    this.audit = keepsAudit
      ? previous.audit
      : config.audit &&
        new Audit(config.audit, { ...services, redact: secrets.redact, losses: gatewayStats.auditLosses });

    const namespaces = new Namespaces(config.servers, limits.maxNameLength);
    const keepsNames = previous && isDeepStrictEqual(namesIn(previous.config), namesIn(config));
    const serverFor = (each: ServerConfig): ConfiguredServer => {
      const kept = previous?.servers.get(each.name);
      if (!kept || !isSameServer(kept.config, each)) return new ConfiguredServer(each, namespaces, services);
      // An unprefixed name gains a prefix if it could pass for another server's.
      if (!each.prefix && !keepsNames) kept.renewCatalog(namespaces);
      return kept;
    };
    this.servers = new Map(config.servers.map((each) => [each.name, serverFor(each)]));

    const serverCatalogs = [...this.servers.values()].map(({ serverCatalog }) => serverCatalog);
    const terms = { namespaces, policy: new Policy(config), alwaysPrivate: auth !== undefined };
    this.catalog = new Catalog(serverCatalogs, terms, services);
    this.explainer = new CatalogExplainer(this.catalog, config.audit?.arguments ?? false, secrets.redact);
    this.observers = [
      countCalls(this.servers, gatewayStats, this.explainer),
      services.usage.observer,
      logCalls(log, clock, traceIds, config.logLevel === "debug"),
      ...(this.audit ? [auditCalls(this.audit, traceIds, config.audit!.arguments)] : []),
      ...(config.views.some(({ search }) => search?.learn)
        ? [learnFromCalls(this.catalog, services.learning)]
        : []),
    ];
    const { catalog, servers, observers, inFlight } = this;
    const rateLimits = new RateLimits(config.rateLimits, store);
    const guardSet = new GuardSet(config.guards, servers.keys());
    const askPeople = askPeopleWith(services.approvals, services.elicitor);
    this.guards =
      config.guards.length > 0
        ? new Guards(guardSet, askPeople, services.gatewayStats.verdicts, services)
        : undefined;
    this.pipeline = createPipeline({
      ...services,
      config,
      catalog,
      servers,
      observers,
      inFlight,
      rateLimits,
      guards: this.guards,
      routeAgain: routeAgainAfter(this, services),
      handleAnew: handlerInForce(services),
    });
  }

  /** A host that was admitted some time ago, with the groups that its key now has. */
  refreshed(host: Host): Host {
    const caller = this.authenticator?.current(host.caller);
    return caller && caller !== host.caller ? { ...host, caller } : host;
  }

  /** Whether this config has brought its key's expiry forward. */
  expiresSooner(caller: Caller): boolean {
    return (this.authenticator?.current(caller)?.expiresAt ?? Infinity) < (caller.expiresAt ?? Infinity);
  }

  admits({ caller }: Pick<Host, "caller">): boolean {
    return this.authenticator ? this.authenticator.current(caller) !== undefined : !caller.authenticated;
  }
}

/** Made outside the constructor, where a closure would keep every earlier config in memory through `previous`. */
function routeAgainAfter(
  generation: ConfigGeneration,
  { inForce }: GenerationServices,
): PipelineOptions["routeAgain"] {
  return (call) => {
    const current = inForce();
    if (current === generation || !current.admits(call.host)) return undefined;
    return current.pipeline.route({ ...call, host: current.refreshed(call.host) });
  };
}

function handlerInForce({ inForce }: GenerationServices): Handler {
  return async (call) => {
    const current = inForce();
    if (!current.admits(call.host)) return failure("refused", "The caller is no longer admitted");
    return current.pipeline.handle({ ...call, host: current.refreshed(call.host) });
  };
}

/** The fingerprint leaves out what makes no difference to a server's lists. */
function isSameServer(one: ServerConfig, other: ServerConfig): boolean {
  return (
    one.fingerprint === other.fingerprint &&
    one.hasAuth === other.hasAuth &&
    one.isolation === other.isolation
  );
}

function namesIn({ servers }: Config): string[] {
  return servers.map(({ name, file }) => `${name} ${file}`).sort();
}
