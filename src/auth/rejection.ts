/** Why a request is not admitted. The message is for the host, and quotes nothing that it sent. */
export interface Rejection {
  readonly status: 401 | 403 | 503;
  readonly error?: "invalid_token" | "insufficient_scope";
  readonly message: string;
}

export function invalidToken(message: string): Rejection {
  return { status: 401, error: "invalid_token", message };
}

export const UNKNOWN_CREDENTIAL = invalidToken("The token or API key is not valid");

export const CANNOT_CHECK: Rejection = {
  status: 503,
  message: "The identity provider cannot check the token now. Try again shortly",
};

/** A token is refused for one of its claims or header parameters. */
export class TokenError extends Error {
  constructor(
    readonly claim: string,
    message: string,
    /** For the log alone. */
    readonly details: { found?: unknown; expected?: unknown; hint?: string } = {},
  ) {
    super(message);
  }
}

/** The provider failed, and that has been logged. */
export class ProviderUnavailable extends Error {}
