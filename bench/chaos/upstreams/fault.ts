import { existsSync, readFileSync } from "node:fs";

const POLL_MS = 20;

export const FAULTS = ["kill", "hang", "flood"] as const;

/** What every process of one upstream does until a time. It is a file, so it reaches the gateway's children too. */
export interface Fault {
  readonly kind: (typeof FAULTS)[number];
  readonly until: number;
}

export function freeze(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

export function obeyFaults(file: string, flood: () => void): void {
  setInterval(() => {
    if (!existsSync(file)) return;
    const { kind, until }: Fault = JSON.parse(readFileSync(file, "utf8"));
    const leftMs = until - Date.now();
    if (leftMs <= 0) return;
    if (kind === "kill") process.kill(process.pid, "SIGKILL");
    else if (kind === "hang") freeze(leftMs);
    else flood();
  }, POLL_MS).unref();
}
