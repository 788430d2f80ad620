import { getHeapStatistics, setFlagsFromString } from "node:v8";

/** How far the heap, with the buffers it holds, may grow before a full collection. */
const HEADROOM_BYTES = 128 * 1024 * 1024;
const LEAST_GROWTH_PERCENT = 50;
const START_UP_MS = 1000;
const REVIEW_MS = 2000;

/** Sets V8 up for a process that keeps little and passes on a great deal. */
export function tuneEngine(): void {
  // Lists are kept and calls are not, but one code builds both. Having seen lists at start-up, V8 would put
  // every call's objects straight into the old generation, which makes a call cost 40% more.
  setFlagsFromString("--no-allocation-site-pretenuring");

  // Most of what start-up makes is kept, which would grow the young generation to 32 MB for no gain.
  setFlagsFromString("--semi-space-growth-factor=1");
  setTimeout(() => setFlagsFromString("--semi-space-growth-factor=2"), START_UP_MS).unref();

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
