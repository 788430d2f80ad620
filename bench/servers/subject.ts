import type { Cores } from "../../test/kit/machine.js";
import type { Workload } from "../scenarios.js";
import type { HttpUpstream } from "../upstreams/http.js";

/** A server to measure. */
export interface Subject {
  readonly name: string;
  readonly mergesLists: boolean;
  /** What runs it. Absent: node. */
  readonly program?: readonly string[];
  /** It adds fields to tools or drops some, so a list is checked by its names alone. */
  readonly rewritesTools?: boolean;
  /** For one so slow that a full queue would outlast the round. */
  readonly maxConnections?: number;
  /** The program's arguments. Writes any file that they name into `launch.folder`. */
  prepare(launch: Launch): string[];
  /** Where a host finds an upstream's tools. */
  pathTo(server: string): string;
  nameOf(server: string, tool: string): string;
  /** Absent: URIs are unchanged. */
  uriOf?(server: string, uri: string): string;
}

export interface Launch {
  readonly port: number;
  /** A temporary folder for this server alone. */
  readonly folder: string;
  readonly upstreams: readonly HttpUpstream[];
  readonly workload: Workload;
  readonly cores: Cores;
  /** The identity provider's URL, if callers bring tokens. */
  readonly issuer?: string | undefined;
  /** The URL of Redis, if the workload uses it. */
  readonly store?: string | undefined;
}
