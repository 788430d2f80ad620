import { open } from "node:fs/promises";
import { Glob } from "../util/pattern.js";
import { auditFile, auditFileNumbers } from "./audit-files.js";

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

type Fields = Readonly<Record<string, unknown>>;

/** Lines are written as calls end, and by several processes, so this much text is held back and sorted. */
const WINDOW_LENGTH = 32 * 1024 * 1024;

/** The matching entries in time order. A mark of lost entries matches any caller, server and tool. */
export async function* readAudit(
  dir: string,
  filter: AuditFilter,
  onDamage: () => void,
): AsyncGenerator<AuditRecord> {
  const { since = -Infinity, until = Infinity } = filter;
  const isWanted = compile(filter);
  const held: AuditRecord[] = [];
  let heldLength = 0;
  const release = (count: number): AuditRecord[] => held.sort((a, b) => a.time - b.time).splice(0, count);

  for await (const line of linesIn(dir)) {
    if (line === "") continue;
    const fields = parse(line);
    const time = timeOf(fields);
    if (!fields || Number.isNaN(time)) {
      onDamage();
    } else if (time >= since && time < until && ("lost" in fields || isWanted(fields))) {
      held.push({ time, line });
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

/** The time of the first entry that rotation has left. */
export async function auditStart(dir: string): Promise<number | undefined> {
  for await (const line of linesIn(dir)) {
    const time = timeOf(parse(line));
    if (!Number.isNaN(time)) return time;
  }
  return undefined;
}

function timeOf(fields: Fields | null): number {
  return typeof fields?.time === "string" ? Date.parse(fields.time) : NaN;
}

async function* linesIn(dir: string): AsyncGenerator<string> {
  for (const number of await auditFileNumbers(dir)) {
    const file = await open(auditFile(dir, number)).catch((error: NodeJS.ErrnoException) => {
      // A running gateway may have rotated it away.
      if (error.code !== "ENOENT") throw error;
    });
    try {
      if (file) yield* file.readLines();
    } finally {
      await file?.close();
    }
  }
}

function parse(line: string): Fields | null {
  try {
    return JSON.parse(line) as Fields | null;
  } catch {
    return null;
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
