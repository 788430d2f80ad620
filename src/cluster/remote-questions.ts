import { randomUUID } from "node:crypto";
import { Cancellation } from "../protocol/cancellation.js";
import type { Json } from "../json/json.js";
import { INTERNAL_ERROR, refusal, type Answer } from "../protocol/jsonrpc.js";
import type { Owner } from "../protocol/notice.js";
import type { AskHost, UpstreamListener } from "../upstream/upstream.js";
import { IGNORING, type ReplicaStream, type StreamListener } from "./replica-streams.js";
import { NEWS, WORK, type Cluster } from "./cluster.js";
import { readPlain } from "./wire.js";

/** How long a replica with a host that can answer has to say so. */
const OFFER_MS = 1000;
const NOBODY = refusal(INTERNAL_ERROR, "No host is there to answer outside a call");

/** Questions that belong to no call, when the host's stream is on another replica. The first replica to offer a host puts the question. */
export class RemoteQuestions {
  readonly #unoffered = new Map<string, { resolve: (answer: Answer) => void; withdrawal: Cancellation }>();

  constructor(
    private readonly cluster: Cluster,
    private readonly server: string,
    private readonly local: UpstreamListener,
  ) {}

  findHost(owner: Owner, method: string, params: Json): AskHost {
    return (
      this.local.findHost(owner, method, params) ??
      ((withdrawal) => this.#askOthers(owner, method, params, withdrawal))
    );
  }

  #askOthers(owner: Owner, method: string, params: Json, withdrawal: Cancellation): Promise<Answer> {
    const question = randomUUID();
    this.cluster.bus.broadcast(NEWS, { server: this.server, question, owner, method, params });
    return new Promise((resolve) => {
      this.#unoffered.set(question, { resolve, withdrawal });
      this.cluster.clock.after(OFFER_MS, () => this.#unoffered.delete(question) && resolve(NOBODY));
    });
  }

  hear(news: Json, from: string): void {
    const ask = this.local.findHost(
      news.get("owner")!.decode() as Owner,
      news.get("method")!.string!,
      news.get("params")!,
    );
    if (!ask) return;
    const offer = { server: this.server, offer: news.get("question") };
    const withdrawal = new Cancellation();
    const stream = this.cluster.streams.open(from, WORK, offer, {
      message: () => void ask(withdrawal).then(({ result, error }) => stream.send({ result, error })),
      ended: () => withdrawal.cancel("host"),
    });
  }

  acceptOffer(question: string, stream: ReplicaStream): StreamListener {
    const open = this.#unoffered.get(question);
    if (!open || open.withdrawal.reason) {
      stream.close();
      return IGNORING;
    }
    this.#unoffered.delete(question);
    const { resolve, withdrawal } = open;
    stream.send({ go: true });
    withdrawal.onCancel(() => {
      stream.close();
      resolve(NOBODY);
    });
    return {
      message(answer) {
        stream.close();
        resolve(readPlain<Answer>(answer));
      },
      ended: () => resolve(NOBODY),
    };
  }
}
