import type { Options } from "../kit/command.js";
import { onStage } from "../kit/stage.js";
import { within } from "../kit/wait.js";
import type { Limit } from "./limit.js";
import type { Cost } from "./meter.js";
import { Trial } from "./trial.js";

const MEMORY_MIB = 256;
const TIME_LIMIT_MS = 300_000;
/** A limit is also tried at this fraction, and may cost this much more than in proportion. */
const FRACTION = 4;
const SLACK = 2;
/** Costs below these are noise. */
const FLOOR = { cpuMs: 250, addedMiB: 24 };

export interface LimitOptions extends Options {
  /** The longest time limit to wait out, in seconds. */
  readonly wait: number;
}

export interface Verdict {
  /** Absent if the row was left out. */
  readonly size?: number;
  readonly seconds?: number;
  readonly cost?: Cost | undefined;
  readonly breach?: string | undefined;
}

export async function judge(limit: Limit, options: LimitOptions): Promise<Verdict> {
  const size = sizeOf(limit, options);
  if (size === undefined) return {};
  const verdict = await attempt(limit, size, options);
  const part = Math.floor(size / FRACTION);
  if (verdict.breach || !options.timing || limit.isWait || part < (limit.least ?? Infinity)) return verdict;
  const small = await attempt(limit, part, options);
  return { ...verdict, breach: small.breach ?? outgrowth(small.cost!, verdict.cost!) };
}

function sizeOf(
  { stated, least, most = Infinity, isWait }: Limit,
  { scale, wait }: LimitOptions,
): number | undefined {
  const longest = isWait ? wait * 1000 * scale : Infinity;
  if (least === undefined) return stated <= longest ? stated : undefined;
  return Math.floor(Math.max(least, Math.min(stated * Math.min(scale, 1), most, longest)));
}

function attempt(limit: Limit, size: number, options: LimitOptions): Promise<Verdict> {
  const { name, stated, isWait, memoryMiB = MEMORY_MIB } = limit;
  return onStage(options, async (stage) => {
    const trial = new Trial(
      stage,
      memoryMiB,
      size === stated && !limit.hasNoDefault ? undefined : [name, size],
    );
    const startedAt = performance.now();
    const run = async (): Promise<undefined> => {
      await limit.run(trial, size);
      if (trial.gateway) await trial.servesOthers();
    };
    const problem = await within(
      TIME_LIMIT_MS * Math.max(0.2, options.scale) + (isWait ? 3 * size : 0),
      run(),
    ).catch((error: Error) => error);
    const seconds = (performance.now() - startedAt) / 1000;
    const cost = trial.close();
    const breach = cost && cost.peakMiB > memoryMiB ? `it took over ${memoryMiB} MiB` : problem?.message;
    if (breach) console.error(`At ${size}: ${breach}\n${stage.output}`);
    return { size, seconds, cost, breach };
  });
}

function outgrowth(small: Cost, large: Cost): string | undefined {
  for (const key of ["cpuMs", "addedMiB"] as const) {
    if (large[key] > FRACTION * SLACK * Math.max(small[key], FLOOR[key]))
      return `${FRACTION} times the job took ${key} from ${Math.round(small[key])} to ${Math.round(large[key])}`;
  }
  return undefined;
}
