import { join } from "node:path";
import { ROOT } from "../../../test/kit/paths.js";
import type { Subject } from "../subject.js";

export const PEERS_FOLDER = join(ROOT, "bench/peers");

export interface Peer {
  /** Its version and settings, or why it has no subject. */
  readonly note: string;
  readonly subject?: Subject;
}

/** What a peer with one MCP endpoint has in common with the others. */
export const ONE_ENDPOINT = { mergesLists: true, rewritesTools: true, pathTo: () => "/mcp" };
