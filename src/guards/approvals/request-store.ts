import { randomBytes } from "node:crypto";
import type { Pacer } from "../../resilience/pacer.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import type { Clock } from "../../util/clock.js";
import { fingerprint } from "../../util/fingerprint.js";
import type { ApprovalRequest } from "./request.js";

export const MAX_OPEN_REQUESTS = 20;

const PREFIX = "approval:1:";
const OWNER_LENGTH = 12;
const PURPOSE = "approval/1";
const ARGUMENTS_PURPOSE = "approval-arguments/1";

/** One of a caller's places in the store, as it was read. */
interface RequestSlot {
  readonly key: string;
  readonly sealed: string | undefined;
  /** Unless it has expired. */
  readonly request: ApprovalRequest | undefined;
}

export interface StoredRequest extends RequestSlot {
  readonly sealed: string;
  readonly request: ApprovalRequest;
}

export interface RequestStoreOptions {
  readonly store: Store;
  readonly sealer: Sealer;
  readonly clock: Clock;
  readonly pacer: Pacer;
  readonly limits: { readonly approvalTimeoutMs: number; readonly inputTimeoutMs: number };
}

/**
 * Each caller has a fixed number of slots, which bounds what they can file with no lock between replicas. A slot
 * is taken as a lease, so that only one filer gets it, and so that restoring a backup brings back no used yes.
 */
export class RequestStore {
  constructor(private readonly options: RequestStoreOptions) {}

  /** When a request that is filed or answered now runs out. */
  get nextExpiry(): number {
    return this.options.clock.now() + this.options.limits.approvalTimeoutMs;
  }

  async all(): Promise<StoredRequest[]> {
    const { store, pacer } = this.options;
    const slots: RequestSlot[] = [];
    await pacer.each(await store.entries(PREFIX), ([key, sealed]) => slots.push(this.#open(key, sealed)));
    return slots.filter(isFilled);
  }

  async of(callerId: string): Promise<StoredRequest[]> {
    return (await this.#slotsOf(ownerOf(callerId))).filter(isFilled);
  }

  async find(id: string): Promise<StoredRequest | undefined> {
    const slots = await this.#slotsOf(id.slice(0, OWNER_LENGTH));
    return slots.filter(isFilled).find(({ request }) => request.id === id);
  }

  async argumentsOf({ key, request }: StoredRequest): Promise<string | undefined> {
    const { store, sealer } = this.options;
    return sealer.open<string>(ARGUMENTS_PURPOSE, request.id, (await store.get(argumentsKey(key))) ?? "");
  }

  /** The open request for this call, which is filed if there is none. `undefined` if its caller has no room. */
  async findOrFile(
    draft: Pick<
      ApprovalRequest,
      "digest" | "caller" | "host" | "method" | "server" | "name" | "guards" | "isConfirmed"
    >,
    shownArguments: () => string,
  ): Promise<{ readonly stored: StoredRequest; readonly isNew: boolean } | undefined> {
    const { store, sealer, clock, limits } = this.options;
    const owner = ownerOf(draft.caller.id);
    // An answer at the last moment starts the time again, and a change keeps an entry's own expiry.
    const ttlMs = 2 * limits.approvalTimeoutMs;
    const isAbandoned = ({ request }: RequestSlot): boolean =>
      request!.denial !== undefined ||
      (!request!.isConfirmed && clock.now() - request!.createdAt > limits.inputTimeoutMs);
    for (;;) {
      const slots = await this.#slotsOf(owner);
      const same = slots.filter(isFilled).filter(({ request }) => request.digest === draft.digest);
      const open = same.find(({ request }) => !request.end);
      if (open?.request.guards.join() === draft.guards.join()) return { stored: open, isNew: false };
      // One that other guards asked for is replaced. Replicas that race for a slot all choose the same one.
      const slot =
        open ?? slots.find(({ request }) => !request) ?? byEnd(slots)[0] ?? slots.find(isAbandoned);
      if (!slot) return undefined;
      const request: ApprovalRequest = {
        ...draft,
        id: owner + randomBytes(6).toString("hex"),
        createdAt: clock.now(),
        expiresAt: this.nextExpiry,
        earlier: byEnd(same).at(-1)?.request?.end,
        approvers: [],
      };
      const { key } = slot;
      const sealed = sealer.seal(PURPOSE, key, request);
      if (slot.sealed) await store.release(key, slot.sealed);
      if ((await store.lease(key, sealed, ttlMs)) !== sealed) continue;
      await store
        .set(argumentsKey(key), sealer.seal(ARGUMENTS_PURPOSE, request.id, shownArguments()), ttlMs)
        .catch(async (error: unknown) => {
          await store.release(key, sealed);
          throw error;
        });
      return { stored: { key, sealed, request }, isNew: true };
    }
  }

  /** `undefined`, with nothing changed, if someone else has changed it since it was read. */
  async update(stored: StoredRequest, change: Partial<ApprovalRequest>): Promise<StoredRequest | undefined> {
    const { store, sealer } = this.options;
    const { key } = stored;
    const request = { ...stored.request, ...change };
    const sealed = sealer.seal(PURPOSE, key, request);
    return (await store.replace(key, stored.sealed, sealed)) ? { key, sealed, request } : undefined;
  }

  #slotsOf(owner: string): Promise<RequestSlot[]> {
    const keys = Array.from({ length: MAX_OPEN_REQUESTS }, (_, index) => `${PREFIX}${owner}:${index}`);
    return Promise.all(keys.map(async (key) => this.#open(key, await this.options.store.get(key))));
  }

  #open(key: string, sealed: string | undefined): RequestSlot {
    const { sealer, clock } = this.options;
    const request = sealer.open<ApprovalRequest>(PURPOSE, key, sealed ?? "");
    return { key, sealed, request: request && request.expiresAt > clock.now() ? request : undefined };
  }
}

function isFilled(slot: RequestSlot): slot is StoredRequest {
  return slot.request !== undefined;
}

/** Those whose request has ended, the earliest first. */
function byEnd(slots: readonly RequestSlot[]): RequestSlot[] {
  return slots
    .filter(({ request }) => request?.end)
    .sort((one, other) => one.request!.end!.at - other.request!.end!.at);
}

function ownerOf(callerId: string): string {
  return fingerprint(callerId, OWNER_LENGTH);
}

function argumentsKey(slotKey: string): string {
  return `approval-arguments:1:${slotKey.slice(PREFIX.length)}`;
}
