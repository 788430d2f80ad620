const FIRST_MS = 250;
const LONGEST_MS = 15_000;
/** A connection that lasted this long was not failing. */
export const STEADY_MS = 10_000;

/** Delays that double up to a bound, each cut at random by up to half so that retries spread out. */
export class Backoff {
  #attempts = 0;

  next(): number {
    const full = Math.min(FIRST_MS * 2 ** this.#attempts++, LONGEST_MS);
    return Math.round(full * (1 - Math.random() / 2));
  }

  reset(): void {
    this.#attempts = 0;
  }
}
