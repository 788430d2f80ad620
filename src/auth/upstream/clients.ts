import { isLocalUrl } from "../../config/reader/web-url.js";
import type { OwnOAuthAccount } from "./config.js";
import { digest, type CredentialContext } from "./context.js";
import { type IssuerMetadata, isSameIssuer } from "./issuer-metadata.js";
import type { OAuthHttp } from "./oauth-http.js";
import { callbackPath, clientDocumentPath } from "./paths.js";
import { CredentialError, OAuthRefusal } from "./errors.js";
import type { Client } from "./token-endpoint.js";

const PURPOSE = "oauth-client/1";
/** The form comes first: servers disagree on whether Basic goes with a `client_id` in the form. */
const AUTH_METHODS = ["client_secret_post", "client_secret_basic", "none"];
/** How long a registration is kept if no one completes a sign-in with it. */
const UNPROVEN_MS = 15 * 60_000;
const TAG_LENGTH = 22;

/** Who the gateway is to an authorization server. A configured client's secret stays in the config. */
export interface KnownClient extends Client {
  readonly source: "config" | "document" | "registration";
  readonly authMethods: readonly string[] | null | undefined;
  readonly expiresAt?: number;
}

/** Who the gateway will be to one issuer. Working it out registers nothing. */
export type ClientIdentity = { readonly redirectUri: string } & (
  { readonly source: "config" | "document"; readonly clientId: string } | { readonly source: "registration" }
);

export function clientMetadata(redirectUri: string): object {
  return {
    client_name: "Manifold",
    application_type: isLocalUrl(new URL(redirectUri)) ? "native" : "web",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}

export function registrationUrlOf({ registration_endpoint }: IssuerMetadata): string {
  if (registration_endpoint) return registration_endpoint;
  throw new CredentialError(
    "its authorization server does not register clients, so its credentials need a clientId",
  );
}

/** One server's OAuth clients, each tied to the issuer that knows it. */
export class Clients {
  constructor(
    private readonly context: CredentialContext,
    private readonly server: string,
    private readonly configuredIssuer: string | undefined,
  ) {}

  identityAt(metadata: IssuerMetadata, config: OwnOAuthAccount): ClientIdentity {
    const baseUrl = this.context.baseUrl();
    const takesDocuments = metadata.client_id_metadata_document_supported;
    // The admin has written this one down somewhere, so it cannot follow the issuer.
    const fixedUri = baseUrl + callbackPath(this.server);
    if (config.clientId) return { source: "config", clientId: config.clientId, redirectUri: fixedUri };
    if (takesDocuments && config.clientMetadataUrl)
      return { source: "document", clientId: config.clientMetadataUrl, redirectUri: fixedUri };
    const tag = digest(metadata.issuer).slice(0, TAG_LENGTH);
    const redirectUri = baseUrl + callbackPath(this.server, tag);
    return takesDocuments && baseUrl.startsWith("https:")
      ? { source: "document", clientId: baseUrl + clientDocumentPath(this.server, tag), redirectUri }
      : { source: "registration", redirectUri };
  }

  async clientFor(identity: ClientIdentity, http: OAuthHttp, metadata: IssuerMetadata): Promise<KnownClient> {
    const { issuer, token_endpoint_auth_methods_supported: authMethods } = metadata;
    if (identity.source === "registration")
      return (await this.#registered(issuer)) ?? this.#register(http, metadata, identity.redirectUri);
    const { source, clientId } = identity;
    // A document is good anywhere, but issuers that share its redirect URI can be told apart only by `iss`.
    if (source === "config" || !metadata.authorization_response_iss_parameter_supported)
      await this.checkIssuer(clientId, issuer);
    return { source, clientId, authMethods };
  }

  /** A configured client goes only to the configured issuer, or else to the one that first accepted it. */
  async checkIssuer(clientId: string, issuer: string): Promise<void> {
    if (isSameIssuer(issuer, this.configuredIssuer)) return;
    const known = await this.context.store.get(this.#issuerKey(clientId));
    if (known !== undefined && known !== issuer)
      throw new CredentialError(
        'it now names another authorization server than the one that knows its clientId; if that is meant, put it in "issuer" in its credentials',
      );
  }

  async accepted(client: KnownClient, issuer: string): Promise<void> {
    if (client.source === "registration") await this.#keep(client, issuer);
    else await this.context.store.set(this.#issuerKey(client.clientId), issuer);
  }

  async rejected(client: KnownClient, issuer: string): Promise<void> {
    if ((await this.#registered(issuer))?.clientId === client.clientId)
      await this.context.store.delete(this.#registrationKey(issuer));
  }

  async #registered(issuer: string): Promise<KnownClient | undefined> {
    const { store, sealer, clock } = this.context;
    const key = this.#registrationKey(issuer);
    const client = sealer.open<KnownClient>(PURPOSE, key, (await store.get(key)) ?? "");
    return client?.expiresAt && client.expiresAt <= clock.now() ? undefined : client;
  }

  async #register(http: OAuthHttp, metadata: IssuerMetadata, redirectUri: string): Promise<KnownClient> {
    const url = registrationUrlOf(metadata);
    const supported = metadata.token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
    const asked = AUTH_METHODS.find((method) => supported.includes(method)) ?? "none";
    const wanted = { ...clientMetadata(redirectUri), token_endpoint_auth_method: asked };
    const reply = await http.send(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(wanted),
    });
    const { client_id, client_secret, client_secret_expires_at, token_endpoint_auth_method } =
      reply.json ?? {};
    if (reply.status >= 300 || typeof client_id !== "string")
      throw new OAuthRefusal("to register the gateway", reply.status, reply.json?.error);
    const method = typeof token_endpoint_auth_method === "string" ? token_endpoint_auth_method : asked;
    if (!AUTH_METHODS.includes(method))
      throw new CredentialError(
        "its authorization server registered the gateway with an unknown way to authenticate",
      );
    const client: KnownClient = {
      source: "registration",
      clientId: client_id,
      clientSecret: typeof client_secret === "string" && method !== "none" ? client_secret : undefined,
      authMethods: [method],
      expiresAt: Number(client_secret_expires_at) * 1000 || undefined,
    };
    await this.#keep(client, metadata.issuer, UNPROVEN_MS);
    return client;
  }

  #keep(client: KnownClient, issuer: string, ttlMs?: number): Promise<void> {
    const key = this.#registrationKey(issuer);
    return this.context.store.set(key, this.context.sealer.seal(PURPOSE, key, client), ttlMs);
  }

  #registrationKey(issuer: string): string {
    return `oauth-client:${digest(issuer, this.context.baseUrl(), this.server)}`;
  }

  #issuerKey(clientId: string): string {
    return `oauth-issuer:${digest(this.server, clientId)}`;
  }
}
