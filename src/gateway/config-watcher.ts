import { statSync } from "node:fs";
import type { Clock, Timer } from "../util/clock.js";

const POLL_MS = 250;

function statesOf(files: readonly string[]): string[] {
  return files.map((file) => {
    try {
      const { ino, size, mtimeMs, ctimeMs } = statSync(file);
      return [ino, size, mtimeMs, ctimeMs].join();
    } catch {
      return "absent";
    }
  });
}

/**
 * Says when the config, or a file that it reads, has changed and then stood still. It looks rather than
 * listens, since file events miss a swapped symlink, an editor's rename and most network mounts.
 */
export class ConfigWatcher {
  #files: readonly string[] = [];
  #loaded: readonly string[] = [];
  #seen: readonly string[] = [];
  #timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {
    this.#timer = clock.after(POLL_MS, () => this.#poll());
  }

  /** Call just before loading, so that a change during the load is not missed. */
  watch(files: readonly string[]): void {
    this.#files = files;
    this.#loaded = this.#seen = statesOf(files);
  }

  /** After a load that found other files. A change to a known one during that load still counts. */
  rewatch(files: readonly string[]): void {
    const loaded = new Map(this.#files.map((file, index) => [file, this.#loaded[index]!]));
    this.watch(files);
    this.#loaded = files.map((file, index) => loaded.get(file) ?? this.#seen[index]!);
  }

  close(): void {
    this.#timer.cancel();
  }

  #poll(): void {
    const [before, now] = [this.#seen, statesOf(this.#files)];
    this.#seen = now;
    this.#timer = this.clock.after(POLL_MS, () => this.#poll());
    // Each file is judged alone, so that one that never stands still holds up no other.
    if (now.some((state, index) => state !== this.#loaded[index] && state === before[index])) this.changed();
  }
}
