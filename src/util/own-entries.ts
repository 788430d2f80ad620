import { join } from "node:path";

/** What the gateway keeps in `dataDir`. Anything else there is taken for a server's, and may be moved to its folder. */
export const OWN_ENTRIES = [
  "secret",
  "store.mdb",
  "store.mdb-lock",
  "last-store",
  "included-names",
  "usage-unsent-1",
  "audit",
  "audited-config",
  "homes",
  "servers",
  "cache",
  "fetching",
  ".restoring",
] as const;

export type OwnEntry = (typeof OWN_ENTRIES)[number];

/** Unlike `join`, it does not compile with a name that is missing from the list. */
export function ownPath(dataDir: string, entry: OwnEntry, ...rest: string[]): string {
  return join(dataDir, entry, ...rest);
}
