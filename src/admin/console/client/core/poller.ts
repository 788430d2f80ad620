const INTERVAL_MS = 2000;

/** Runs a task over and over, one run at a time, while the page can be seen. */
export class Poller {
  #timer: number | undefined;
  #isRunning = false;
  #isWantedAgain = false;

  constructor(
    private readonly task: () => Promise<void>,
    private readonly intervalMs = INTERVAL_MS,
  ) {}

  now(): void {
    window.clearTimeout(this.#timer);
    if (document.hidden) return;
    this.#isWantedAgain = this.#isRunning;
    if (this.#isRunning) return;
    this.#isRunning = true;
    void this.task().finally(() => {
      this.#isRunning = false;
      this.#timer = window.setTimeout(() => this.now(), this.#isWantedAgain ? 0 : this.intervalMs);
    });
  }
}
