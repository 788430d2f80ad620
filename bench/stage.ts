import type { Cores } from "../test/kit/machine.js";
import { startRedis, type TestRedis } from "../test/kit/redis.js";
import { serversOf } from "./data/catalog.js";
import type { Options } from "./options.js";
import { startRig, type Rig } from "./rig.js";
import type { Workload } from "./scenarios.js";
import { gatewayIn } from "./servers/gateway.js";
import type { Subject } from "./servers/subject.js";
import type { TokenIssuer } from "./tokens.js";
import { startHttpUpstream, type WatchedUpstream } from "./upstreams/http.js";

export const OTHER_BUILD = "other build";

export interface BenchContext {
  readonly options: Options;
  /** The build to measure. */
  readonly gateway: Subject;
  readonly cores: Cores;
  /** A temporary folder. */
  readonly scratch: string;
  readonly identity: TokenIssuer;
}

/** Starts servers, gives those with like workloads the same upstreams, and stops them all at the end. */
export class Stage {
  readonly #fleets = new Map<string, WatchedUpstream[]>();
  readonly #cleanups: (() => unknown)[] = [];
  #redis: TestRedis | undefined;

  constructor(readonly context: BenchContext) {}

  async start(subject: Subject, workload: Workload, nodeFlags: readonly string[] = []): Promise<Rig> {
    const { options, cores, scratch, identity } = this.context;
    // Redis inherits the core of this process.
    if (workload.redis) this.#redis ??= await startRedis({ config: { appendonly: "no" } });
    const rig = await startRig(subject, workload, {
      node: [options.node, ...nodeFlags],
      cores,
      scratch,
      upstreams: await this.upstreams(workload),
      issuer: workload.callers ? identity.issuer : undefined,
      tokens: workload.callers ? await identity.tokens(workload.callers) : undefined,
      signIn: workload.oauthServer ? (origin) => identity.signIn(origin, workload.callers ?? 1) : undefined,
      store: workload.redis && this.#redis?.url,
    });
    this.defer(() => rig.stop());
    return rig;
  }

  startGateway(workload: Workload, nodeFlags?: readonly string[]): Promise<Rig> {
    return this.start(this.context.gateway, workload, nodeFlags);
  }

  /** A stage for the build that `--against` names, so that the two builds share no Redis. */
  forOtherBuild(dist: string): Stage {
    const other = new Stage({ ...this.context, gateway: gatewayIn(dist, OTHER_BUILD) });
    this.defer(() => other.clear());
    return other;
  }

  async upstreams(workload: Workload): Promise<WatchedUpstream[]> {
    const { method, upstream, reply, argument, result, servers, tools, cache, asks, announces } = workload;
    const key = keyOf({
      method,
      upstream,
      reply,
      argument,
      result,
      servers,
      tools,
      cache,
      asks,
      announces,
      openapi: workload.openapi,
    });
    const fleet =
      this.#fleets.get(key) ??
      (await Promise.all(serversOf(workload).map((name) => startHttpUpstream(name, workload))));
    this.#fleets.set(key, fleet);
    return fleet;
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  async clear(): Promise<void> {
    await Promise.all(this.#cleanups.map(async (cleanup) => cleanup()));
    await this.#redis?.close();
    for (const upstream of [...this.#fleets.values()].flat()) upstream.close();
  }
}

/** Equal for equal workloads. A payload is known by its length. */
export function keyOf({ argument, result, ...rest }: Partial<Workload>): string {
  return JSON.stringify([rest, argument?.json.length, result?.json.length]);
}
