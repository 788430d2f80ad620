import { readdir, readFile } from "node:fs/promises";
import { totalmem } from "node:os";

/** The rest is left for what is not counted: files that processes share, and growth between two measurements. */
const USABLE_SHARE = 0.8;

/** The bytes that each of these processes takes with its descendants. One that cannot be measured is left out. */
export type MeasureProcesses = (pids: readonly number[]) => Promise<ReadonlyMap<number, number>>;

/** What child processes may take: most of the memory of the gateway's cgroup or machine, less its own. */
export function memoryForProcesses(): number {
  const allowed = Math.min(process.constrainedMemory() || Infinity, totalmem());
  return Math.max(0, allowed * USABLE_SHARE - process.memoryUsage.rss());
}

/** Only Linux says. Pages of files are not counted, since every process of a server shares them. */
export const measureProcesses: MeasureProcesses = async (pids) => {
  const own = new Map<number, number>();
  const children = new Map<number, number[]>();
  const names = process.platform === "linux" ? await readdir("/proc").catch(() => []) : [];
  // One at a time, so that the threads which also look up names and write files are not all taken.
  for (const pid of names.map(Number).filter(Number.isInteger)) {
    const status = await readFile(`/proc/${pid}/status`, "latin1").catch(() => "");
    const field = (name: string): number =>
      Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(status)?.[1] ?? 0);
    own.set(pid, 1024 * (field("RssAnon") + field("RssShmem") + field("VmSwap")));
    const parent = field("PPid");
    if (!children.has(parent)) children.set(parent, []);
    children.get(parent)!.push(pid);
  }
  const total = (pid: number): number =>
    (children.get(pid) ?? []).reduce((sum, child) => sum + total(child), own.get(pid) ?? 0);
  return new Map(pids.flatMap((pid) => (own.get(pid) ? [[pid, total(pid)] as const] : [])));
};
