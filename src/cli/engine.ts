import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from "node:v8";

/** How far the heap, with the buffers it holds, may grow before a full collection. */
const HEADROOM_BYTES = 128 * 1024 * 1024;
const LEAST_GROWTH_PERCENT = 50;
const MAX_YOUNG_BYTES = 24 * 1024 * 1024;
const START_UP_MS = 1000;
const REVIEW_MS = 2000;

/** Sets V8 up for a process that keeps little and passes on a great deal. */
export function tuneEngine(): void {
  // Lists are kept and calls are not, but one code builds both. Having seen lists at start-up, V8 would put
  // every call's objects straight into the old generation, which makes a call cost 40% more.
  setFlagsFromString("--no-allocation-site-pretenuring");

  // Most of what start-up makes is kept, which would grow the young generation for no gain. Later it may grow
  // to 32 MB, as on Node 20. Node 24 would go on to 128 MB, and has no flag for that once it runs.
  let factor = 1;
  setFlagsFromString("--semi-space-growth-factor=1");
  const limitYoungGeneration = (): void => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")!;
    const wanted = young.space_size < MAX_YOUNG_BYTES ? 2 : 1;
    if (wanted !== factor) setFlagsFromString(`--semi-space-growth-factor=${(factor = wanted)}`);
  };
  setTimeout(
    () => new PerformanceObserver(limitYoungGeneration).observe({ type: "gc" }),
    START_UP_MS,
  ).unref();

  // V8 allows growth in proportion to the heap, and counts buffers against it. A small heap that relays
  // large results would be collected in full every few calls.
  let percent = 0;
  const review = (): void => {
    const wanted = (100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size;
    const rounded = LEAST_GROWTH_PERCENT * Math.max(1, Math.round(wanted / LEAST_GROWTH_PERCENT));
    if (rounded !== percent) setFlagsFromString(`--heap-growing-percent=${(percent = rounded)}`);
  };
  review();
  setInterval(review, REVIEW_MS).unref();
}
