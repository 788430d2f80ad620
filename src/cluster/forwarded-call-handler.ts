import type { ServerConfig } from "../config/config.js";
import { ignore, type CallEvent, type Host } from "../protocol/call.js";
import type { Timer } from "../util/clock.js";
import type { Json } from "../json/json.js";
import type { Topic } from "../protocol/notice.js";
import { failure, needsUrlVisit, wasLeftBehind, type Outcome } from "../protocol/outcome.js";
import type { Log } from "../telemetry/log.js";
import type { AffinityKey, Upstream } from "../upstream/upstream.js";
import type { Cluster } from "./cluster.js";
import type { Ownership } from "./ownership.js";
import { IGNORING, turnAway, type ReplicaStream, type StreamListener } from "./replica-streams.js";
import { openHost, readCall } from "./wire.js";

/** Does the work that other replicas forward to this one, for one server. */
export class ForwardedCallHandler {
  /** What ends the stream of each parked call's last round. */
  readonly #lingering = new Map<string, () => void>();
  /** What ends each subscription, by its affinity key. */
  readonly #watches = new Map<string, Set<() => void>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly config: ServerConfig,
    private readonly local: Upstream,
    private readonly ownership: Ownership,
    private readonly log: Log,
  ) {}

  accept(request: Json, stream: ReplicaStream): StreamListener {
    const { cluster, ownership } = this;
    const host = openHost(cluster.sealer, this.config, request.get("host"));
    const call = request.get("call");
    const key = request.get("place")?.string;
    if (!host) {
      this.log.error('another replica\'s call cannot be opened: they must all have the same "secret"');
      return turnAway(stream);
    }
    // The answers for a parked call come by its id, whoever owns its key by now.
    if (key === undefined) return this.#call(key, host, call!, stream);
    // While a reload is reaching the replicas, one must not take for shared what another keeps per caller.
    if (request.get("sharing")?.string !== ownership.sharing) ownership.release(key);
    const leaving = cluster.isDraining() ? ownership.giveUp(key) : undefined;
    if (leaving) {
      void leaving.then(() => turnAway(stream));
      return IGNORING;
    }
    if (!ownership.holds(key)) {
      // Calls now go to another session, so what they change would not be heard of on this one.
      for (const end of this.#watches.get(key) ?? []) end();
      return turnAway(stream);
    }
    return call
      ? this.#call(key, host, call, stream)
      : this.#watch(key, host, request.get("topic")!.decode() as Topic, stream);
  }

  #call(key: AffinityKey, host: Host, written: Json, stream: ReplicaStream): StreamListener {
    const { cluster } = this;
    const call = readCall(host, written, (event: CallEvent) => stream.send({ event }));
    let isAnswered = false;
    if (call.parked !== undefined) this.#lingering.get(call.parked)?.();
    const running = this.local.call(call);
    const work = (key === undefined ? running : this.ownership.track(key, running)).catch(
      (error: unknown) => {
        this.log.error("a call failed inside the gateway", { error });
        return failure("internal", "The gateway failed; its log says why", { sent: true });
      },
    );
    void cluster.running(call.cancellation, work).then((outcome) => {
      isAnswered = true;
      // A reload closed the server before the call was sent. The sender tries again, and reaches the new one.
      if (wasLeftBehind(outcome)) return void turnAway(stream);
      const isCutShort = outcome.kind === "failed" && call.cancellation.reason === "shutdown";
      const told = isCutShort
        ? failure("shutting_down", "its replica is shutting down", { sent: outcome.sent })
        : outcome;
      stream.send({ outcome: told, era: this.local.status.era });
      this.#closeAfter(outcome, stream);
    });
    return {
      message: () => call.cancellation.cancel("host"),
      // A parked call outlives the replica that began it, since its host can come back through another.
      ended: () => isAnswered || call.cancellation.cancel("host"),
    };
  }

  #watch(key: string, host: Host, topic: Topic, stream: ReplicaStream): StreamListener {
    const ends = this.#watches.get(key) ?? new Set();
    const end = (): void => {
      if (ends.delete(end) && ends.size === 0) this.#watches.delete(key);
      stream.close();
      void watching.then((watch) => watch.stop());
    };
    this.#watches.set(key, ends.add(end));
    const watching = this.local.watch(host, topic, {
      deliver: (params) => stream.send({ params }),
      lost: end,
    });
    void watching
      .then(({ started }) => started)
      .then((outcome) => {
        stream.send({ outcome });
        if (outcome.kind !== "complete") end();
      });
    return { message: ignore, ended: end };
  }

  /** A parked call still has events to send, and an error that names a URL may be followed by its completion. */
  #closeAfter(outcome: Outcome, stream: ReplicaStream): void {
    const parked = outcome.kind === "input_required" ? outcome.parked : undefined;
    if (parked === undefined && !needsUrlVisit(outcome)) return stream.close();
    const close = (): void => {
      timer.cancel();
      if (parked !== undefined) this.#lingering.delete(parked);
      stream.close();
    };
    const timer: Timer = this.cluster.clock.after(this.cluster.inputTimeoutMs, close);
    if (parked !== undefined) this.#lingering.set(parked, close);
  }
}
