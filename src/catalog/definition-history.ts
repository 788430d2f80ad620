import type { DefinitionChange } from "./definition-change.js";
import type { CatalogEntry } from "./entry.js";
import type { ServerList } from "./server-list.js";

/** What the catalog needs of whoever records and pins definitions. */
export interface DefinitionTracker {
  filterOf(server: string): PinFilter;
  record(server: string, serverList: ServerList, fetch: FetchInfo): void;
}

/** Decides which of a pinned server's tools are withheld. */
export interface PinFilter {
  /** Changes whenever an answer of `withholds` may have. */
  readonly revision: number;
  withholds(entry: CatalogEntry): boolean;
  /** To be awaited before a list is used. */
  prepare(serverList: ServerList): Promise<unknown>;
}

/** For whom, and when, a list was fetched. */
export interface FetchInfo {
  /** Who is given this list: the hosts of one profile, or if `isOwn`, one caller. */
  readonly audience: string;
  readonly isOwn: boolean;
  readonly isPinned: boolean;
  /** When the fetch began. */
  readonly at: number;
}

export type NamedDefinition = Pick<DefinitionChange, "server" | "tool" | "digest">;

/** The record of changes to tools' definitions. Its promises reject with `StoreUnavailable`. */
export interface DefinitionHistory {
  /** Those that wait come first, and then the newest. */
  changes(filter: { server?: string; state?: DefinitionChange["state"] }): Promise<DefinitionChange[]>;
  /** Gives how many were approved. One that does not wait under that digest is passed over. */
  approve(changes: readonly NamedDefinition[], by: string): Promise<number>;
  /** Gives how many approvals were withdrawn. A definition that is still listed waits again. */
  withdraw(changes: readonly NamedDefinition[], by: string): Promise<number>;
  /** Whether the tool is withheld for want of approval. */
  isPending(server: string, entry: CatalogEntry): boolean;
}
