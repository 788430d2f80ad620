import type { GatewayService } from "../downstream/service.js";
import { counted } from "../downstream/subscription-quota.js";
import { observe, report } from "../pipeline/layers/observe.js";
import { Subscription, type SubscriptionServices } from "../pipeline/subscription.js";
import { mayFollowTask } from "../pipeline/task-ids.js";
import { compose, localContext, newCall, type Host, type CallTrace, type Handler } from "../protocol/call.js";
import { complete } from "../protocol/outcome.js";
import { Json } from "../json/json.js";
import { JsonReader } from "../json/reader.js";
import { FEATURES, featuresIn } from "../protocol/mcp.js";
import { newTraceId } from "../telemetry/trace-context.js";
import type { UpstreamSignal } from "../upstream/upstream.js";
import type { ConfigGeneration, GenerationServices } from "./config-generation.js";

/** What hosts' adapters call. Each use goes to the config generation that is in force at that moment. */
export function serviceOf(services: GenerationServices, generation: () => ConfigGeneration): GatewayService {
  const { limits, clock, listeners, openSessions, activity, secrets } = services;
  const signalFrom = (host: Host, signal: UpstreamSignal): void => {
    const { catalog, servers } = generation();
    for (const { name } of catalog.serverCatalogsFor(host)) servers.get(name)!.upstream.signal(signal);
  };

  const subscriptionsOn = (trace: CallTrace, isCounted: boolean): SubscriptionServices => ({
    clock,
    watch: (host, topic, recipient, isFirstTry) =>
      generation().pipeline.subscriptions.watch(generation().refreshed(host), topic, recipient, {
        trace,
        isCounted: isCounted && isFirstTry,
      }),
    mayHear(given, server, { kind, name, tool }) {
      const { catalog } = generation();
      const host = generation().refreshed(given);
      return kind === "resource"
        ? catalog.scopeOf(host).allowsUri(server, name)
        : mayFollowTask(catalog, host, server, tool);
    },
    taskJudge(given, server, tool) {
      const { guards, observers, pipeline } = generation();
      const host = generation().refreshed(given);
      const judge = guards?.taskJudge(host, server, tool);
      const results = pipeline.results?.cutsFor(host) ? pipeline.results : undefined;
      if (!judge && !results) return undefined;
      const answer: Handler = judge ?? (({ params }) => Promise.resolve(complete(params)));
      // Observed as a poll of the task is, so that its verdicts are audited and counted.
      const layers = [
        observe(judge ? observers : [], services.log, clock),
        ...(results ? [results.layer] : []),
      ];
      return (state) => compose(layers, answer)(newCall(host, "tasks/get", state));
    },
  });

  return {
    limits,
    reader: new JsonReader(limits.maxDepth, true),
    clock,
    listeners,
    openSessions,
    activity,
    redact: secrets.redact,
    handle: (call) => generation().pipeline.handle(call),
    admits: (caller) => generation().admits({ caller }),
    endpointKind(name, caller) {
      const { catalog, config, audit } = generation();
      if (!catalog.serverCatalog(name))
        return config.views.some((view) => view.name === name) ? "view" : undefined;
      if (catalog.reaches(localContext(caller), name)) return "server";
      audit?.record({
        time: clock.now(),
        caller: caller.id,
        user: caller.user?.name,
        endpoint: name,
        method: "http",
        server: name,
        decision: "denied",
        outcome: "unknown_name",
        durationMs: 0,
        traceId: newTraceId(),
      });
      return undefined;
    },
    featuresFor(host) {
      const description = generation().catalog.serverCatalog(host.endpoint)?.description.getCached(host);
      return description ? featuresIn(description) : FEATURES;
    },
    watch(subscriber, topic, deliver, why) {
      const began = clock.monotonic();
      const call = newCall(subscriber.host, "resources/subscribe", Json.of({ uri: topic.name }));
      const subscription = new Subscription(
        subscriptionsOn(call.trace, why === "asked"),
        subscriber,
        topic,
        deliver,
      );
      const watch = counted(subscription, activity.subscriptions, subscriber.host.caller.id, topic);
      if (topic.kind !== "resource") return watch;
      void subscription.started.then((outcome) =>
        report(generation().observers, call, outcome, began, clock),
      );
      return watch;
    },
    update: (host, change) => signalFrom(host, { kind: "host_changed", host, change }),
    endSession: (host) => signalFrom(host, { kind: "host_left", host }),
  };
}
