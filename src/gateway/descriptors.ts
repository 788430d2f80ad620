import { readFileSync } from "node:fs";

/** How many files and sockets this process may hold. Only Linux says so cheaply; elsewhere none is assumed. */
export function descriptorLimit(): number {
  try {
    return Number(
      /^Max open files\s*(\d+)/m.exec(readFileSync("/proc/self/limits", "utf8"))?.[1] ?? Infinity,
    );
  } catch {
    return Infinity;
  }
}
