/** Absent in the benchmark and in the chaos, limits and conformance runs, which close what they start themselves. */
export const vitest = process.env.VITEST ? await import("vitest") : undefined;
