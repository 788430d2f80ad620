/** How soon after a fetch an announcement may have been caused by it. */
const CAUSED_WITHIN_MS = 500;
/** Fetches in a row that found no change and drew an announcement, after which announcements are checked first. */
const MAX_REPEATS = 3;

/** `check` means: look for a change first, and tell hosts only if there is one. */
export type Reaction = "announce" | "check" | "ignore";

/**
 * Some servers announce a change whenever they are listed. With a host that lists at each announcement,
 * that would go on for ever.
 */
export class ChangeLoopDetector {
  #fetching = 0;
  #fetchedAt = -Infinity;
  #repeats = 0;
  #lastWasUnchanged = false;
  #lastWasCheck = false;
  #requests = 1;
  #announcedSinceFetch = 0;
  /** Checks in a row that found no change. */
  #fruitlessChecks = 0;

  fetchStarted(isCheck: boolean): void {
    this.#fetching++;
    this.#lastWasCheck = isCheck;
    this.#announcedSinceFetch = 0;
  }

  fetchEnded(now: number, unchanged: boolean, requests: number): void {
    this.#fetching--;
    this.#fetchedAt = now;
    this.#lastWasUnchanged = unchanged;
    this.#requests = requests;
    this.#fruitlessChecks = this.#lastWasCheck && unchanged ? this.#fruitlessChecks + 1 : 0;
  }

  announced(now: number): Reaction {
    const mayBeCausedByFetch = this.#fetching > 0 || now - this.#fetchedAt < CAUSED_WITHIN_MS;
    if (!mayBeCausedByFetch || !this.#lastWasUnchanged) this.#repeats = 0;
    else if (this.#announcedSinceFetch === 0) this.#repeats++;
    this.#announcedSinceFetch++;
    if (this.#repeats < MAX_REPEATS) return "announce";
    // Lists that are announced together set each other off, and would check each other for ever.
    if (this.#fruitlessChecks >= MAX_REPEATS) return "ignore";
    return this.#lastWasCheck && this.#announcedSinceFetch <= this.#requests ? "ignore" : "check";
  }
}
