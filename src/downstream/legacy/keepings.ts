import type { Json } from "../../json/json.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { FairQuota } from "../../resilience/fair-quota.js";
import { SMALL_BYTES } from "../activity.js";

/** The questions and answers that one call keeps between its rounds, counted as request bodies are. */
export class Keepings {
  #earlier = 0;
  #latest = 0;

  constructor(
    private readonly bytes: FairQuota,
    private readonly callerId: string,
  ) {}

  /** Counts it, or says why it cannot be kept. Answers get through an overload, so one may overfill the pool. */
  keep(value: Json): Failure | undefined {
    const { bytes, callerId } = this;
    const length = value.byteLength;
    if (length <= SMALL_BYTES) return undefined;
    if (bytes.isOverfilledBy(callerId))
      return failure("busy", `It waited for answers while ${bytes.refuse().reason}`, { sent: true });
    bytes.hold(callerId, length);
    this.#latest += length;
    return undefined;
  }

  /** A round's answers have all come, and replace those of the round before. */
  turn(): void {
    this.bytes.giveBack(this.callerId, this.#earlier);
    this.#earlier = this.#latest;
    this.#latest = 0;
  }

  release(): void {
    this.bytes.giveBack(this.callerId, this.#earlier + this.#latest);
    this.#earlier = this.#latest = 0;
  }
}
