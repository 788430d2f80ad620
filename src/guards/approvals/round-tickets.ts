import { randomUUID } from "node:crypto";
import type { Store } from "../../store/store.js";

const PREFIX = "approval-round:1:";
/** About 2,000 tickets. */
const MAX_BYTES_PER_CALLER = 1024 * 1024;

/**
 * A server that asks a question is called anew with the answer. Each such round of an approved call needs a ticket
 * that is good once, or a host could repeat the last round and run the tool again and again on one yes.
 */
export class RoundTickets {
  constructor(
    private readonly store: Store,
    private readonly ttlMs: number,
  ) {}

  async issue(callerId: string, digest: string, ticket: string = randomUUID()): Promise<string> {
    const quota = { owner: `approval-rounds ${callerId}`, maxBytes: MAX_BYTES_PER_CALLER };
    await this.store.setWithin(quota, PREFIX + ticket, digest, this.ttlMs);
    return ticket;
  }

  /** Whether it was unused, and issued for the call with this digest. */
  async redeem(ticket: string, digest: string): Promise<boolean> {
    return (await this.store.take(PREFIX + ticket)) === digest;
  }
}
