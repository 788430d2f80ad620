import type { HomeRemoval, HomesResponse } from "../../admin/api/contract.js";
import type { HomeUsage } from "../../sandbox/homes.js";
import { within } from "../../util/clock.js";
import type { Runtime } from "../runtime.js";

const REMOVE = "admin-remove-home";
/** Less than the console waits for an answer. */
const ANSWER_MS = 3000;
/** How long the figures of a slow measurement serve those who come back for them. */
const KEEP_MS = 30_000;

interface Measurement {
  readonly homes: HomeUsage[];
  readonly done: Promise<boolean>;
  endedAt?: number;
}

/** Measures and removes callers' homes. A removal is done on every replica. */
export class HomeControls {
  #measurement: Measurement | undefined;

  constructor(private readonly runtime: Runtime) {
    runtime.services.bus.on(REMOVE, (body) => {
      const { by, ...removal } = body.decode() as HomeRemoval & { by: string };
      return this.#remove(removal, by);
    });
  }

  async list(): Promise<HomesResponse> {
    const { clock } = this.runtime.services;
    if (clock.monotonic() - (this.#measurement?.endedAt ?? Infinity) > KEEP_MS) this.#measurement = undefined;
    const isNew = this.#measurement === undefined;
    const { homes, done } = (this.#measurement ??= this.#measure());
    const isComplete = (await within(clock, ANSWER_MS, done)) ?? false;
    if (isNew && isComplete) this.#measurement = undefined;
    return { homes: homes.toSorted((a, b) => b.bytes - a.bytes), isComplete };
  }

  /** Says whether this replica had such a home when it was asked. */
  async remove(removal: HomeRemoval, by: string): Promise<boolean> {
    const { bus, processes } = this.runtime.services;
    const existed = processes.sandbox.homes.has(removal.caller, removal.server);
    await bus.inform(REMOVE, { ...removal, by });
    await this.#remove(removal, by);
    return existed;
  }

  #measure(): Measurement {
    const { clock, processes } = this.runtime.services;
    const homes: HomeUsage[] = [];
    const done = processes.sandbox.homes
      .measure((home) => homes.push(home))
      .then(() => ((measurement.endedAt = clock.monotonic()), true));
    const measurement: Measurement = { homes, done };
    return measurement;
  }

  async #remove({ caller, server }: HomeRemoval, by: string): Promise<void> {
    const { services, generation } = this.runtime;
    services.log.info("an admin asked for a home to be removed", { by, caller, server });
    // Its sessions are closed too, so that the end of a process does not count against the server.
    await services.processes.sandbox.removeHomes(caller, server, (name, callerId) =>
      generation.servers.get(name)?.upstream.signal({ kind: "account_changed", callerId }),
    );
    this.#measurement = undefined;
  }
}
