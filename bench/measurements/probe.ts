import type { Child } from "../../test/kit/child.js";

export const PROBE_FLAGS = ["--import", new URL("probe-preload.js", import.meta.url).href];

/** The longest stall in ms since the last probe of a server that has `PROBE_FLAGS`. It reads up to 5 ms high. */
export async function probe(server: Child): Promise<number> {
  const line = server.says("longest stall: ");
  server.signal("SIGUSR2");
  return Number((await line).split(": ").at(-1));
}
