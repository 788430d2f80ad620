import type { Era } from "../../protocol/mcp.js";

export interface Finding {
  readonly code:
    | "command_not_found"
    | "cannot_start"
    | "wrong_path"
    | "exited"
    | "wrong_url"
    | "unknown_host"
    | "refused"
    | "tls"
    | "proxy"
    | "needs_sign_in"
    | "timeout"
    | "failed"
    | "renamed"
    | "withheld"
    | "schema"
    | "too_many_tools"
    | "long_names"
    | "unmatched";
  readonly problem: string;
  readonly fix: string;
  /** The last lines that its process printed. */
  readonly stderr?: readonly string[];
}

/** What `doctor` learnt of one server, or of all together. */
export interface Checkup {
  readonly name: string;
  readonly status: "ok" | "warning" | "failed";
  readonly era?: Era | undefined;
  readonly tools?: number;
  readonly findings: readonly Finding[];
}
