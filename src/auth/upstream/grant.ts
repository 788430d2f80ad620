import type { ServerConfig } from "../../config/config.js";
import type { TrustedOrigin } from "./address-guard.js";
import type { KnownClient } from "./clients.js";
import { digest } from "./context.js";
import type { Tokens } from "./token-endpoint.js";

/** One caller's account on one server, as it is stored. */
export interface Grant extends Tokens {
  readonly format: 1;
  /** New each time the account is connected, and kept by a refresh. */
  readonly id: string;
  /** Each of the destinations that it was given for, joined by spaces. */
  readonly destination: string;
  readonly connectedAt: number;
  /** Absent for a personal token. */
  readonly oauth?: GrantIssuer;
  /**
   * The OAuth grants that this one replaced, which are revoked with it. Not sooner, since an authorization
   * server may revoke all of a person's tokens for the client at once (RFC 7009, 2.1).
   */
  readonly replaced?: readonly RevocableTokens[] | undefined;
  /** Scopes that the upstream has since asked for. */
  readonly missingScopes?: readonly string[];
  /** Set from the upstream's 401 until a call succeeds. The token is still sent, as the refusal may be temporary. */
  readonly isUnauthorized?: true | undefined;
  /** When it was last refreshed because the upstream refused it. The name belongs to the stored format. */
  readonly rebuffedAt?: number;
  /** What the authorization server refused at the last refresh. The grant is kept, as that may be temporary. */
  readonly refused?: "account" | "client" | undefined;
}

export type RevocableTokens = Pick<Grant, "oauth" | "accessToken" | "refreshToken">;

/** Who issued a grant. Its refresh token goes nowhere else, whatever the upstream says later. */
export interface GrantIssuer {
  readonly issuer: string;
  /** What the upstream called the issuer, if it had another name for it. */
  readonly listedAs?: string | undefined;
  readonly tokenUrl: string;
  readonly revocationUrl: string | undefined;
  /** Of the upstream or configured issuer that named those URLs, as it was then. */
  readonly trust: TrustedOrigin;
  readonly upstreamTrust: TrustedOrigin;
  readonly client: KnownClient;
  readonly resource: string | undefined;
  /** Those that were asked for. */
  readonly scopes: readonly string[];
}

/** Where a server's grants are sent. */
export function destinationsOf({ transport, credentials }: ServerConfig): string[] {
  const client = credentials?.type === "oauth" ? credentials : undefined;
  const binding = [client?.clientId, client?.issuer, client?.resource];
  return transport.destinations.map((each) => digest(credentials?.type, each, ...binding));
}
