import type { Launch } from "../../../sandbox/plan.js";
import { playwrightSetting, playwrightVariable } from "../../known-servers.js";

const PROFILE = "--user-data-dir";

/**
 * Only one browser can use a Playwright profile at a time. A caller's first process has theirs, and any that
 * runs beside it gets an empty one in memory.
 */
export class BrowserProfiles {
  /** The callers whose profile a process has. */
  readonly #inUse = new Set<string>();

  /** What to start, and what to call when that process has ended. */
  take(launch: Launch, callerId: string): { launch: Launch; release?: () => void } {
    // A config file may name a profile, and Playwright refuses to be given both.
    if (playwrightSetting(launch, "config") !== undefined) return { launch };
    if (!this.#inUse.has(callerId)) {
      this.#inUse.add(callerId);
      return { launch, release: () => void this.#inUse.delete(callerId) };
    }
    const args = launch.args.filter(
      (arg, at) => arg.split("=")[0] !== PROFILE && launch.args[at - 1] !== PROFILE,
    );
    const { [playwrightVariable("user-data-dir")]: _, ...env } = launch.env;
    return { launch: { ...launch, args, env: { ...env, [playwrightVariable("isolated")]: "true" } } };
  }
}
