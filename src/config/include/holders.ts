import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { attempt } from "../../util/attempt.js";
import { ownPath } from "../../util/own-entries.js";

/** The included file that holds each namespace. */
export type Holders = ReadonlyMap<string, string>;

export interface Claimant {
  readonly file: string;
  readonly rank: number;
  /** Absent if the file cannot be read, in which case it keeps what it holds. */
  readonly names: readonly string[] | undefined;
}

const RECORD = "included-names";
const recordSchema = z.object({ version: z.literal(1), holders: z.array(z.tuple([z.string(), z.string()])) });

/**
 * A name stays with its holder for as long as that file has it. A free one goes to the file that `include` names
 * first. Between files of one pattern it goes to neither, or a file's name could win it after the record was lost.
 * Names with the same `keyOf` count as one, and the `reserved` ones go to nobody.
 */
export function assignNames(
  claimants: readonly Claimant[],
  before: Holders,
  reserved: readonly string[],
  keyOf: (name: string) => string,
): Holders {
  const claims = new Map<string, { name: string; file: string; rank: number }[]>();
  for (const { file, rank, names } of claimants) {
    const held = (name: string): boolean => before.get(name) === file;
    for (const name of new Set(names ?? [...before.keys()].filter(held))) {
      const claim = { name, file, rank: held(name) ? -1 : rank };
      claims.set(keyOf(name), [...(claims.get(keyOf(name)) ?? []), claim]);
    }
  }
  for (const name of reserved) claims.delete(keyOf(name));
  return new Map(
    [...claims.values()].flatMap((rivals) => {
      const [first, second] = rivals.toSorted((a, b) => a.rank - b.rank);
      return first!.rank === second?.rank ? [] : [[first!.name, first!.file] as const];
    }),
  );
}

export function encodeHolders(holders: Holders): string {
  return JSON.stringify({ version: 1, holders: [...holders] });
}

/** Without a record nobody holds anything, which gives no name to the wrong file. */
export function decodeHolders(text: string | undefined): Holders {
  return new Map(attempt(() => recordSchema.parse(JSON.parse(text ?? "")).holders));
}

export function readHolders(dataDir: string): Holders {
  return decodeHolders(attempt(() => readFileSync(ownPath(dataDir, RECORD), "utf8")));
}

export function writeHolders(dataDir: string, holders: Holders): void {
  if (isDeepStrictEqual(readHolders(dataDir), holders)) return;
  const path = ownPath(dataDir, RECORD);
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, encodeHolders(holders), { mode: 0o600 });
  renameSync(draft, path);
}
