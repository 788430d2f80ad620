import { quantile } from "../test/kit/quantile.js";

export interface Figures {
  readonly cpuMicrosecondsPerRequest: number;
  readonly requestsPerSecond: number;
  readonly p99Ms: number;
  /** The share of its core that the server used. Well under 1, something else limited the throughput. */
  readonly busy: number;
}

export function figuresOf(
  latenciesMs: readonly number[],
  cpuMicroseconds: number,
  elapsedMs: number,
): Figures {
  return {
    cpuMicrosecondsPerRequest: cpuMicroseconds / latenciesMs.length,
    requestsPerSecond: (latenciesMs.length / elapsedMs) * 1000,
    p99Ms: quantile(latenciesMs, 0.99),
    busy: cpuMicroseconds / 1000 / elapsedMs,
  };
}

export function medians(rounds: readonly Figures[]): Figures {
  const of = (key: keyof Figures): number => median(rounds.map((round) => round[key]));
  return {
    cpuMicrosecondsPerRequest: of("cpuMicrosecondsPerRequest"),
    requestsPerSecond: of("requestsPerSecond"),
    p99Ms: of("p99Ms"),
    busy: of("busy"),
  };
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}
