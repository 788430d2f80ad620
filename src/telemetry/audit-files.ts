import { type FileHandle, mkdir, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { AuditConfig } from "./audit-config.js";

const FILE_NAME = /^audit-(\d{6,})\.jsonl$/;
const NEWLINE = 0x0a;

export const FOLDER_OPTIONS = { recursive: true, mode: 0o700 } as const;

export function auditFile(dir: string, number: number): string {
  return join(dir, `audit-${String(number).padStart(6, "0")}.jsonl`);
}

/** The numbers of the trail's files, oldest first. */
export async function auditFileNumbers(dir: string): Promise<number[]> {
  const numbers = (await readdir(dir)).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => a - b);
}

/**
 * Appends as many of the lines as fit the newest file, and gives the number of bytes that they took.
 * No file is ever renamed and each append is one write, so processes can share a folder without a lock.
 */
export async function appendLines(
  { dir, maxFileBytes, maxFiles }: AuditConfig,
  lines: Buffer,
): Promise<number> {
  await mkdir(dir, FOLDER_OPTIONS);
  const numbers = await auditFileNumbers(dir);
  for (let number = numbers.at(-1) ?? 1; ; number++) {
    for (const old of numbers) if (old <= number - maxFiles) await rm(auditFile(dir, old), { force: true });
    const file = await open(auditFile(dir, number), "a+", 0o600);
    try {
      const { size } = await file.stat();
      const fitting = wholeLines(lines, maxFileBytes - size) || (size === 0 ? lines.indexOf(NEWLINE) + 1 : 0);
      if (fitting > 0) return await append(file, size, lines.subarray(0, fitting));
    } finally {
      await file.close();
    }
  }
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
