// A preload. On SIGUSR2 it prints the longest event-loop delay since the last time, after a full
// garbage collection if node has --expose-gc.
import { monitorEventLoopDelay } from "node:perf_hooks";

const delays = monitorEventLoopDelay({ resolution: 5 });
delays.enable();

process.on("SIGUSR2", (): void => {
  const longestMs = delays.max / 1e6;
  globalThis.gc?.();
  delays.reset();
  process.stderr.write(`longest stall: ${longestMs}\n`);
});
