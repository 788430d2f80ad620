import { readFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { builtFile } from "../util/package.js";
import { SCRIPT_LIMITS as LIMITS } from "./limits.js";
import type { ScriptCall, FromThread, ScriptEnd, ToThread } from "./messages.js";

const CPU_CHECK_MS = 100;
/** A slow built-in never looks at the flag, so after this long its thread is ended. */
const STOP_GRACE_MS = 250;
const MS_PER_TICK = 10;

interface RunningScript {
  readonly onCall: (request: ScriptCall) => void;
  readonly resolve: (end: ScriptEnd) => void;
  stoppedFor?: string;
  grace?: NodeJS.Timeout;
}

/** The gateway's side of a thread that runs scripts. Its timers are real ones, as the CPU time that they watch is. */
export class ScriptThread {
  isAlive = true;
  readonly #stopFlag = new Int32Array(new SharedArrayBuffer(4));
  readonly #worker = new Worker(builtFile("scripts/worker.js"), {
    workerData: this.#stopFlag,
    env: {},
    execArgv: [],
    resourceLimits: { stackSizeMb: 16, maxOldGenerationSizeMb: 256 },
  });
  #statFile: string | undefined;
  #script: RunningScript | undefined;

  constructor() {
    this.#worker.on("message", (message: FromThread) => this.#receive(message));
    this.#worker.on("error", (error: Error) => this.close(`its thread failed (${error.message})`));
    this.#worker.unref();
  }

  run(code: string, onCall: RunningScript["onCall"]): Promise<ScriptEnd> {
    const before = this.#cpuMs();
    const watch = setInterval(() => {
      if (this.#cpuMs() - before > LIMITS.cpuMs)
        this.stop(`it used more than ${LIMITS.cpuMs / 1000} s of CPU`);
    }, CPU_CHECK_MS);
    Atomics.store(this.#stopFlag, 0, 0);
    this.post({ kind: "run", code });
    return new Promise<ScriptEnd>((resolve) => (this.#script = { onCall, resolve })).finally(() =>
      clearInterval(watch),
    );
  }

  post(message: ToThread): void {
    this.#worker.postMessage(message);
  }

  /** From now on no call of the script is passed on, and it ends with this error whatever it does. */
  stop(reason: string): void {
    const script = this.#script;
    if (!script || script.stoppedFor) return;
    script.stoppedFor = reason;
    script.grace = setTimeout(() => this.close(reason), STOP_GRACE_MS);
    Atomics.store(this.#stopFlag, 0, 1);
    this.post({ kind: "stop" });
  }

  close(reason = "the gateway is stopping"): void {
    this.isAlive = false;
    void this.#worker.terminate();
    this.#receive({ kind: "end", error: reason });
  }

  #receive(message: FromThread): void {
    const script = this.#script;
    if (message.kind === "ready") this.#statFile = message.statFile;
    else if (message.kind === "call") {
      if (!script?.stoppedFor) script?.onCall(message);
    } else if (script) {
      this.#script = undefined;
      clearTimeout(script.grace);
      script.resolve({ ...message, error: script.stoppedFor ?? message.error });
    }
  }

  /** Where the system does not count a thread's CPU time, the time that it was busy stands in. */
  #cpuMs(): number {
    if (process.platform !== "linux") return this.#worker.performance.eventLoopUtilization().active;
    try {
      const fields = readFileSync(this.#statFile!, "latin1").split(") ").at(-1)!.split(" ");
      return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
    } catch {
      // The thread has not started yet, or has just died.
      return 0;
    }
  }
}
