import { Cancellation } from "../protocol/cancellation.js";
import type { Json } from "../json/json.js";
import { idKey } from "../protocol/jsonrpc.js";
import { Roster, type RosterEntry } from "../protocol/roster.js";

interface Running {
  readonly id: Json;
  readonly cancellation: Cancellation;
}

/** One host's running requests, for when it cancels by id. It may have used an id twice. */
export class RunningRequests {
  readonly #running = new Roster<Running>();

  get isEmpty(): boolean {
    return this.#running.size === 0;
  }

  start(id: Json): RosterEntry<Running> {
    return this.#running.add({ id, cancellation: new Cancellation() });
  }

  end(place: RosterEntry<Running>): void {
    this.#running.remove(place);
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
