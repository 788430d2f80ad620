import type { Trial } from "./trial.js";

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** A stated limit, and how to try it. */
export interface Limit {
  /** A setting's path in the config, or a few words for a fixed bound. */
  readonly name: string;
  /** Tells apart the rows of one limit. */
  readonly variant?: string;
  /** The default or the fixed value, as the docs give it. */
  readonly stated: number;
  /** Set if the setting has no default, so that `stated` is only the size to try. */
  readonly hasNoDefault?: boolean;
  /** The smallest setting at which the row proves anything. A fixed bound has none, and is never scaled. */
  readonly least?: number;
  /** The largest setting that this machine can hold. */
  readonly most?: number;
  /** Set if the limit is a time, which the row spends waiting. */
  readonly isWait?: boolean;
  /** The cap on the gateway's resident memory. Its heap may take half. */
  readonly memoryMiB?: number;
  /** Throws unless `size` works and more is refused. */
  run(trial: Trial, size: number): Promise<void>;
}

export function titleOf({ name, variant }: Limit): string {
  return variant ? `${name}, ${variant}` : name;
}

/** One row for each variant. */
export function each<T extends string>(variants: readonly T[], define: (variant: T) => Limit): Limit[] {
  return variants.map((variant) => {
    const limit = define(variant);
    return { variant, ...limit };
  });
}
