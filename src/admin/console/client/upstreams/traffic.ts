import type { TrafficSample } from "../../../api/contract.js";

export function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

/** Several samples as one. Percentiles do not add up, so it has none. */
export function combined(samples: readonly TrafficSample[]): TrafficSample {
  const calls = sum(samples, (each) => each.calls);
  const failures = sum(samples, (each) => each.failures);
  if (calls === 0) return { calls, failures };
  return { calls, failures, meanMs: sum(samples, (each) => (each.meanMs ?? 0) * each.calls) / calls };
}

/** The series of several servers as one. They all end at the same moment. */
export function overall(series: readonly (readonly TrafficSample[])[]): TrafficSample[] {
  const length = Math.max(0, ...series.map((each) => each.length));
  return Array.from({ length }, (_, index) =>
    combined(series.flatMap((each) => each.at(index - length) ?? [])),
  );
}
