import { spawn, type ChildProcess } from "node:child_process";
import { randomInt } from "node:crypto";
import type { Socket } from "node:net";
import { builtFile } from "../util/package.js";
import { killTagged } from "./tagged.cjs";

const TAGS_PER_GATEWAY = 2 ** 24;
const SCRIPT = builtFile("sandbox/tagged.cjs");

/** Kills what confined processes leave running: when one of them ends, and when the gateway does. */
export class Reaper {
  readonly #firstTag = randomInt(1, 2 ** 28) * TAGS_PER_GATEWAY;
  #issued = 0;
  #watchdog: ChildProcess | undefined;
  /** The tags for the next search of /proc. Those that end together share one. */
  #waiting: Set<number> | undefined;
  #searching: Promise<void> = Promise.resolve();

  /** `links` is a folder to remove if the gateway dies. */
  constructor(private readonly links: string) {}

  newTag(): number {
    this.#watchdog ??= this.#startWatchdog();
    return this.#firstTag + (this.#issued++ % TAGS_PER_GATEWAY);
  }

  kill(tag: number): Promise<void> {
    if (!this.#waiting) {
      const tags = (this.#waiting = new Set());
      this.#searching = this.#searching.then(() => {
        this.#waiting = undefined;
        // Without a descriptor to search with, they are left to the watchdog.
        return killTagged((each) => tags.has(each)).catch(() => {});
      });
    }
    this.#waiting.add(tag);
    return this.#searching;
  }

  /** For when every process has been ended. */
  close(): void {
    this.#watchdog?.kill("SIGKILL");
  }

  /** One small shell waits for the gateway's end of a pipe to close, which even SIGKILL brings about. */
  #startWatchdog(): ChildProcess {
    const [first, last] = [this.#firstTag, this.#firstTag + TAGS_PER_GATEWAY - 1];
    const wait = `trap "" HUP INT TERM; read -r _; exec "$0" "$1"`;
    const watchdog = spawn("/bin/sh", ["-c", wait, process.execPath, SCRIPT], {
      cwd: "/",
      env: { FIRST_TAG: `${first}`, LAST_TAG: `${last}`, LINKS: this.links },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    const forget = (): void => void (this.#watchdog = undefined);
    watchdog.on("error", forget).on("exit", forget).unref();
    (watchdog.stdin as Socket | undefined)?.unref();
    return watchdog;
  }
}
