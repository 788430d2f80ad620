import type { HttpEndpoint } from "../../net/config.js";
import type { TrustedOrigin } from "./address-guard.js";
import { parseChallenge, unionOf, type Challenge } from "./challenge.js";
import type { OAuthClient } from "./config.js";
import type { CredentialContext } from "./context.js";
import {
  callsItself,
  discoverIssuer,
  findIssuer,
  type IssuerMetadata,
  isSameIssuer,
} from "./issuer-metadata.js";
import { OAuthHttp } from "./oauth-http.js";
import { CredentialError } from "./errors.js";
import { findResourceMetadata, indicatorOf, lists } from "./resource-metadata.js";

/** How an upstream is protected. */
export interface ProtectedResource {
  /** For the URLs in `metadata`. */
  readonly http: OAuthHttp;
  readonly upstreamTrust: TrustedOrigin;
  readonly metadata: IssuerMetadata;
  /** What the upstream calls the issuer, if it has another name for it. */
  readonly listedAs: string | undefined;
  /** The resource indicator. */
  readonly resource: string | undefined;
  /** Those of its challenge, which it needs. */
  readonly neededScopes: readonly string[];
  /** What to ask for if the config does not say. */
  readonly scopes: readonly string[];
}

/** Asks the first of the upstream's addresses that answers. */
export async function discover(
  context: CredentialContext,
  upstream: HttpEndpoint,
  config: OAuthClient,
): Promise<ProtectedResource> {
  let problem: unknown;
  for (const url of upstream.urls ?? [upstream.url]) {
    const [http, address] = [OAuthHttp.startingAt(url, context, upstream), { ...upstream, url }];
    const challenge = await fetchChallenge(http, address).catch((error: unknown) => void (problem ??= error));
    if (challenge) return discoverFrom(context, http, address, config, challenge);
  }
  throw problem;
}

async function discoverFrom(
  context: CredentialContext,
  own: OAuthHttp,
  upstream: HttpEndpoint,
  config: OAuthClient,
  challenge: Challenge,
): Promise<ProtectedResource> {
  const found = await findResourceMetadata(own, upstream, config, challenge);
  const issuer = config.issuer ?? found?.authorization_servers[0];
  const { origin } = new URL(upstream.url);
  if (issuer === undefined)
    throw new CredentialError(
      `it publishes no protected resource metadata, so its credentials need an "issuer", which for an older server is ${origin}`,
    );
  const listedAs = found && !lists(found, issuer) ? found.authorization_servers[0] : undefined;
  if (listedAs !== undefined && !(await callsItself(own, listedAs, issuer).catch(() => false)))
    throw new CredentialError('it names another authorization server than the "issuer" in its credentials');
  const http = config.issuer ? OAuthHttp.startingAt(issuer, context, upstream) : own;
  const source = config.issuer ? "config" : "upstream";
  const isOwnIssuer = !found && isSameIssuer(issuer, origin);
  const metadata = isOwnIssuer
    ? ((await findIssuer(http, issuer, source)) ?? defaultEndpoints(origin))
    : await discoverIssuer(http, issuer, source);
  return {
    http,
    upstreamTrust: own.guard.trust,
    metadata,
    listedAs,
    resource: indicatorOf(config, upstream, found),
    neededScopes: challenge.scopes,
    scopes: challenge.scopes.length > 0 ? challenge.scopes : unionOf(found?.scopes_supported ?? []),
  };
}

/** Some servers let anyone initialize, so this asks for a list. A GET could open a stream that never ends. */
async function fetchChallenge(http: OAuthHttp, upstream: HttpEndpoint): Promise<Challenge> {
  const { authorization: _, ...own } = upstream.headers;
  const headers = {
    ...own,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/list" });
  const reply = await http.send(upstream.url, { method: "POST", headers, body });
  return parseChallenge(reply.headers.get("www-authenticate") ?? undefined);
}

/** What 2025-03-26 prescribes for a server with no metadata. */
function defaultEndpoints(origin: string): IssuerMetadata {
  return {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
  };
}
