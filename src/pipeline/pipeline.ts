import type { Catalog } from "../catalog/catalog.js";
import { describe } from "../catalog/describe.js";
import { mergeList } from "../catalog/merge.js";
import { NameResolver } from "../catalog/name-resolver.js";
import { listSearchView } from "../catalog/search-view/list.js";
import type { ToolIndex } from "../catalog/search/tool-index.js";
import { UriResolver, type Links } from "../catalog/uri-resolver.js";
import type { RateLimits } from "../policy/rate-limits.js";
import { compose, type Call, type Handler, type Layer, type RoutedCall } from "../protocol/call.js";
import type { Clock } from "../protocol/clock.js";
import { DISCOVER, LIST_BY_METHOD, TOOLS } from "../protocol/mcp.js";
import type { Outcome } from "../protocol/outcome.js";
import { breaker } from "../resilience/breaker.js";
import { cap } from "../resilience/cap.js";
import { deadline } from "../resilience/deadline.js";
import { resend } from "../resilience/resend.js";
import type { Tally } from "../resilience/tally.js";
import type { Sealer } from "../store/sealer.js";
import type { Log } from "../telemetry/log.js";
import type { Tracing } from "../telemetry/tracing.js";
import type { Backend } from "../upstream/backend.js";
import { mayKeepFiles } from "../upstream/seat.js";
import { connectAccounts, type Accounts } from "./accounts.js";
import { limitRate } from "./limit-rate.js";
import type { MovableWatches } from "./movable-watches.js";
import { observe, type Observer } from "./observe.js";
import { questions } from "./questions.js";
import { rerouting } from "./reroute.js";
import { resources } from "./resources.js";
import { Router } from "./router.js";
import { searchViews } from "./search-views.js";
import { clientSpans, passContext, serverSpans } from "./spans.js";
import { TaskIds } from "./task-ids.js";
import { Vitals } from "./vitals.js";
import { Watching } from "./watching.js";

/** One server, behind the layers of `guardBackend`. */
export interface Guarded {
  readonly backend: Backend;
  readonly handle: Handler<RoutedCall>;
  readonly watches: MovableWatches;
}

export interface PipelineParts {
  readonly catalog: Catalog;
  readonly servers: ReadonlyMap<string, Guarded>;
  readonly rateLimits: RateLimits;
  readonly accounts: Accounts;
  readonly observers: readonly Observer[];
  readonly tally: Tally;
  readonly links: Links;
  readonly toolIndex: ToolIndex;
  readonly sealer: Sealer;
  readonly log: Log;
  readonly tracing: Tracing | undefined;
  /** Routes a call under the config that is now in force, if that is another and admits its caller. */
  readonly routeAgain: (route: Route, call: Call) => Promise<Outcome> | undefined;
}

/** How a call came: as itself, or wrapped in one of a search view's tools. */
type Route = "direct" | "anyTool" | "readOnlyTool";

export interface Pipeline {
  readonly handle: Handler;
  /** For a call that has passed an earlier pipeline's `beforeRouting`. */
  readonly routes: Readonly<Record<Route, Handler>>;
  readonly watching: Watching;
}

// A call passes the three arrays of this file in turn, each outermost first.

/** The layers that follow from one config, and are made anew with the next. */
export function createPipeline(parts: PipelineParts): Pipeline {
  const { catalog, servers, rateLimits, accounts, observers, tally, links, sealer, log, tracing } = parts;
  const { limits, clock } = catalog.services;

  const beforeRouting: Layer[] = [
    tally.layer(),
    ...(tracing ? [serverSpans(tracing)] : []), // gives the observers their request id
    observe(observers, log, clock), // sees every outcome
    connectAccounts(catalog, accounts), // routing itself can find that there is no account
  ];
  // Routing applies the access rules, since a denied name must look like an unknown one.
  const afterRouting: Layer<RoutedCall>[] = [
    questions(sealer, limits, clock), // tells the layers below whether a call resumes a parked one
    limitRate(rateLimits), // counts a read whether or not it is cached
    resources(catalog),
    tracing ? clientSpans(tracing, (server) => servers.get(server)!.backend.config) : passContext, // past the cache
  ];

  const send = compose(afterRouting, (call) => servers.get(call.target.server)!.handle(call));
  const uris = new UriResolver(catalog, links);
  const taskIds = new TaskIds(sealer);
  const router = new Router(catalog, new NameResolver(catalog), uris, taskIds, send);
  const around = (last: Handler): Handler => compose(beforeRouting, last);
  const mayCloseEarly = [...servers.values()].some(({ backend }) => mayKeepFiles(backend.config));
  const routed = (route: Route, handler: Handler): Handler =>
    mayCloseEarly ? rerouting(handler, (call) => parts.routeAgain(route, call)) : handler;
  const routes = {
    // A list needs no route, and is answered even while a circuit is open.
    direct: routed(
      "direct",
      compose([answerLists(catalog, sealer)], (call) => router.route(call)),
    ),
    anyTool: routed("anyTool", (call) => router.routeForModel(call, false)),
    readOnlyTool: routed("readOnlyTool", (call) => router.routeForModel(call, true)),
  };
  return {
    handle: searchViews(catalog, parts.toolIndex, {
      around,
      direct: around(routes.direct),
      anyTool: around(routes.anyTool),
      readOnlyTool: around(routes.readOnlyTool),
    }),
    routes,
    watching: new Watching(catalog, uris, taskIds, rateLimits, (server) => servers.get(server)!.watches),
  };
}

/** The layers that hold one server's state, and so last as long as it does. */
export function guardBackend(
  backend: Backend,
  tally: Tally,
  clock: Clock,
): { handle: Handler<RoutedCall>; vitals: Vitals } {
  const { config, log } = backend;
  const vitals = new Vitals(breaker(config.breaker, clock, log), cap(config, clock), clock);
  const layers: Layer<RoutedCall>[] = [
    tally.layer(),
    vitals.breaker.layer, // refuses before a slot is taken
    vitals.cap.layer, // "busy" blames the gateway, so the breaker ignores it
    deadline(config, clock), // inside the breaker, so that timeouts count
    resend, // last, so that all tries are one call to all the others
  ];
  return { handle: compose(layers, (call) => backend.call(call)), vitals };
}

function answerLists(catalog: Catalog, sealer: Sealer): Layer {
  return (call, next) => {
    const list = LIST_BY_METHOD.get(call.method);
    const always = list === TOOLS && catalog.alwaysListed(call.host);
    if (always) return listSearchView(catalog, always, call);
    if (list) return mergeList(catalog, sealer, list, call);
    return call.method === DISCOVER ? describe(catalog, call.host) : next(call);
  };
}
