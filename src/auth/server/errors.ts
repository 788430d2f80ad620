/** The gateway's answer to an OAuth request that it refuses. The message quotes nothing that was sent. */
export class OAuthRequestError extends Error {
  constructor(
    readonly code:
      | "access_denied"
      | "invalid_client"
      | "invalid_client_metadata"
      | "invalid_grant"
      | "invalid_redirect_uri"
      | "invalid_request"
      | "invalid_target"
      | "temporarily_unavailable"
      | "unsupported_grant_type"
      | "unsupported_response_type",
    message: string,
  ) {
    super(message);
  }

  get status(): number {
    if (this.code === "temporarily_unavailable") return 503;
    return this.code === "invalid_client" ? 401 : 400;
  }
}
