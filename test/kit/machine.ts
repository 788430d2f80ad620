import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";

export interface Cores {
  readonly server: string;
  /** For the hosts and the upstreams. */
  readonly load: string;
}

/** Moves this process to the first core that it may use, and leaves the last for the server. */
export function claimCores(): Cores {
  const status = readFileSync("/proc/self/status", "utf8");
  const allowed = /^Cpus_allowed_list:(.*)$/m.exec(status)?.[1]?.match(/\d+/g) ?? [];
  const [load, server] = [allowed[0], allowed.at(-1)];
  if (!load || !server || load === server) throw new Error("the benchmark needs two cores");
  execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", load, String(process.pid)]);
  return { server, load };
}

/** CPU time of a process's threads, without its children. `stat` counts in 10 ms, too coarse for a short round. */
export function cpuMicroseconds(pid: number): number {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8")),
  );
  return nanoseconds.reduce((sum, each) => sum + each, 0) / 1000;
}

/** `VmHWM` is the most that it has ever been. */
export function residentBytes(pid: number, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(status)?.[1]) * 1024;
}

/** How many files and sockets a Node process may hold here. */
export function descriptorLimit(): number {
  return Number(/^Max open files\s*(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1] ?? Infinity);
}

export function describeMachine(node: string): string {
  const version = execFileSync(node, ["--version"], { encoding: "utf8" }).trim();
  return `Node ${version} on ${cpus()[0]?.model}`;
}
