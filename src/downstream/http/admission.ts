import type { IncomingHttpHeaders } from "node:http";
import type { Message } from "../../protocol/jsonrpc.js";
import { mayAsk } from "../../protocol/mcp.js";
import type { Failure } from "../../protocol/outcome.js";
import { Reservation } from "../../resilience/byte-quota.js";
import type { FairQuota } from "../../resilience/fair-quota.js";
import { SMALL_BYTES, type Activity } from "../activity.js";

const ENDS_OR_ANSWERS: ReadonlySet<unknown> = new Set(["tasks/cancel", "tasks/update", "ping"]);

/**
 * What one POST holds of the limits, from its first byte until its calls have ended. What lets running work end
 * must get through an overload. A host could make any request look like that, so those draw on reserve quotas.
 */
export class Admission {
  readonly #body: Reservation;
  #requests = 0;
  #requestQuota: FairQuota;
  /** Its body is being read only to see whether it is one that is never shed. */
  #isOverQuota = false;

  constructor(
    private readonly callerId: string,
    private readonly activity: Activity,
  ) {
    this.#body = new Reservation(activity.bytes, callerId);
    this.#requestQuota = activity.requests;
  }

  /** The length of its body, or 0 if that is small. */
  get largeBytes(): number {
    const { size } = this.#body;
    return size > SMALL_BYTES ? size : 0;
  }

  /** Reserves room for a body of this length in all, or says why it is not to be read. */
  reserveBody(length: number, headers: IncomingHttpHeaders): Failure | undefined {
    const body = this.#body;
    if (length <= body.size) return undefined;
    const { callerId } = this;
    const { requests, bytes, reserveBytes } = this.activity;
    const isSmall = length <= SMALL_BYTES;
    if (!isSmall && !requests.hasRoom(callerId) && !mayBeExempt(headers)) return requests.refuse();
    if (body.size > 0) body.moveTo(bytes);
    // One caller's unread answers can overfill the quota, which must not stop the others' small calls.
    this.#isOverQuota = isSmall ? bytes.isCrowdedBy(callerId, length) : !bytes.hasRoom(callerId, length);
    if (this.#isOverQuota && !isSmall) {
      if (!mayBeExempt(headers) || !reserveBytes.hasRoom(callerId, length)) return bytes.refuse(length);
      body.moveTo(reserveBytes);
    }
    body.resize(length);
    return undefined;
  }

  /** Counts the requests in a body that has been read, or says why they are shed. */
  admit(body: Message | Message[]): Failure | undefined {
    const { callerId } = this;
    const { requests, bytes, reserveRequests } = this.activity;
    const isBatch = Array.isArray(body);
    const count = isBatch ? body.filter(isWork).length : Number(isWork(body));
    if (count === 0) return undefined;
    if (this.#isOverQuota || !requests.hasRoom(callerId, count)) {
      if (isBatch || !endsOrAnswers(body) || !reserveRequests.hasRoom(callerId))
        return this.#isOverQuota ? bytes.refuse(this.#body.size) : requests.refuse(count);
      this.#requestQuota = reserveRequests;
    }
    this.#requestQuota.hold(callerId, (this.#requests = count));
    return undefined;
  }

  release(): void {
    this.#body.release();
    this.#requestQuota.giveBack(this.callerId, this.#requests);
    this.#requests = 0;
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
function mayBeExempt({ "mcp-method": method, "mcp-session-id": session }: IncomingHttpHeaders): boolean {
  return typeof method === "string" ? mayAsk(method) || ENDS_OR_ANSWERS.has(method) : session !== undefined;
}
