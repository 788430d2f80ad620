import type { Cancellation } from "../protocol/cancellation.js";
import type { Clock } from "../util/clock.js";
import type { Json } from "../json/json.js";
import { HELLO, type Bus } from "../store/bus.js";
import type { Sealer } from "../store/sealer.js";
import type { Store } from "../store/store.js";
import { Leases } from "./leases.js";
import { ReplicaStreams, turnAway, type ReplicaStream, type StreamListener } from "./replica-streams.js";

export const WORK = "work";
export const NEWS = "news";
const LEAVING = "leaving";

/** One server's end of what replicas say to each other. */
export interface ClusterMember {
  accept(request: Json, stream: ReplicaStream): StreamListener;
  hear(news: Json, from: string): void;
  /** Tells a replica that has just joined what it has missed. */
  greet(replica: string): void;
  /** The store is back, and what the others said meanwhile was not heard. */
  catchUp(): void;
  /** Whether this replica still has the state that an affinity key names. */
  hasState(key: string): boolean;
  /** Another replica has taken the key over. */
  lose(key: string): void;
}

export interface ClusterOptions {
  readonly bus: Bus;
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly inputTimeoutMs: number;
  /** Whether this replica is stopping, and so takes no new work from others. */
  isDraining(): boolean;
  /** Counts another replica's call among those that must finish before this one stops. */
  running<T>(cancellation: Cancellation, work: Promise<T>): Promise<T>;
  /** Those of the config that is in force. */
  members(): ClusterMember[];
  /** With `orRemoved`, also a removed server that still has parked calls. */
  member(server: string, orRemoved?: boolean): ClusterMember | undefined;
}

/** What replicas need in order to hand each other work. */
export interface Cluster extends ClusterOptions {
  readonly streams: ReplicaStreams;
  readonly leases: Leases;
  /** Gives up every lease, and settles once the others have stopped sending work here. */
  leave(): Promise<void>;
}

/** Joins the other replicas, and passes what they say to the server that it is about. */
export function joinCluster(options: ClusterOptions): Cluster {
  const { bus, store, clock } = options;
  const streams = new ReplicaStreams(bus, store, clock);
  const leases = new Leases(store, bus.replica, clock);
  const serverIn = (message: Json): string => message.get("server")?.string ?? "";

  streams.accept(WORK, (request, stream) => {
    const resumesCall = request.get("call")?.get("parked") !== undefined;
    return options.member(serverIn(request), resumesCall)?.accept(request, stream) ?? turnAway(stream);
  });
  bus.on(LEAVING, () => leases.forgetOwners());
  bus.on(NEWS, (news, from) => options.member(serverIn(news))?.hear(news, from));
  bus.on(HELLO, (_body, from) => {
    for (const member of options.members()) member.greet(from);
  });
  store.onAvailability((isAvailable) => {
    if (isAvailable) for (const member of options.members()) member.catchUp();
  });

  return {
    ...options,
    streams,
    leases,
    async leave() {
      await leases.releaseAll();
      await bus.inform(LEAVING, {});
    },
  };
}
