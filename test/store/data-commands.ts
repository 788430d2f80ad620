import { execFile } from "node:child_process";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openStore } from "../../src/store/open.js";
import { systemClock } from "../../src/util/clock.js";
import { CLI } from "../kit/paths.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";

export const [OLD, NEW] = ["the old secret, which leaked", "the new secret, which has not"];
export const STORE_KINDS = ["embedded", "redis"];

/** Runs the built command on the config in a folder. */
export function command(folder: string, ...args: string[]): Promise<{ code: unknown; said: string }> {
  return new Promise((resolve) =>
    execFile(process.execPath, [CLI, ...args], { cwd: folder }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, said: stdout + stderr }),
    ),
  );
}

export async function urlOf(kind: string): Promise<string | undefined> {
  if (kind === "embedded") return undefined;
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  return redis.url;
}

export function storageIn(folder: string, url?: string) {
  return { dataDir: join(folder, "data"), url, clock: systemClock, log: recordingLog() };
}

export async function storeIn(folder: string, url?: string) {
  const store = await openStore(storageIn(folder, url));
  onTestFinished(() => store.close());
  return store;
}
