import type { ServerConfig } from "../../config/config.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Advice } from "../../upstream/kinds/kind.js";
import type { Finding } from "./report.js";

const SLOW: Advice = [
  "timeout",
  "check that it is an MCP server; if it is only slow to start, raise --timeout",
];
const UNKNOWN: Advice = ["failed", "look at the server's own log"];

export function diagnose(server: ServerConfig, failure: Failure, stderr: readonly string[]): Finding {
  const isSlow = failure.code === "timeout" || failure.reason.includes("did not answer");
  const [code, fix] =
    server.transport.advise?.(failure, server.credentials !== undefined) ?? (isSlow ? SLOW : UNKNOWN);
  return { code, problem: failure.reason, fix, ...(stderr.length > 0 && { stderr }) };
}
