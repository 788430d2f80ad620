import { join } from "node:path";

/** Vitest runs the kit from its source, and the other commands from a copy compiled into `build`. */
export const ROOT = join(import.meta.dirname, import.meta.filename.endsWith(".ts") ? "../.." : "../../..");
export const DIST = join(ROOT, "dist");

export function cliIn(dist: string): string {
  return join(dist, "cli/main.js");
}

export const CLI = cliIn(DIST);
