import type { IncomingHttpHeaders } from "node:http";
import type { Limits } from "../../config/config.js";
import type { Message } from "../../protocol/jsonrpc.js";
import { mayAsk } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import { FairQuota } from "../../resilience/fair-quota.js";
import { SMALL_BYTES, type Activity } from "../activity.js";

const ENDS_OR_ANSWERS: ReadonlySet<unknown> = new Set(["tasks/cancel", "tasks/update", "ping"]);

interface Pools {
  readonly requests: FairQuota;
  readonly bytes: FairQuota;
}

/**
 * What lets running work end must get through an overload. A host could make any request look like that, so
 * it draws on reserves, which have limits too.
 */
export class Admission {
  readonly #reserves: Pools;

  constructor(
    private readonly activity: Activity,
    limits: Limits,
  ) {
    this.#reserves = {
      requests: new FairQuota("maxCalls", limits.maxCalls + limits.maxParkedCalls),
      bytes: new FairQuota("maxBufferedBytes", limits.maxRequestBytes),
    };
  }

  shareFor(callerId: string): Share {
    return new Share(callerId, this.activity, this.#reserves);
  }
}

/** What one POST holds, from its first byte until its calls have ended. */
export class Share {
  #bytes = 0;
  #bytesFrom: FairQuota;
  #requests = 0;
  #requestsFrom: FairQuota;
  /** Its body is being read only to see whether it is one that is never shed. */
  #isOverdrawn = false;

  constructor(
    private readonly callerId: string,
    private readonly pools: Pools,
    private readonly reserves: Pools,
  ) {
    this.#bytesFrom = pools.bytes;
    this.#requestsFrom = pools.requests;
  }

  /** The length of its body, or 0 if that is small. */
  get largeBytes(): number {
    return this.#bytes > SMALL_BYTES ? this.#bytes : 0;
  }

  /** Makes room for a body of this length in all, or says why it is not to be read. */
  cover(length: number, headers: IncomingHttpHeaders): Failure | undefined {
    if (length <= this.#bytes) return undefined;
    const { callerId, pools, reserves } = this;
    const isSmall = length <= SMALL_BYTES;
    if (!isSmall && !pools.requests.hasRoom(callerId) && !mayBeVital(headers)) return pools.requests.refuse();
    this.#holdBytes(pools.bytes, 0);
    // One caller's unread answers can overfill the pool, which must not stop the others' small calls.
    this.#isOverdrawn = isSmall
      ? pools.bytes.isCrowdedBy(callerId, length)
      : !pools.bytes.hasRoom(callerId, length);
    const needsReserve = this.#isOverdrawn && !isSmall;
    if (needsReserve && !(mayBeVital(headers) && reserves.bytes.hasRoom(callerId, length)))
      return pools.bytes.refuse(length);
    this.#holdBytes(needsReserve ? reserves.bytes : pools.bytes, length);
    return undefined;
  }

  /** Counts the requests in a body that has been read, or says why they are shed. */
  admit(body: Message | Message[]): Failure | undefined {
    const { callerId, pools, reserves } = this;
    const isBatch = Array.isArray(body);
    const count = isBatch ? body.filter(isWork).length : Number(isWork(body));
    if (count === 0) return undefined;
    if (this.#isOverdrawn || !pools.requests.hasRoom(callerId, count)) {
      if (isBatch || !endsOrAnswers(body) || !reserves.requests.hasRoom(callerId))
        return this.#isOverdrawn ? pools.bytes.refuse(this.#bytes) : pools.requests.refuse(count);
      this.#requestsFrom = reserves.requests;
    }
    this.#requestsFrom.hold(callerId, (this.#requests = count));
    return undefined;
  }

  release(): void {
    this.#holdBytes(this.#bytesFrom, 0);
    this.#requestsFrom.giveBack(this.callerId, this.#requests);
    this.#requests = 0;
  }

  #holdBytes(pool: FairQuota, length: number): void {
    if (this.#bytes > 0) this.#bytesFrom.giveBack(this.callerId, this.#bytes);
    if (length > 0) pool.hold(this.callerId, length);
    this.#bytesFrom = pool;
    this.#bytes = length;
  }
}

/** Anything else is dealt with at once. */
export function isWork(message: Message): boolean {
  return message.kind === "request" && message.method !== "ping";
}

function endsOrAnswers(message: Message): boolean {
  if (message.kind !== "request") return false;
  const { method, params } = message;
  if (ENDS_OR_ANSWERS.has(method)) return true;
  return mayAsk(method) && (params.get("requestState") ?? params.get("inputResponses")) !== undefined;
}

/** Whether only the body can show that a POST may be shed. */
function mayBeVital({ "mcp-method": method, "mcp-session-id": session }: IncomingHttpHeaders): boolean {
  return typeof method === "string" ? mayAsk(method) || ENDS_OR_ANSWERS.has(method) : session !== undefined;
}
