import { findNodeAtLocation, getNodeValue, type Node } from "jsonc-parser";
import { z } from "zod";
import type { Report } from "./reader/report.js";

/** Gemini CLI switches servers off with `mcp.allowed` and `mcp.excluded`. They must stay off here. */
export function readServerFilter(root: Node, report: Report): (key: string) => boolean {
  const readNames = (list: string, older: string): string[] | undefined => {
    const node =
      findNodeAtLocation(root, ["mcp", list]) ??
      findNodeAtLocation(root, [list]) ??
      findNodeAtLocation(root, [older]);
    if (node === undefined) return undefined;
    const names = z.array(z.string()).safeParse(getNodeValue(node));
    if (!names.success) report.error(node, `"${list}" is not valid`, "write a list of servers' names in [ ]");
    return names.data;
  };
  const allowed = readNames("allowed", "allowMCPServers");
  const excluded = readNames("excluded", "excludeMCPServers");
  return (key) => (allowed?.includes(key) ?? true) && !excluded?.includes(key);
}
