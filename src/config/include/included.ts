import type { ConfigIssue } from "../reader/issue.js";
import type { FileGrants } from "./grants.js";
import type { Holders } from "./holders.js";

/** What came of `include`, beside the servers. Files go by their path from the main config's folder. */
export interface Included {
  readonly files: ReadonlyMap<string, { readonly grants: FileGrants; readonly secrets: readonly string[] }>;
  /** The namespaces that the files have now. */
  readonly names: readonly string[];
  /** Of those, and of the ones that were dropped though a rule restricts them. */
  readonly holders: Holders;
  /** Each costs only the entry or the file that it is in. */
  readonly errors: readonly ConfigIssue[];
  /** Where a change calls for a reload. */
  readonly watched: readonly string[];
  /** The folders of patterns, where whoever can write can add a server. */
  readonly folders: readonly string[];
  /** The `Via` header of requests to these servers, by which the gateway knows one that has come back to it. */
  readonly via: string;
}
