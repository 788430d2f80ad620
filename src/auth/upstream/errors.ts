import { failure, type Failure, type FailureCode } from "../../protocol/outcome.js";
import { StoreUnavailable } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";

/** Why a credential could not be had. The message is a clause that holds no secret. */
export class CredentialError extends Error {
  constructor(
    message: string,
    readonly code: FailureCode = "needs_credentials",
  ) {
    super(message);
  }
}

/** The authorization server answered, and said no. */
export class OAuthRefusal extends CredentialError {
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
  if (error instanceof CredentialError) return failure(error.code, error.message);
  if (error instanceof StoreUnavailable)
    return failure("store_unavailable", "the gateway cannot reach the store that holds its accounts");
  log.error("getting a credential failed", { error });
  return failure("internal", "the gateway could not get a credential for it");
}

/** Only the error's code is ever repeated, since its description may quote a token. */
export function errorCodeOf(value: unknown): string | undefined {
  return typeof value === "string" && /^[a-z_]{1,40}$/.test(value) ? value : undefined;
}

/**
 * What a token endpoint's error says:
 * - `dead`: the refresh token will never work again.
 * - `account`: it is refused, in words that do not say whether for good.
 * - `client`: the gateway's own settings are refused, so connecting again would not help.
 * - `outage`: nothing was decided.
 */
export type RefusalKind = "dead" | "account" | "client" | "outage";

/** RFC 6749's codes, then GitHub's and Slack's, which come with HTTP 200. */
const CODES: Readonly<Record<Exclude<RefusalKind, "account">, readonly string[]>> = {
  dead: ["invalid_grant", "bad_refresh_token", "invalid_refresh_token"],
  client: [
    "invalid_client",
    "unauthorized_client",
    "invalid_target",
    "incorrect_client_credentials",
    "bad_client_secret",
    "invalid_client_id",
  ],
  outage: [
    "server_error",
    "temporarily_unavailable",
    "slow_down",
    "fatal_error",
    "internal_error",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
  ],
};

export function classifyRefusal({ oauthError, status }: OAuthRefusal): RefusalKind {
  // Without a code, only RFC 6749's own two statuses speak for the server, and not for a proxy before it.
  if (oauthError === undefined) return status === 400 ? "account" : status === 401 ? "client" : "outage";
  return (
    (["dead", "client", "outage"] as const).find((each) => CODES[each].includes(oauthError)) ?? "account"
  );
}
