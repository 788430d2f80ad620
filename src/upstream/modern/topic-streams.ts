import { ignore } from "../../protocol/call.js";
import { within } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import type { Topic } from "../../protocol/notice.js";
import { complete, failure, type Outcome } from "../../protocol/outcome.js";
import type { AdapterSetup } from "../adapter.js";
import type { JsonRpcConnection } from "../json-rpc-connection.js";
import { ListenStream, type ListenHandlers } from "./listen-stream.js";

type Agreement = Set<string | undefined> | Outcome;

interface Batch {
  readonly names: Set<string>;
  /** Those of `names` that are still wanted. */
  readonly wanted: Set<string>;
  /** The names that the upstream agreed to, or why it agreed to none. */
  readonly started: Promise<Agreement>;
  stream?: ListenStream;
}

/**
 * The streams for one kind of topic. A stream's filter cannot change, so topics asked for together share
 * one, which lasts until the last of them is given up.
 */
export class TopicStreams {
  readonly #batches = new Map<string, Batch>();
  readonly #field: string;
  #gathering: Batch | undefined;

  constructor(
    private readonly kind: Topic["kind"],
    private readonly connection: JsonRpcConnection,
    private readonly setup: AdapterSetup,
  ) {
    this.#field = kind === "resource" ? "resourceSubscriptions" : "taskIds";
  }

  async subscribe(name: string): Promise<Outcome> {
    const batch = this.#batches.get(name) ?? (this.#gathering ??= this.#gather());
    this.#batches.set(name, batch);
    batch.names.add(name);
    batch.wanted.add(name);
    const { clock, config } = this.setup;
    const agreed = await within(clock, config.timeoutMs, batch.started);
    if (!agreed) return failure("timeout", `it did not answer within timeoutMs (${config.timeoutMs})`);
    if (!(agreed instanceof Set)) return agreed;
    if (agreed.has(name)) return complete(Json.EMPTY);
    return failure("rejected", `it does not report changes to this ${this.kind}`);
  }

  unsubscribe(name: string): void {
    const batch = this.#batches.get(name);
    if (!batch?.wanted.delete(name) || batch.wanted.size > 0) return;
    for (const each of batch.names) this.#batches.delete(each);
    batch.names.clear();
    batch.stream?.close();
  }

  close(): void {
    for (const name of this.#batches.keys()) this.unsubscribe(name);
  }

  #gather(): Batch {
    let settle: (agreement: Agreement) => void = ignore;
    const started = new Promise<Agreement>((resolve) => (settle = resolve));
    const batch: Batch = { names: new Set(), wanted: new Set(), started };
    setImmediate(() => {
      this.#gathering = undefined;
      if (batch.wanted.size === 0) return settle(new Set());
      const { events } = this.setup;
      const filter = { [this.#field]: [...batch.names] };
      const handlers: ListenHandlers = {
        started: (outcome) => settle(outcome.kind === "complete" ? this.#agreed(outcome.result) : outcome),
        interrupted: (reason) => events.interrupted(reason),
        resumed: () => events.resumed(),
      };
      batch.stream = new ListenStream(this.connection, this.setup, filter, handlers, batch.names);
    });
    return batch;
  }

  #agreed(filter: Json): Agreement {
    return new Set(
      filter
        .get(this.#field)
        ?.items()
        .map((name) => name.string),
    );
  }
}
