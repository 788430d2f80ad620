import { type FileHandle, mkdir, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { DAY_MS } from "../util/clock.js";
import type { AuditConfig } from "./audit-config.js";

const FILE_NAME = /^audit-(\d{6,})\.jsonl$/;
export const NEWLINE = 0x0a;
const LINE_START = /^\{"time":"([^"]+)"/gm;
/** Enough for a line's time, and for a whole line. */
const [HEAD_BYTES, TAIL_BYTES] = [64, 512 * 1024];

/** Called before a file is deleted. */
export type BeforeRemoval = (file: number) => Promise<void> | undefined;

export const FOLDER_OPTIONS = { recursive: true, mode: 0o700 } as const;

function auditFile(dir: string, number: number): string {
  return join(dir, `audit-${String(number).padStart(6, "0")}.jsonl`);
}

/** The numbers of the trail's files, oldest first. */
export async function auditFileNumbers(dir: string): Promise<number[]> {
  const numbers = (await readdir(dir)).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => a - b);
}

/** `undefined` if a running gateway has rotated the file away. */
export async function withAuditFile<T>(
  dir: string,
  number: number,
  use: (file: FileHandle) => Promise<T>,
): Promise<T | undefined> {
  const file = await openIfKept(dir, number);
  return file && use(file).finally(() => file.close());
}

export function openIfKept(dir: string, number: number): Promise<FileHandle | undefined> {
  return open(auditFile(dir, number)).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
    return undefined;
  });
}

/**
 * Appends as many of the lines as fit the newest file, and gives the number of bytes that they took.
 * No file is ever renamed and each append is one write, so processes can share a folder without a lock.
 */
export async function appendLines(
  { dir, maxFileBytes, maxFiles = Infinity, maxDays }: AuditConfig,
  lines: Buffer,
  beforeRemoval: BeforeRemoval,
): Promise<number> {
  await mkdir(dir, FOLDER_OPTIONS);
  const numbers = await auditFileNumbers(dir);
  for (let number = numbers.at(-1) ?? 1; ; number++) {
    const file = await open(auditFile(dir, number), "a+", 0o600);
    try {
      for (const old of numbers) if (old <= number - maxFiles) await remove(dir, old, beforeRemoval);
      const { size } = await file.stat();
      if (maxDays !== undefined && (await isOfEarlierDay(file, lines))) continue;
      const fitting = wholeLines(lines, maxFileBytes - size) || (size === 0 ? lines.indexOf(NEWLINE) + 1 : 0);
      if (fitting > 0) return await append(file, size, lines.subarray(0, fitting));
    } finally {
      await file.close();
    }
  }
}

/** Deletes the files whose last entry is from before `cutoff`. Their dates on disk would not survive a copy. */
export async function removeExpired(
  dir: string,
  cutoff: number,
  beforeRemoval: BeforeRemoval,
): Promise<void> {
  const numbers = await auditFileNumbers(dir);
  for (const number of numbers) {
    const isNewest = number === numbers.at(-1);
    const last = await withAuditFile(dir, number, async (file) =>
      (await timesIn(file, Math.max(0, (await file.stat()).size - TAIL_BYTES), TAIL_BYTES)).at(-1),
    );
    if (last === undefined ? isNewest : last >= cutoff) return;
    // Numbers must never begin again, as readers keep their place by them.
    if (isNewest) await (await open(auditFile(dir, number + 1), "a", 0o600)).close();
    await remove(dir, number, beforeRemoval);
  }
}

async function remove(dir: string, number: number, beforeRemoval: BeforeRemoval): Promise<void> {
  await beforeRemoval(number);
  await rm(auditFile(dir, number), { force: true });
}

async function isOfEarlierDay(file: FileHandle, lines: Buffer): Promise<boolean> {
  const dayOf = ([time = NaN]: number[]): number => Math.floor(time / DAY_MS);
  return dayOf(await timesIn(file, 0, HEAD_BYTES)) < dayOf(timesOf(lines.subarray(0, HEAD_BYTES)));
}

async function timesIn(file: FileHandle, offset: number, length: number): Promise<number[]> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
  return timesOf(buffer.subarray(0, bytesRead));
}

/** Read as Latin-1, in which no character of a caller's text passes for the end of a line. */
function timesOf(lines: Buffer): number[] {
  return Array.from(lines.toString("latin1").matchAll(LINE_START), ([, time]) => Date.parse(time!)).filter(
    Number.isFinite,
  );
}

async function append(file: FileHandle, size: number, lines: Buffer): Promise<number> {
  const last = Buffer.of(NEWLINE);
  if (size > 0) await file.read(last, 0, 1, size - 1);
  // A kill or a full disk may have left half a line.
  const isTorn = last[0] !== NEWLINE;
  const { bytesWritten } = await file.write(isTorn ? Buffer.concat([Buffer.of(NEWLINE), lines]) : lines);
  // A line that lacks only its line feed gets one from the next append.
  const taken = wholeLines(lines, bytesWritten - Number(isTorn) + 1);
  if (taken === 0) throw new Error("the disk took only part of a line");
  return taken;
}

/** The length of the whole lines within the first `limit` bytes. */
function wholeLines(lines: Buffer, limit: number): number {
  return limit > 0 ? lines.lastIndexOf(NEWLINE, limit - 1) + 1 : 0;
}
