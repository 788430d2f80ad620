import { failure, type Failure, type FailureCode } from "../../protocol/outcome.js";
import { StoreUnavailable } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";

/** Why a credential could not be had. The message is a clause that holds no secret. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly code: FailureCode = "needs_credentials",
  ) {
    super(message);
  }
}

/** The authorization server answered, and said no. */
export class OAuthRefusal extends Problem {
  /** Its `error`. */
  readonly oauthError: string | undefined;

  constructor(
    what: string,
    readonly status: number,
    error: unknown,
  ) {
    const code = errorCodeOf(error);
    const fix =
      code === "invalid_target" ? '; set "resource" in its credentials to what it expects, or to false' : "";
    super(`its authorization server refused ${what} (${code ?? `HTTP ${status}`})${fix}`);
    this.oauthError = code;
  }
}

export function failureOf(error: unknown, log: Log): Failure {
  if (error instanceof Problem) return failure(error.code, error.message);
  if (error instanceof StoreUnavailable)
    return failure("store_unavailable", "the gateway cannot reach the store that holds its accounts");
  log.error("getting a credential failed", { error });
  return failure("internal", "the gateway could not get a credential for it");
}

/** Only the error's code is ever repeated, since its description may quote a token. */
export function errorCodeOf(value: unknown): string | undefined {
  return typeof value === "string" && /^[a-z_]{1,40}$/.test(value) ? value : undefined;
}
