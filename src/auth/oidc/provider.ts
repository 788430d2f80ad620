import type * as oauth from "oauth4webapi";
import { isLocalUrl } from "../../config/reader/web-url.js";
import type { Fetch } from "../../net/fetch.js";
import type { Clock } from "../../util/clock.js";
import type { Log } from "../../telemetry/log.js";
import { basicAuthorization } from "../basic.js";
import { tenantTemplateOf } from "../tenants.js";
import { differBySlash, SLASH_HINT, TENANTS_HINT } from "./claims.js";
import type { OidcConfig } from "./config.js";
import { RemoteDocument } from "./remote-document.js";

/** oauth4webapi. Like jose, it is loaded on first use, which most gateways never reach. */
export type OAuth = typeof oauth;

export interface ProviderOptions {
  readonly fetch: Fetch;
  readonly clock: Clock;
  readonly log: Log;
}

/** The identity provider: where its endpoints are, and how the gateway speaks to them. */
export class Provider {
  readonly oidc: OidcConfig;
  readonly clock: Clock;
  readonly log: Log;
  readonly metadata: RemoteDocument<oauth.AuthorizationServer>;
  readonly #fetch: Fetch;

  constructor(oidc: OidcConfig, { fetch, clock, log }: ProviderOptions) {
    this.oidc = oidc;
    this.clock = clock;
    this.log = log;
    this.metadata = new RemoteDocument("metadata", () => this.discover(), this);
    this.#fetch = fetch;
  }

  /** For every request that oauth4webapi makes. */
  requestOptions(library: OAuth): { [oauth.customFetch]: Fetch; [oauth.allowInsecureRequests]: true } {
    // Whether plain HTTP is allowed is decided by the config and at discovery.
    return { [library.customFetch]: this.#fetch, [library.allowInsecureRequests]: true };
  }

  async getJson(url: string): Promise<unknown> {
    const response = await this.#get(url);
    if (!response.ok) throw new Error(`${url} answered with HTTP ${response.status}`);
    return response.json();
  }

  /** Basic, which is RFC 8414's default, unless `methods` leaves it out. */
  clientAuthentication(library: OAuth, methods: readonly string[] | undefined): oauth.ClientAuth {
    const { clientSecret } = this.oidc;
    if (clientSecret === undefined) return library.None();
    if (methods && !methods.includes("client_secret_basic")) return library.ClientSecretPost(clientSecret);
    // The library's own also escapes "-" and "_", which a provider that does not decode would refuse.
    return (_server, { client_id }, _body, headers) =>
      headers.set("authorization", basicAuthorization(client_id, clientSecret));
  }

  /** Throws an error that says why. `metadata` keeps what this finds. */
  async discover(): Promise<oauth.AuthorizationServer> {
    const { issuer } = this.oidc;
    const { origin, pathname } = new URL(issuer);
    const path = pathname.replace(/\/$/, "");
    const problems: string[] = [];
    for (const url of new Set([
      `${origin}${path}/.well-known/openid-configuration`,
      `${origin}/.well-known/oauth-authorization-server${path}`,
      `${origin}/.well-known/openid-configuration${path}`,
    ])) {
      const response = await this.#get(url);
      const body: unknown = response.ok ? await response.json().catch(() => undefined) : undefined;
      const metadata = body as oauth.AuthorizationServer | undefined;
      const named = metadata?.issuer;
      if (metadata && named === issuer) return requireSecureEndpoints(metadata);
      problems.push(
        typeof named === "string"
          ? `${url} names the issuer ${named}, not ${issuer}${adviceOn(named, issuer)}`
          : `${url} gave no metadata (HTTP ${response.status})`,
      );
    }
    throw new Error(problems.join("; "));
  }

  #get(url: string): Promise<Response> {
    return this.#fetch(url, { headers: { accept: "application/json" } });
  }
}

function adviceOn(named: string, issuer: string): string {
  if (differBySlash(named, issuer)) return `: ${SLASH_HINT}`;
  return named === tenantTemplateOf(issuer) ? `: ${TENANTS_HINT}` : "";
}

const ENDPOINTS = [
  "jwks_uri",
  "authorization_endpoint",
  "token_endpoint",
  "introspection_endpoint",
  "userinfo_endpoint",
] as const;

/** Plain HTTP is for loopback, under an issuer that is itself plain HTTP. */
function requireSecureEndpoints(metadata: oauth.AuthorizationServer): oauth.AuthorizationServer {
  const isPlain = new URL(metadata.issuer).protocol === "http:";
  for (const name of ENDPOINTS) {
    if (!metadata[name]) continue;
    const url = new URL(metadata[name]);
    const isLocal = isPlain && url.protocol === "http:" && isLocalUrl(url);
    if (url.protocol !== "https:" && !isLocal) throw new Error(`its ${name} is not an https URL`);
  }
  return metadata;
}
