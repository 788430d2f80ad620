const MIB = 1024 * 1024;

export const SCRIPT_LIMITS = {
  codeChars: 100_000,
  cpuMs: 5000,
  /** With the waits for its calls. Many hosts give up on a call after a minute, and would miss the report. */
  totalMs: 50_000,
  memoryBytes: 64 * MIB,
  calls: 500,
  callsAtOnce: 8,
  /** Of what it returns, and of one call's arguments. */
  valueChars: MIB,
  allArgumentsChars: 16 * MIB,
  resultBytes: 8 * MIB,
  logChars: 10_000,
  running: 8,
  runningPerCaller: 2,
  waitingPerCaller: 8,
  waitMs: 10_000,
} as const;
