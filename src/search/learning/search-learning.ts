import { hash, randomUUID } from "node:crypto";
import type { RequestContext, Target } from "../../protocol/call.js";
import { recipientIdOf } from "../../protocol/caller.js";
import type { Log } from "../../telemetry/log.js";
import { within, type Clock } from "../../util/clock.js";
import type { Query } from "../query.js";
import type { Hit, WordUse } from "../ranking.js";
import { pairKey, toolKey } from "./learned-words.js";
import { RecentSearches } from "./recent-searches.js";
import { StoredWords, type StoredWordsOptions } from "./stored-words.js";

export const SYNC_MS = 30_000;
/** How long a view's first searches wait for the store. */
const FIRST_LOAD_MS = 1000;
/** The most that MCP advises for a tool's name. It bounds the size of a pair. */
const MAX_NAME_LENGTH = 128;

export interface SearchLearningOptions extends StoredWordsOptions {
  readonly clock: Clock;
  readonly log: Log;
}

interface LearningView {
  readonly stored: StoredWords;
  readonly loaded: Promise<void>;
}

/** Counts the words of a search towards the tool that the caller then ran. It is only for hosts of views that learn. */
export class SearchLearning {
  readonly #views = new Map<string, LearningView>();
  readonly #recent: RecentSearches;
  #syncing: Promise<void> = Promise.resolve();
  #isSyncDue = false;

  constructor(private readonly options: SearchLearningOptions) {
    this.#recent = new RecentSearches(options.bus, options.sealer, options.clock);
  }

  /** What counts for this host's caller, by stem. */
  async usesFor(host: RequestContext): Promise<(term: string) => WordUse[]> {
    const { stored, loaded } = this.#viewOf(host);
    await loaded;
    const caller = digestOf(host);
    return (term) => stored.words.usesOf(term, caller);
  }

  searched(host: RequestContext, { terms }: Query, hits: readonly Hit[]): void {
    this.#recent.add(host.caller.id, {
      id: randomUUID(),
      source: sourceOf(host),
      terms: terms.filter(({ isWord }) => isWord).map(({ term }) => term),
      found: hits.map(({ server, entry: { name } }) =>
        toolKey({ server, name: name.slice(0, MAX_NAME_LENGTH) }),
      ),
    });
    // Other replicas may have learned something.
    this.#syncSoon();
  }

  ran(host: RequestContext, target: Target): void {
    const tool = toolKey(target);
    const searches = this.#recent.take(host.caller.id, sourceOf(host), tool);
    if (searches.length === 0 || target.name.length > MAX_NAME_LENGTH) return;
    const terms = new Set(searches.flatMap((search) => search.terms));
    this.#viewOf(host).stored.add(
      digestOf(host),
      Array.from(terms, (term) => pairKey(term, tool)),
    );
    this.#syncSoon();
  }

  /** Brings the store and this replica up to date with each other. What cannot be written is tried again later. */
  sync(): Promise<void> {
    return (this.#syncing = this.#syncing.then(async () => {
      for (const [view, { stored }] of this.#views) {
        await stored.sync().catch((error: unknown) => {
          this.options.log.warn("could not save or read what search has learned", { view, error });
        });
        if (!stored.isSaved) this.#syncSoon();
      }
    }));
  }

  #syncSoon(): void {
    if (this.#isSyncDue) return;
    this.#isSyncDue = true;
    this.options.clock.after(SYNC_MS, () => {
      this.#isSyncDue = false;
      void this.sync();
    });
  }

  #viewOf({ view }: RequestContext): LearningView {
    let found = this.#views.get(view!);
    if (!found) {
      // The sync starts after this turn, and so sees the view.
      const loaded = within(this.options.clock, FIRST_LOAD_MS, this.sync());
      this.#views.set(view!, (found = { stored: new StoredWords(view!, this.options), loaded }));
    }
    return found;
  }
}

/** A personal key has its owner's id, so more keys give no more votes. */
function digestOf({ caller }: RequestContext): string {
  return hash("sha256", caller.id, "base64url");
}

function sourceOf({ caller, view, session }: RequestContext): string {
  return `${view} ${recipientIdOf(caller)} ${session ?? ""}`;
}
