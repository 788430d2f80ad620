import { LRUCache } from "lru-cache";
import { Json } from "../json/json.js";
import type { Owner } from "../protocol/notice.js";
import { complete, type Outcome } from "../protocol/outcome.js";
import type { UpstreamSession } from "./session.js";

const MAX_EVICTIONS = 100_000;

/** One server's sessions beside its primary one, by their own key and by the affinity key that they are under. */
export class SessionTable {
  readonly #byKey = new Map<string, UpstreamSession>();
  readonly #keys = new Map<UpstreamSession, string>();
  readonly #groups = new Map<string, Set<UpstreamSession>>();
  /** The keys whose process was ended to make room, and whose owner has not been told. */
  #evicted: LRUCache<string, true> | undefined;

  constructor(private readonly isHostSessionOpen: (id: string) => boolean) {}

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  all(): UpstreamSession[] {
    return [...this.#keys.keys()];
  }

  get(key: string): UpstreamSession | undefined {
    return this.#byKey.get(key);
  }

  under(affinity: string): UpstreamSession[] {
    return [...(this.#groups.get(affinity) ?? [])];
  }

  add(key: string, session: UpstreamSession): UpstreamSession {
    const affinity = session.owner?.affinity;
    this.#byKey.set(key, session);
    this.#keys.set(session, key);
    if (affinity !== undefined)
      this.#groups.set(affinity, (this.#groups.get(affinity) ?? new Set()).add(session));
    return session;
  }

  delete(session: UpstreamSession): void {
    this.#byKey.delete(this.#keys.get(session) ?? "");
    this.#keys.delete(session);
    const affinity = session.owner?.affinity ?? "";
    const group = this.#groups.get(affinity);
    if (group?.delete(session) && group.size === 0) this.#groups.delete(affinity);
  }

  /** Gives the owner the session that its caller left last, if there is one. */
  takeOver(owner: Owner): UpstreamSession | undefined {
    const left = this.under(owner.affinity).filter((each) => this.#isLeft(each.owner!) && !each.isWorking);
    const [latest] = left.sort((a, b) => b.neededAt - a.neededAt);
    if (!latest) return undefined;
    this.delete(latest);
    latest.transferTo(owner);
    return this.add(owner.key, latest);
  }

  /** If its host session has left, whichever would have taken the process over is the one to be told. */
  noteEviction(owner: Owner): void {
    this.#evicted ??= new LRUCache({ maxSize: MAX_EVICTIONS, sizeCalculation: () => 1 });
    this.#evicted.set(this.#isLeft(owner) ? `left ${owner.affinity}` : owner.key, true);
  }

  /** The first tool result after an eviction tells the model that the server's state is gone. */
  withEvictionNote({ owner, server }: UpstreamSession, outcome: Outcome): Outcome {
    if (!this.#evicted?.size || !owner || outcome.kind !== "complete") return outcome;
    const content = outcome.result.get("content");
    if (!content?.isArray) return outcome;
    const isOwed =
      this.#evicted.delete(owner.key) || (!!owner.session && this.#evicted.delete(`left ${owner.affinity}`));
    if (!isOwed) return outcome;
    const text = `Note: the "${server}" server was restarted before this call, to make room for other users. Whatever it kept in memory, such as an open page, is gone.`;
    return complete(
      outcome.result.with({ content: Json.array([...content.items(), Json.of({ type: "text", text })]) }),
    );
  }

  #isLeft({ session }: Owner): boolean {
    return session !== undefined && !this.isHostSessionOpen(session);
  }
}
