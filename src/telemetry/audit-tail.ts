import { auditFileNumbers, NEWLINE, withAuditFile } from "./audit-files.js";

/** A place between two lines of the trail. File 0 stands for the start of whatever is kept. */
export interface TrailPosition {
  readonly file: number;
  readonly offset: number;
}

export interface TailLine {
  readonly text: string;
  readonly end: TrailPosition;
}

export interface TailChunk {
  readonly lines: readonly TailLine[];
  readonly end: TrailPosition;
  /** Files that were deleted before they were read. */
  readonly missedFiles: number;
}

export const TRAIL_START: TrailPosition = { file: 0, offset: 0 };
/** More than the longest line. */
const CHUNK_BYTES = 512 * 1024;

/**
 * The next whole lines, or `undefined` if there are none yet. It goes no further than the file `lastFile`. Give
 * the newest of a moment ago, as a process that shares the folder may still be appending to the one before it.
 */
export async function readAfter(
  dir: string,
  position: TrailPosition,
  lastFile: number,
): Promise<TailChunk | undefined> {
  const numbers = await auditFileNumbers(dir);
  const startOf = (file: number, missedFiles = 0): TailChunk => ({
    lines: [],
    end: { file, offset: 0 },
    missedFiles,
  });
  const { file, offset } = position;
  const next = numbers.find((number) => number > file);
  if (!numbers.includes(file)) {
    if (next !== undefined) return startOf(next, file === 0 ? 0 : next - file);
    // The folder was emptied, and the numbers have begun again.
    return numbers[0] === undefined ? undefined : startOf(numbers[0]);
  }
  return withAuditFile(dir, file, async (handle) => {
    const { size } = await handle.stat();
    if (size < offset) return startOf(file);
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - offset));
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, offset);
    const lines = linesIn(buffer.subarray(0, bytesRead), position);
    if (lines.length > 0) return { lines, end: lines.at(-1)!.end, missedFiles: 0 };
    // Only damage makes a line this long.
    if (bytesRead === CHUNK_BYTES)
      return { lines, end: { file, offset: offset + bytesRead }, missedFiles: 0 };
    return next !== undefined && next <= lastFile ? startOf(next, next - file - 1) : undefined;
  });
}

/** 0 if there is none. */
export async function newestFile(dir: string): Promise<number> {
  return (await auditFileNumbers(dir)).at(-1) ?? 0;
}

/** The end of the last whole line. */
export async function endOfTrail(dir: string): Promise<TrailPosition> {
  const file = await newestFile(dir);
  const size = (await withAuditFile(dir, file, async (handle) => (await handle.stat()).size)) ?? 0;
  const nearEnd = { file, offset: Math.max(0, size - CHUNK_BYTES) };
  return (await readAfter(dir, nearEnd, file))?.end ?? nearEnd;
}

/** How many lines follow a position within its file. */
export async function countAfter(dir: string, { file, offset }: TrailPosition): Promise<number> {
  let count = 0;
  await withAuditFile(dir, file, async (handle) => {
    for await (const chunk of handle.createReadStream({
      start: offset,
      autoClose: false,
    }) as AsyncIterable<Buffer>)
      for (let at = -1; (at = chunk.indexOf(NEWLINE, at + 1)) >= 0;) count++;
  });
  return count;
}

function linesIn(bytes: Buffer, { file, offset }: TrailPosition): TailLine[] {
  const lines: TailLine[] = [];
  for (let start = 0, end; (end = bytes.indexOf(NEWLINE, start)) >= 0; start = end + 1)
    lines.push({ text: bytes.toString("utf8", start, end), end: { file, offset: offset + end + 1 } });
  return lines;
}
