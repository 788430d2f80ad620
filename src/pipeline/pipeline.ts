import type { CustomLayer } from "../api/types.js";
import { describe } from "../catalog/describe.js";
import { mergeList } from "../catalog/merge.js";
import { NameResolver } from "../catalog/name-resolver.js";
import { listSearchView } from "../search/view/list.js";
import type { SearchServices } from "../search/view/find.js";
import { UriResolver, type LinkCache } from "../catalog/uri-resolver.js";
import type { Config, ServerConfig } from "../config/config.js";
import type { Guards } from "../guards/guards.js";
import type { RateLimits } from "../policy/rate-limits.js";
import { compose, type Call, type Handler, type Layer, type RoutedCall } from "../protocol/call.js";
import { DISCOVER, isListing, LIST_BY_METHOD, TOOLS } from "../protocol/mcp.js";
import { wasLeftBehind, type Outcome } from "../protocol/outcome.js";
import { serialCalls } from "../resilience/serial-calls.js";
import { deadline } from "../resilience/deadline.js";
import { resend } from "../resilience/resend.js";
import type { InFlightCounter } from "../resilience/in-flight-counter.js";
import type { KeptResults } from "../results/kept-results.js";
import type { Sealer } from "../store/sealer.js";
import type { Log } from "../telemetry/log.js";
import type { Tracing } from "../telemetry/tracing.js";
import type { UpstreamServices } from "../upstream/session-pool.js";
import { withCalls, type Upstream } from "../upstream/upstream.js";
import type { Elicitor } from "./elicitor.js";
import { customLayer } from "./layers/custom.js";
import { connectAccounts, type Accounts } from "./layers/accounts.js";
import { limitRate } from "./layers/limit-rate.js";
import { observe, type Observer } from "./layers/observe.js";
import { questions } from "./layers/questions.js";
import { resources } from "./layers/resources.js";
import { skills } from "./layers/skills.js";
import { ResultLimits } from "./layers/results.js";
import { runScripts } from "./layers/scripts.js";
import { Router } from "./router.js";
import type { ScriptRunOptions } from "./script-run.js";
import { answerSearchView, unwrapCalls } from "./layers/search-views.js";
import { clientSpans, passContext, serverSpans } from "./layers/spans.js";
import { TaskIds } from "./task-ids.js";
import type { ServerStats } from "./server-stats.js";
import { SubscriptionRouter } from "./subscription-router.js";

export interface PipelineOptions extends SearchServices, ScriptRunOptions {
  readonly config: Pick<Config, "results" | "views">;
  readonly keptResults: KeptResults;
  readonly servers: ReadonlyMap<string, { readonly config: ServerConfig; readonly upstream: Upstream }>;
  readonly rateLimits: RateLimits;
  /** Absent if the config has none. */
  readonly guards: Guards | undefined;
  readonly accounts: Accounts;
  readonly elicitor: Elicitor;
  readonly layers: readonly CustomLayer[];
  readonly observers: readonly Observer[];
  readonly inFlight: InFlightCounter;
  readonly links: LinkCache;
  readonly sealer: Sealer;
  readonly log: Log;
  readonly tracing: Tracing | undefined;
  /** Routes a call under the config that is now in force, if that is another and admits its caller. */
  readonly routeAgain: (call: Call) => Promise<Outcome> | undefined;
}

export interface Pipeline {
  readonly handle: Handler;
  /** For a call that has passed an earlier pipeline's `beforeRouting`. */
  readonly route: Handler;
  readonly subscriptions: SubscriptionRouter;
  /** Absent if the config cuts no results. */
  readonly results: ResultLimits | undefined;
}

// A call passes the three arrays of this file in turn, each outermost first.

