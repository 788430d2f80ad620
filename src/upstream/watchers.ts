import type { Json } from "../json/json.js";
import type { Topic, Watch, Watcher } from "../protocol/notice.js";
import type { Outcome } from "../protocol/outcome.js";

interface UpstreamSubscription {
  readonly topic: Topic;
  readonly watchers: Set<Watcher>;
  readonly started: Promise<Outcome>;
  isAgreed?: boolean;
}

export interface TopicSubscriber {
  subscribe(topic: Topic): Promise<Outcome>;
  unsubscribe(topic: Topic): void;
}

const keyOf = ({ kind, name }: Topic): string => `${kind} ${name}`;

/** Who watches what on one connection. The upstream sees one subscription, however many watch. */
export class Watchers {
  readonly #subscriptions = new Map<string, UpstreamSubscription>();

  constructor(private readonly upstream: TopicSubscriber) {}

  get isEmpty(): boolean {
    return this.#subscriptions.size === 0;
  }

  /** Those that the upstream has agreed to, and that a new handshake must ask for again. */
  agreedTopics(): Topic[] {
    return [...this.#subscriptions.values()].flatMap(({ topic, isAgreed }) => (isAgreed ? topic : []));
  }

  watch(topic: Topic, watcher: Watcher): Watch {
    const subscription = this.#subscriptions.get(keyOf(topic)) ?? this.#subscribe(topic);

    subscription.watchers.add(watcher);
    const stop = (): void => {
      if (subscription.watchers.delete(watcher) && subscription.watchers.size === 0) this.#end(subscription);
    };
    return { started: subscription.started, stop };
  }

  /** Without `among`, which says whose the update is, it is taken to be for the closest match alone. */
  deliver(topic: Topic, params: Json, among: ReadonlySet<string> | undefined): void {
    const { kind } = topic;
    const names = among ?? (this.#subscriptions.has(keyOf(topic)) ? [topic.name] : this.#namesOf(kind));
    for (const name of names) {
      const subscription = covers(name, topic) ? this.#subscriptions.get(keyOf({ kind, name })) : undefined;
      for (const watcher of subscription?.watchers ?? []) watcher.deliver(params);
    }
  }

  /** The session is to carry none of these any more, so each has to be made anew. */
  abandon(): void {
    const subscriptions = [...this.#subscriptions.values()];
    this.#subscriptions.clear();
    for (const { topic, watchers } of subscriptions) {
      this.upstream.unsubscribe(topic);
      for (const watcher of watchers) watcher.lost();
    }
  }

  #namesOf(kind: Topic["kind"]): string[] {
    return [...this.#subscriptions.values()].flatMap(({ topic }) => (topic.kind === kind ? topic.name : []));
  }

  #subscribe(topic: Topic): UpstreamSubscription {
    const subscription: UpstreamSubscription = {
      topic,
      watchers: new Set(),
      started: this.upstream.subscribe(topic),
    };
    this.#subscriptions.set(keyOf(topic), subscription);
    void subscription.started.then(({ kind }) => {
      if (kind === "complete") subscription.isAgreed = true;
      else this.#end(subscription);
    });
    return subscription;
  }

  #end(subscription: UpstreamSubscription): void {
    const { topic, started } = subscription;
    if (this.#subscriptions.get(keyOf(topic)) !== subscription) return;
    this.#subscriptions.delete(keyOf(topic));
    // After the subscription has been made, and only if nobody has made it again since.
    void started.then(() => this.#subscriptions.has(keyOf(topic)) || this.upstream.unsubscribe(topic));
  }
}

/** An update may name a resource inside the one that was subscribed to. */
function covers(watched: string, { kind, name }: Topic): boolean {
  if (kind !== "resource") return name === watched;
  return name.startsWith(watched) && (watched.endsWith("/") || "/?#".includes(name.charAt(watched.length)));
}
