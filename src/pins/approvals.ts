import { within, type Clock, type Timer } from "../util/clock.js";
import { Backoff } from "../resilience/backoff.js";
import type { Log } from "../telemetry/log.js";
import type { DefinitionStore } from "./definition-store.js";

/** How long a list waits for the store. After that it goes without the tools, and they are announced later. */
const LOAD_TIMEOUT_MS = 2000;

/** What this process knows to be approved on one server. Whatever it does not know of is withheld. */
export class Approvals {
  #known = new Set<string>();
  readonly #backoff = new Backoff();
  #loading: Promise<unknown> | undefined;
  #retry: Timer | undefined;
  #isClosed = false;
  #revision = 0;
  /** Counts reads, so that one which was overtaken does not bring a withdrawn approval back. */
  #lastBegun = 0;
  #lastApplied = 0;

  constructor(
    private readonly definitions: DefinitionStore,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly announce: () => void,
  ) {}

  /** Goes up whenever they change. */
  get revision(): number {
    return this.#revision;
  }

  has(tool: string, digest: string): boolean {
    return this.#known.has(digest + tool);
  }

  /** Settles when they have first been read, or could not be. */
  ready(): Promise<unknown> {
    return (this.#loading ??= within(this.clock, LOAD_TIMEOUT_MS, this.#load()));
  }

  /** Reads them again, if they have ever been needed. */
  async refresh(): Promise<void> {
    if (this.#loading) await this.#load();
  }

  close(): void {
    this.#isClosed = true;
    this.#retry?.cancel();
  }

  async #load(): Promise<void> {
    const turn = ++this.#lastBegun;
    const found = new Set<string>();
    try {
      await this.definitions.read((page) => {
        for (const [tool, digest] of page.approvals()) found.add(digest + tool);
      });
      this.#backoff.reset();
    } catch (error) {
      return this.#tryLater(error);
    }
    if (turn < this.#lastApplied) return;
    this.#lastApplied = turn;
    if (found.size === this.#known.size && [...found].every((each) => this.#known.has(each))) return;
    this.#known = found;
    this.#revision++;
    this.announce();
  }

  #tryLater(error: unknown): void {
    if (this.#retry || this.#isClosed) return;
    this.log.warn("approvals cannot be read, so tools not known to be approved are withheld", { error });
    this.#retry = this.clock.after(this.#backoff.next(), () => {
      this.#retry = undefined;
      void this.#load();
    });
  }
}
