import type { Era } from "../../protocol/mcp.js";
import type { AdviceCode } from "../../upstream/kinds/kind.js";

export interface Finding {
  readonly code:
    | AdviceCode
    | "renamed"
    | "withheld"
    | "schema"
    | "too_many_tools"
    | "long_names"
    | "unmatched"
    | "provider"
    | "no_registration";
  readonly problem: string;
  readonly fix: string;
  /** The last lines that its process printed. */
  readonly stderr?: readonly string[];
}

/** What `doctor` learnt of one server, or of all together. */
export interface DoctorReport {
  readonly name: string;
  readonly status: "ok" | "warning" | "failed";
  readonly era?: Era | undefined;
  readonly tools?: number;
  readonly findings: readonly Finding[];
}
