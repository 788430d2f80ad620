import { statSync } from "node:fs";
import type { Clock, Timer } from "../util/clock.js";

const POLL_MS = 250;

function stateOf(files: readonly string[]): string {
  const states = files.map((file) => {
    try {
      const { ino, size, mtimeMs, ctimeMs } = statSync(file);
      return [ino, size, mtimeMs, ctimeMs];
    } catch {
      return "absent";
    }
  });
  return JSON.stringify(states);
}

/**
 * Says when the config, or a file that it reads, has changed and then stood still. It looks rather than
 * listens, since file events miss a swapped symlink, an editor's rename and most network mounts.
 */
export class ConfigWatcher {
  #files: readonly string[] = [];
  #loaded = "";
  #seen = "";
  #timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {
    this.#timer = clock.after(POLL_MS, () => this.#poll());
  }

  /** Call just before loading, so that a change during the load is not missed, and again if the files differ. */
  watch(files: readonly string[]): void {
    this.#files = files;
    this.#loaded = this.#seen = stateOf(files);
  }

  close(): void {
    this.#timer.cancel();
  }

  #poll(): void {
    const [before, now] = [this.#seen, stateOf(this.#files)];
    this.#seen = now;
    this.#timer = this.clock.after(POLL_MS, () => this.#poll());
    if (now !== this.#loaded && now === before) this.changed();
  }
}
