import { Cancellation } from "../protocol/cancellation.js";
import type { Json } from "../json/json.js";
import { idKey } from "../protocol/jsonrpc.js";
import { Bag, type BagEntry } from "../util/bag.js";

interface Running {
  readonly id: Json;
  readonly cancellation: Cancellation;
}

/** One host's running requests, for when it cancels by id. It may have used an id twice. */
export class RunningRequests {
  readonly #running = new Bag<Running>();

  get isEmpty(): boolean {
    return this.#running.size === 0;
  }

  start(id: Json): BagEntry<Running> {
    return this.#running.add({ id, cancellation: new Cancellation() });
  }

  end(entry: BagEntry<Running>): void {
    this.#running.remove(entry);
  }

  /** Says whether any had that id. */
  cancel(id: Json | undefined): boolean {
    const key = id && idKey(id);
    const found = this.#running.members().filter((each) => idKey(each.id) === key);
    for (const { cancellation } of found) cancellation.cancel("host");
    return found.length > 0;
  }

  cancelAll(): void {
    for (const { cancellation } of this.#running.members()) cancellation.cancel("host");
  }
}