/** The layers that follow from one config, and are made anew with the next. */
export function createPipeline(options: PipelineOptions): Pipeline {
  const { catalog, servers, rateLimits, accounts, observers, inFlight, links, sealer, log, tracing } =
    options;
  const { limits, clock } = catalog.services;
  const { config } = options;
  const taskIds = new TaskIds(sealer);
  const cuts = [config, ...config.views].some((each) => each.results);
  const results = cuts ? new ResultLimits(config, catalog, taskIds, options.keptResults) : undefined;
  const scriptViews = new Set(config.views.filter(({ scripts }) => scripts).map(({ name }) => name));

  const beforeRouting: Layer[] = [
    unwrapCalls(catalog), // first, so that no layer sees a search view's wrapper
    inFlight.layer(),
    ...(tracing ? [serverSpans(tracing)] : []), // gives the observers their request id
    observe(observers, log, clock), // sees every outcome
    ...(results ? [results.layer] : []), // cuts what guards have redacted, under the names that the host knows
    ...(scriptViews.size > 0 ? [runScripts(scriptViews, options, results)] : []), // its calls start at the top
    connectAccounts(catalog, accounts, options.elicitor), // routing itself can find that there is no account
  ];
  // Routing applies the access rules, since a denied name must look like an unknown one.
  const afterRouting: Layer<RoutedCall>[] = [
    questions(sealer, limits, clock), // tells the layers below whether a call resumes a parked one
    limitRate(rateLimits), // counts a read whether or not it is cached
    ...options.layers.map((layer) => customLayer(layer, log, clock)), // the program's own; they see cached reads
    ...(options.guards ? [options.guards.layer] : []), // judges what is really sent
    resources(catalog),
    skills(catalog),
    tracing ? clientSpans(tracing, (server) => servers.get(server)!.config) : passContext, // past the cache
  ];

  const upstreamOf = (server: string): Upstream => servers.get(server)!.upstream;
  const send = compose(afterRouting, (call) => upstreamOf(call.target.server).call(call));
  const uris = new UriResolver(catalog, links);
  const router = new Router(catalog, new NameResolver(catalog), uris, taskIds, send);

  /**
   * A server that a reload replaces is sent nothing more. A call that it had not been sent is routed again,
   * under the new rules. So is a list, which would otherwise lack that server's entries.
   */
  const route: Handler = async (call) => {
    const outcome = await (answerFromCatalog(options, call) ?? router.route(call));
    return ((wasLeftBehind(outcome) || isListing(call.method)) && options.routeAgain(call)) || outcome;
  };
  return {
    handle: compose(beforeRouting, route),
    route,
    results,
    subscriptions: new SubscriptionRouter(catalog, uris, taskIds, rateLimits, upstreamOf),
  };
}

/** Puts an upstream's calls behind the layers that hold its state, and so last as long as it does. */
export function withResilience(
  upstream: Upstream,
  config: ServerConfig,
  { breaker, cap }: ServerStats,
  { clock, parked }: Pick<UpstreamServices, "clock" | "parked">,
): Upstream {
  const { serialTools } = config.transport.traits;
  const layers: Layer<RoutedCall>[] = [
    breaker.layer, // refuses before a slot is taken
    cap.layer, // "busy" blames the gateway, so the breaker ignores it
    ...(serialTools ? [serialCalls(serialTools)] : []), // the cap bounds its queue, and waiting is no timeout
    deadline(config, clock), // inside the breaker, so that timeouts count
    resend, // last, so that all tries are one call to all the others
  ];
  const send = compose(layers, (call) =>
    call.parked === undefined ? upstream.call(call) : parked.resume(call.parked, call),
  );
  // The catalog's own requests have no target. They are sent even while a circuit is open.
  return withCalls(upstream, (call) => (call.target ? send(call as RoutedCall) : upstream.call(call)));
}

/** Lists and searches need no route. `undefined` for any other call. */
function answerFromCatalog(options: PipelineOptions, call: Call): Promise<Outcome> | undefined {
  const { catalog, sealer } = options;
  if (call.method === DISCOVER) return describe(catalog, call.host);
  const list = LIST_BY_METHOD.get(call.method);
  if (!list) return answerSearchView(options, call);
  const always = list === TOOLS && catalog.alwaysListed(call.host);
  return always ? listSearchView(catalog, always, call) : mergeList(catalog, sealer, list, call);
}
