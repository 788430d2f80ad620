import { execFile, type ChildProcess } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import type { Launch } from "../../../sandbox/plan.js";
import { USES_PROCESS_GROUPS, type Sandbox, type StartOptions } from "../../../sandbox/sandbox.js";

// These wait for the operating system, so they are real time whatever the gateway's clock says.
const EXIT_GRACE_MS = 1000;
const TERM_GRACE_MS = 2000;
const POLL_MS = 20;

/** Ends a child and all that it started: first by closing its input, then by SIGTERM, then by SIGKILL. */
async function endProcessTree(child: ChildProcess): Promise<void> {
  const { pid } = child;
  if (pid === undefined) return;
  const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
  child.stdin?.end();
  await waitUntil(hasExited, EXIT_GRACE_MS);
  if (!USES_PROCESS_GROUPS) {
    if (!hasExited()) await new Promise((done) => execFile("taskkill", ["/pid", `${pid}`, "/t", "/f"], done));
    return;
  }
  if (!signalGroup(pid, "SIGTERM")) return;
  if (!(await waitUntil(() => !signalGroup(pid, 0), TERM_GRACE_MS))) signalGroup(pid, "SIGKILL");
  await waitUntil(hasExited, TERM_GRACE_MS);
}

/** Says whether the group still has a member. */
function signalGroup(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(USES_PROCESS_GROUPS ? -pid : pid, signal);
  } catch {
    return false;
  }
}

async function waitUntil(condition: () => boolean, limitMs: number): Promise<boolean> {
  for (let waited = 0; waited < limitMs && !condition(); waited += POLL_MS) await delay(POLL_MS);
  return condition();
}

/** The children that are running, so that none outlives the gateway. */
export class Processes {
  /** Each with its ending, once that has begun. */
  readonly #running = new Map<ChildProcess, Promise<void> | undefined>();

  constructor(readonly sandbox: Sandbox) {}

  start(launch: Launch, options: StartOptions): ChildProcess {
    const child = this.sandbox.start(launch, options);
    this.#running.set(child, undefined);
    return child;
  }

  end(child: ChildProcess): Promise<void> {
    if (!this.#running.has(child)) return Promise.resolve();
    const ending =
      this.#running.get(child) ??
      endProcessTree(child)
        .then(() => this.sandbox.release(child))
        .finally(() => this.#running.delete(child));
    this.#running.set(child, ending);
    return ending;
  }

  async endAll(): Promise<void> {
    await Promise.all([...this.#running.keys()].map((child) => this.end(child)));
    this.sandbox.close();
  }

  /** For when there is no time to be gentle. */
  killAll(): void {
    for (const { pid } of this.#running.keys()) if (pid !== undefined) signalGroup(pid, "SIGKILL");
  }
}
