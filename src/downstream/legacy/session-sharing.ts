import { LRUCache } from "lru-cache";
import type { Json } from "../../json/json.js";
import { readMessage } from "../../protocol/jsonrpc.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import type { Bus } from "../../store/bus.js";
import { StoreUnavailable } from "../../store/store.js";
import type { SessionChange, SessionRecord, SessionRecords } from "./session-records.js";
import type { SessionSync, SessionMessage, Session } from "./session.js";

const TOPIC = "session";
const MAX_TOMBSTONES = 100_000;

export interface LiveSessions {
  /** Waits for one that is being rebuilt. */
  withId(id: string): Promise<Session | undefined>;
  drop(session: Session): void;
}

/** Keeps each session the same on every replica, whichever one a request reaches. */
export class SessionSharing implements SessionSync {
  /** So that a session stays ended here while the store is unavailable. Its caller's id, until the store has it too. */
  readonly #ended = new LRUCache<string, string | true>({
    maxSize: MAX_TOMBSTONES,
    sizeCalculation: () => 1,
  });

  constructor(
    private readonly records: SessionRecords,
    private readonly bus: Bus,
    private readonly live: LiveSessions,
  ) {
    bus.on(TOPIC, (body) => this.#receive(body));
  }

  /** `undefined` if the store cannot say. Calls need none of it, so the session goes on without. */
  async read(id: string): Promise<SessionRecord | undefined> {
    if (this.#ended.has(id)) return { ended: true };
    return this.records.read(id).catch(() => undefined);
  }

  async share(session: string, callerId: string, change: SessionChange): Promise<Failure | undefined> {
    if ("ended" in change) this.#ended.set(session, callerId);
    try {
      await this.records.write(session, callerId, change);
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      // On one node the change is in force all the same, and is only not kept.
      return this.bus.hasOthers
        ? failure("store_unavailable", "The gateway's store is unavailable")
        : undefined;
    }
    if ("ended" in change) this.#ended.set(session, true);
    await this.bus.inform(TOPIC, { session, change });
    return undefined;
  }

  /** Shares the endings that an outage kept from the store. */
  async catchUp(): Promise<void> {
    for (const [session, callerId] of Array.from(this.#ended.entries())) {
      if (callerId !== true) await this.share(session, callerId, { ended: true });
    }
  }

  tell(session: string, message: SessionMessage): void {
    this.bus.broadcast(TOPIC, { session, ...message });
  }

  async #receive(body: Json): Promise<void> {
    const id = body.get("session")!.string!;
    const change = body.get("change")?.decode() as SessionChange | undefined;
    if (change && "ended" in change) this.#ended.set(id, true);
    const session = await this.live.withId(id);
    if (!session) return;
    if (change) return "ended" in change ? this.live.drop(session) : session.apply(change);
    if (body.get("hasStream")) session.endStreams();
    session.requests.cancel(body.get("cancel"));
    const answer = body.get("answer");
    const response = answer && readMessage(answer);
    if (response?.kind === "response") session.questions.answered(id, response);
  }
}
