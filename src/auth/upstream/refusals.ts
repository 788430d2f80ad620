import type { OAuthRefusal } from "./problem.js";

/**
 * What a token endpoint's error says:
 * - `dead`: the refresh token will never work again.
 * - `account`: it is refused, in words that do not say whether for good.
 * - `client`: the gateway's own settings are refused, so connecting again would not help.
 * - `outage`: nothing was decided.
 */
export type Verdict = "dead" | "account" | "client" | "outage";

/** RFC 6749's codes, then GitHub's and Slack's, which come with HTTP 200. */
const CODES: Readonly<Record<Exclude<Verdict, "account">, readonly string[]>> = {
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

export function verdictOf({ oauthError, status }: OAuthRefusal): Verdict {
  // Without a code, only RFC 6749's own two statuses speak for the server, and not for a proxy before it.
  if (oauthError === undefined) return status === 400 ? "account" : status === 401 ? "client" : "outage";
  return (
    (["dead", "client", "outage"] as const).find((each) => CODES[each].includes(oauthError)) ?? "account"
  );
}
