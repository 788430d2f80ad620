import { ignore } from "../protocol/call.js";
import type { Bus } from "../store/bus.js";
import { gatewayNames, ownName, UNNAMED_REPLICA } from "../store/presence.js";
import type { Sealer } from "../store/sealer.js";
import type { Store } from "../store/store.js";
import { systemClock, within } from "../util/clock.js";

const PURPOSE = "survey/1";
/** In real time, as it is for other processes. */
const ANSWER_MS = 750;
const ALL_OTHERS = "any other replica, as the store does not answer";

export interface ReplicaAnswer<A> {
  /** Its machine and process, for people. */
  readonly replica: string;
  readonly answer: A;
}

export interface SurveyResult<A> {
  /** This replica's own comes first. */
  readonly answers: readonly [ReplicaAnswer<A>, ...ReplicaAnswer<A>[]];
  /** The names of the replicas that gave none in time. */
  readonly missing: readonly string[];
}

export interface SurveyOptions {
  readonly bus: Bus;
  readonly store: Store;
  readonly sealer: Sealer;
}

/** One kind of question that a replica puts to all of them. Questions and answers travel sealed. */
export class ReplicaSurvey<Q, A> {
  /** By question, and then by replica's id. */
  readonly #awaited = new Map<number, Map<string, ReplicaAnswer<A>>>();
  readonly #topic: string;
  #lastId = 0;

  constructor(
    private readonly options: SurveyOptions,
    name: string,
    private readonly answer: (question: Q) => A,
  ) {
    const { bus, sealer } = options;
    const topic = (this.#topic = `survey-${name}`);
    bus.on(topic, async (body, from) => {
      const asked = sealer.open<{ id: number; question: Q }>(PURPOSE, topic, body.string!);
      if (!asked) return;
      const sealed = sealer.seal(PURPOSE, from, { id: asked.id, ...this.#own(asked.question) });
      await bus.send(from, `${topic}-answer`, sealed).catch(ignore);
    });
    bus.on(`${topic}-answer`, (body, from) => {
      const given = sealer.open<{ id: number } & ReplicaAnswer<A>>(PURPOSE, bus.replica, body.string!);
      if (given) this.#awaited.get(given.id)?.set(from, given);
    });
  }

  async ask(question: Q): Promise<SurveyResult<A>> {
    const { bus, store, sealer } = this.options;
    if (!bus.hasOthers) return { answers: [this.#own(question)], missing: [] };
    const id = ++this.#lastId;
    const others = new Map<string, ReplicaAnswer<A>>();
    this.#awaited.set(id, others);
    const [expected] = await Promise.all([
      within(systemClock, ANSWER_MS, Promise.all([gatewayNames(store), bus.countListeners()])).catch(ignore),
      // A replica's receipt follows its answer.
      within(
        systemClock,
        ANSWER_MS,
        bus.inform(this.#topic, sealer.seal(PURPOSE, this.#topic, { id, question })),
      ),
    ]);
    this.#awaited.delete(id);
    const inOrder = [...others].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, answer]) => answer);
    const answers = [this.#own(question), ...inOrder] as const;
    if (!expected) return { answers, missing: [ALL_OTHERS] };
    const [names, listeners] = expected;
    const named = [...names]
      .filter(([each]) => each !== bus.replica && !others.has(each))
      .map(([, name]) => name);
    // One that has been frozen for long still listens, but its note has expired.
    const unnamed = Math.max(0, listeners - answers.length - named.length);
    return { answers, missing: [...named, ...Array<string>(unnamed).fill(UNNAMED_REPLICA)] };
  }

  #own(question: Q): ReplicaAnswer<A> {
    return { replica: ownName(), answer: this.answer(question) };
  }
}
