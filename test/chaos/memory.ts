import { readdirSync, readFileSync } from "node:fs";

/** What a process and its descendants take. A page that several share counts once. */
export function memoryOf(pid: string): number {
  try {
    const own = Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] ?? 0);
    return childrenOf(pid).reduce((sum, child) => sum + memoryOf(child), own * 1024);
  } catch {
    // It has just exited.
    return 0;
  }
}

export function childrenOf(pid: string): string[] {
  return readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
}
