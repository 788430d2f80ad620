export const EXIT_UNREACHABLE = 4;
export const EXIT_REFUSED = 5;

/** The gateway was not reached, or would not have this caller or its config. */
export class RemoteError extends Error {
  constructor(
    readonly exitCode: number,
    problem: string,
    fix?: string,
  ) {
    super(fix === undefined ? problem : `${problem}\n  fix: ${fix}`);
  }
}
