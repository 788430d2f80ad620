import { setTimeout } from "node:timers/promises";
import { Glob } from "../util/pattern.js";
import { auditFileNumbers, openIfKept } from "./audit-files.js";
import { type ParsedLine, parseLine } from "./audit-line.js";
import { endOfTrail, newestFile, readAfter, TRAIL_START } from "./audit-tail.js";

export interface AuditFilter {
  readonly since?: number | undefined;
  /** The first moment that is left out. */
  readonly until?: number | undefined;
  readonly caller?: string | undefined;
  readonly server?: string | undefined;
  readonly tool?: string | undefined;
}

export interface AuditRecord {
  readonly time: number;
  /** As written, since parsing would round the large numbers in arguments. */
  readonly line: string;
}

type Fields = ParsedLine["fields"];

const POLL_MS = 250;

/** Lines are written as calls end, and by several processes, so this much text is held back and sorted. */
const WINDOW_LENGTH = 32 * 1024 * 1024;

/** The matching entries in time order. A mark of lost entries matches any caller, server and tool. */
export async function* readAudit(
  dir: string,
  filter: AuditFilter,
  onDamage: () => void,
): AsyncGenerator<AuditRecord> {
  const select = selector(filter, onDamage);
  const held: AuditRecord[] = [];
  let heldLength = 0;
  const release = (count: number): AuditRecord[] => held.sort((a, b) => a.time - b.time).splice(0, count);

  for await (const line of linesIn(dir)) {
    for (const record of select(line)) {
      held.push(record);
      heldLength += line.length;
    }
    if (heldLength < WINDOW_LENGTH) continue;
    for (const record of release(Math.ceil(held.length / 2))) {
      heldLength -= record.line.length;
      yield record;
    }
  }
  yield* release(held.length);
}

/**
 * The matching entries in the order of their writing, some at a time, until `filter.until` has passed. Without
 * `filter.since`, only those from now on.
 */
export async function* followAudit(
  dir: string,
  filter: AuditFilter,
  on: { readonly ready: () => void; readonly damage: () => void; readonly missed: (files: number) => void },
): AsyncGenerator<AuditRecord[]> {
  const select = selector(filter, on.damage);
  let position = filter.since === undefined ? await endOfTrail(dir) : TRAIL_START;
  on.ready();
  for (let isOver = false; !isOver;) {
    isOver = Date.now() > (filter.until ?? Infinity);
    const lastFile = await newestFile(dir);
    await setTimeout(isOver ? 2 * POLL_MS : POLL_MS);
    for (
      let chunk;
      (chunk = await readAfter(dir, position, isOver ? Infinity : lastFile));
      position = chunk.end
    ) {
      if (chunk.missedFiles > 0) on.missed(chunk.missedFiles);
      yield chunk.lines.flatMap(({ text }) => select(text));
    }
  }
}

/** The time of the first entry that rotation has left. */
export async function auditStart(dir: string): Promise<number | undefined> {
  for await (const line of linesIn(dir)) {
    const parsed = parseLine(line);
    if (parsed) return parsed.time;
  }
  return undefined;
}

/** Gives a line's record, if it is sound and matches. */
function selector(filter: AuditFilter, onDamage: () => void): (line: string) => AuditRecord[] {
  const { since = -Infinity, until = Infinity } = filter;
  const isWanted = compile(filter);
  return (line) => {
    const parsed = parseLine(line);
    if (!parsed) {
      if (line !== "") onDamage();
      return [];
    }
    const { time, fields } = parsed;
    return time >= since && time < until && ("lost" in fields || isWanted(fields)) ? [{ time, line }] : [];
  };
}

async function* linesIn(dir: string): AsyncGenerator<string> {
  for (const number of await auditFileNumbers(dir)) {
    const file = await openIfKept(dir, number);
    try {
      if (file) yield* file.readLines();
    } finally {
      await file?.close();
    }
  }
}

function compile(filter: AuditFilter): (fields: Fields) => boolean {
  const test = (
    pattern: string | undefined,
    valuesOf: (fields: Fields) => unknown[],
  ): ((fields: Fields) => boolean) => {
    if (pattern === undefined) return () => true;
    const glob = new Glob(pattern);
    return (fields) => valuesOf(fields).some((value) => typeof value === "string" && glob.matches(value));
  };
  const tests = [
    test(filter.caller, callerNames),
    test(filter.server, ({ server }) => [server]),
    test(filter.tool, ({ name }) => [name]),
  ];
  return (fields) => tests.every((passes) => passes(fields));
}

/** The id; and a key's name, a token's subject or a user's name, with or without its kind. */
function callerNames({ caller, user }: Fields): unknown[] {
  const [, kind, name] = /^(key|user):(?:(?<=^user:)\S* )?(.*)$/s.exec(String(caller)) ?? [];
  const names = [name, typeof user === "string" ? user.replace(/^user:/, "") : undefined];
  return [caller, ...names.flatMap((each) => (each === undefined ? [] : [each, `${kind}:${each}`]))];
}
