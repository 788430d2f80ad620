import type { Json } from "../json/json.js";
import { errorCode, INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND } from "./jsonrpc.js";
import { HEADER_MISMATCH, LEGACY_URL_REQUIRED, MISSING_CAPABILITY } from "./mcp.js";
import { capabilitiesOf, type Profile } from "./profile.js";

export type Outcome = Complete | InputRequired | Task | UpstreamError | Failure;

export interface Complete {
  readonly kind: "complete";
  readonly result: Json;
}

export interface InputRequired {
  readonly kind: "input_required";
  readonly result: Json;
  /** The id of the running call that waits for the answers, if there is one. */
  readonly parked?: string;
  /** What the next round must bring as its `ticket`. */
  readonly ticket?: string;
  /** Set when the gateway itself asks. */
  readonly isOwn?: boolean;
  /** Set when a legacy server did not say which call asks, so that this one may have ended by now. */
  readonly mayBeAnothers?: boolean;
}

interface Task {
  readonly kind: "task";
  readonly result: Json;
}

/** The upstream's own JSON-RPC error. */
export interface UpstreamError {
  readonly kind: "error";
  readonly error: Json;
  readonly status: number | undefined;
}

type Blame = "downstream" | "upstream" | "gateway";

/** Every way in which a call can fail: who is to blame, and the JSON-RPC code that hosts see. */
const FAILURES = {
  unknown_name: ["downstream", INVALID_PARAMS],
  unknown_resource: ["downstream", INVALID_PARAMS],
  unknown_method: ["downstream", METHOD_NOT_FOUND],
  invalid_params: ["downstream", INVALID_PARAMS],
  header_mismatch: ["downstream", HEADER_MISMATCH],
  missing_capability: ["downstream", MISSING_CAPABILITY],
  cancelled: ["downstream", -31000],
  unreachable: ["upstream", -31001],
  timeout: ["upstream", -31002],
  broken_reply: ["upstream", -31003],
  crashed: ["upstream", -31004],
  needs_credentials: ["upstream", -31005],
  needs_account: ["gateway", -31013],
  rate_limited: ["gateway", -31014],
  store_unavailable: ["gateway", -31015],
  refused: ["gateway", -31016],
  needs_confirmation: ["gateway", -31020],
  needs_approval: ["gateway", -31021],
  needs_person: ["gateway", -31022],
  throttled: ["upstream", -31006],
  rejected: ["upstream", -31007],
  breaker_open: ["gateway", -31008],
  busy: ["gateway", -31009],
  too_large: ["gateway", -31010],
  unanswered: ["gateway", -31011],
  shutting_down: ["gateway", -31012],
  internal: ["gateway", INTERNAL_ERROR],
} as const satisfies Record<string, readonly [Blame, number]>;

export type FailureCode = keyof typeof FAILURES;

export interface Failure {
  readonly kind: "failed";
  readonly code: FailureCode;
  readonly blame: Blame;
  /** True if the upstream may have run the call. */
  readonly sent: boolean;
  /** A clause that can follow the server's name and a colon. */
  readonly reason: string;
  /** Where `reason` quotes the body of the upstream's reply: the same without that. */
  readonly unquoted?: string | undefined;
  /** Set when that reply was to a person's own account. */
  readonly isPersonal?: boolean;
  readonly server?: string;
  /** The upstream's HTTP status. */
  readonly status?: number;
  readonly retryAfterMs?: number;
  /** The upstream's `WWW-Authenticate` header. */
  readonly challenge?: string;
  /** A page on which the user can put it right. Kept out of `reason`, where redaction would spoil it. */
  readonly link?: string;
  /** What the rules refused. For the audit trail, never for the host. */
  readonly denied?: { readonly server: string; readonly name: string };
  /** The guard that refused it, and its `file:line:column`. Hosts are told only the name. */
  readonly guard?: { readonly name: string; readonly at: string };
  /** Set when it says nothing of the upstream's health, as when one caller's process has crashed. */
  readonly isolated?: boolean;
  /** Set on `unreachable` when a handshake was refused or hung, which another caller's might not be. */
  readonly handshakeFailed?: boolean;
  /** Set when a kept-alive socket closed before any reply, as it does when the server had already let it go. */
  readonly staleSocket?: boolean;
  /** With `staleSocket`: equal for the sockets of one origin that were open together. */
  readonly socketBatch?: number;
  /** What has been mended since, so that another try may fare better. */
  readonly remedy?: "new_session" | "new_credential" | "other_address";
  /** Which of the server's `urls` it came from. */
  readonly addressIndex?: number;
  /** The `data` of the JSON-RPC error, where MCP defines it. */
  readonly data?: unknown;
}

export function complete(result: Json): Complete {
  return { kind: "complete", result };
}

export function failure(code: FailureCode, reason: string, details: Partial<Failure> = {}): Failure {
  return { kind: "failed", code, blame: FAILURES[code][0], sent: false, reason, ...details };
}

/** For logs and status, which admins read, and which must not quote a person's own account. */
export function reasonForAdmins({ reason, unquoted = reason, isPersonal }: Failure): string {
  return isPersonal ? unquoted : reason;
}

export function cancelled(sent: boolean): Failure {
  return failure("cancelled", "the call was cancelled", { sent });
}

export function missingCapability(needed: Profile, sent = false): Failure {
  const requiredCapabilities = capabilitiesOf(needed);
  return failure("missing_capability", `This needs a host that declares ${requiredCapabilities.toString()}`, {
    sent,
    data: { requiredCapabilities },
  });
}

/** The size of the result or the upstream's error, as JSON. A failure has neither. */
export function resultBytesOf(outcome: Outcome): number {
  if (outcome.kind === "failed") return 0;
  return (outcome.kind === "error" ? outcome.error : outcome.result).byteLength;
}

export function rpcCodeOf({ code }: Failure): number {
  return FAILURES[code][1];
}

/** The failure that a JSON-RPC error amounts to, where the gateway itself needed a result. */
export function asFailure(outcome: Outcome, method: string): Failure {
  if (outcome.kind === "failed") return outcome;
  if (outcome.kind !== "error") return failure("broken_reply", `its answer to ${method} is not usable`);
  const message = outcome.error.get("message")?.string?.slice(0, 500);
  return failure("rejected", `it answered ${method} with an error (${message})`, { status: outcome.status });
}

/** Whether it is the error that sends the user to a URL before the call can work. */
export function needsUrlVisit(outcome: Outcome): boolean {
  return outcome.kind === "error" && errorCode(outcome.error) === LEGACY_URL_REQUIRED;
}

/** Whether the connection was closed from this side before the request was sent. */
export function wasLeftBehind(outcome: Outcome): boolean {
  return outcome.kind === "failed" && outcome.code === "shutting_down" && !outcome.sent;
}
