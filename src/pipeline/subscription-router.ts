import type { Catalog } from "../catalog/catalog.js";
import type { UriResolver } from "../catalog/uri-resolver.js";
import { mapOwnUri, mapTask } from "../catalog/uris.js";
import type { RateLimits } from "../policy/rate-limits.js";
import type { Host, CallTrace } from "../protocol/call.js";
import type { Json } from "../json/json.js";
import { failedWatch, type Topic, type Watch } from "../protocol/notice.js";
import { failure, rpcCodeOf } from "../protocol/outcome.js";
import type { Upstream } from "../upstream/upstream.js";
import { mayFollowTask, unknownTask, type TaskIds, type TaskTool } from "./task-ids.js";

export interface NotificationSubject extends Topic {
  readonly tool?: TaskTool;
}

export interface Recipient {
  /** `server` and `subject` are the upstream's own terms, by which rules judge; `params` are in the host's. */
  deliver(params: Json, server: string, subject: NotificationSubject): void;
  lost(): void;
}

interface WatchAttempt {
  /** Learns where a resource was found. */
  readonly trace: CallTrace;
  /** Whether it counts towards rate limits, as a read of the resource would. */
  readonly isCounted: boolean;
}

/** Routes subscriptions as the router does calls. */
export class SubscriptionRouter {
  constructor(
    private readonly catalog: Catalog,
    private readonly uris: UriResolver,
    private readonly taskIds: TaskIds,
    private readonly rateLimits: RateLimits,
    private readonly upstreamOf: (server: string) => Upstream,
  ) {}

  watch(host: Host, { kind, name }: Topic, recipient: Recipient, attempt: WatchAttempt): Promise<Watch> {
    return kind === "resource"
      ? this.#resource(host, name, recipient, attempt)
      : this.#task(host, name, recipient);
  }

  async #resource(
    host: Host,
    asked: string,
    recipient: Recipient,
    { trace, isCounted }: WatchAttempt,
  ): Promise<Watch> {
    const found = await this.uris.resolve(host, asked);
    if (found.kind === "failed") return failedWatch(found);
    const { serverCatalog, uri } = found;
    trace.target = { server: serverCatalog.name, name: uri };
    const refusal = isCounted && (await this.rateLimits.check(host.caller, serverCatalog.name, uri, true));
    if (refusal) return failedWatch({ ...refusal, server: serverCatalog.name });
    const expose = this.uris.exposer(host, serverCatalog);
    return this.#on(serverCatalog.name, host, { kind: "resource", name: uri }, recipient, (params) => {
      // What was read under the watched URI is out of date even if the update names one inside it.
      serverCatalog.reads.invalidate(uri);
      const mapped = expose
        ? mapOwnUri(params, (each) => (each === uri ? asked : expose(each, false)))
        : params;
      recipient.deliver(mapped, serverCatalog.name, {
        kind: "resource",
        name: params.get("uri")?.string ?? uri,
      });
    });
  }

  async #task(host: Host, sealed: string, recipient: Recipient): Promise<Watch> {
    const address = this.taskIds.open(host, sealed);
    if (address.kind === "failed") return failedWatch(address);
    const serverCatalog = this.catalog.serverCatalog(address.server);
    if (!serverCatalog || !mayFollowTask(this.catalog, host, serverCatalog.name, address.tool))
      return failedWatch(unknownTask());
    const expose = this.uris.exposer(host, serverCatalog);
    const topic: Topic = { kind: "task", name: address.taskId };
    const subject = { ...topic, tool: address.tool };
    let newest: Json | undefined;
    const deliver = async (state: Json): Promise<void> => {
      newest = state;
      let shown: Json;
      try {
        const mapped = expose ? mapTask(state, expose) : state;
        shown = mapped instanceof Promise ? await mapped : mapped;
      } catch (error) {
        const { message } = error as Error;
        const code = rpcCodeOf(failure("too_large", message));
        shown = state.with({ status: "failed", error: { code, message }, result: undefined });
      }
      // A long state takes several turns to map, and must not follow a later one.
      if (newest !== state) return;
      newest = undefined;
      recipient.deliver(shown.with({ taskId: sealed }), serverCatalog.name, subject);
    };
    return this.#on(serverCatalog.name, host, topic, recipient, (state) => void deliver(state));
  }

  async #on(
    server: string,
    host: Host,
    topic: Topic,
    recipient: Recipient,
    deliver: (params: Json) => void,
  ): Promise<Watch> {
    const watch = await this.upstreamOf(server).watch(host, topic, { deliver, lost: () => recipient.lost() });
    const started = watch.started.then((outcome) =>
      outcome.kind === "failed" ? { ...outcome, server } : outcome,
    );
    return { started, stop: () => watch.stop() };
  }
}
