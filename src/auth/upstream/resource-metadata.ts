import { z } from "zod";
import type { HttpEndpoint } from "../../net/config.js";
import { isTenantOf } from "../tenants.js";
import type { Challenge } from "./challenge.js";
import type { OAuthClient } from "./config.js";
import { isSameIssuer, withoutSlash } from "./issuer-metadata.js";
import type { OAuthHttp } from "./oauth-http.js";
import { CredentialError } from "./errors.js";

const WELL_KNOWN = "/.well-known/oauth-protected-resource";

const schema = z.object({
  // GitLab has published a list.
  resource: z.union([z.string().transform((one) => [one]), z.array(z.string()).nonempty()]),
  authorization_servers: z.tuple([z.string()], z.string()),
  scopes_supported: z.array(z.string()).nullish(),
});

export type ResourceMetadata = Omit<z.infer<typeof schema>, "resource"> & { readonly resource: string };

/** A URL that may hold the metadata, and the identifiers that it can speak for. */
type MetadataLocation = readonly [url: string, resources: readonly string[]];

/** A query is left out, since it may hold a secret, and a person's browser sees this. */
function canonicalUri(address: string): string {
  const { origin, pathname } = new URL(address);
  return pathname === "/" ? origin : origin + pathname;
}

/** What to send as `resource`. */
export function indicatorOf(
  { resource }: OAuthClient,
  upstream: HttpEndpoint,
  found?: ResourceMetadata,
): string | undefined {
  return resource === false ? undefined : (resource ?? found?.resource ?? canonicalUri(upstream.url));
}

export function lists({ authorization_servers }: ResourceMetadata, issuer: string): boolean {
  return authorization_servers.some((each) => isSameIssuer(each, issuer) || isTenantOf(each, issuer));
}

/**
 * Undefined if the upstream publishes none. A document for another resource is never used, or an upstream
 * could have the gateway fetch it a token that is good for another server.
 */
export async function findResourceMetadata(
  http: OAuthHttp,
  upstream: HttpEndpoint,
  config: OAuthClient,
  { metadataUrl }: Challenge,
): Promise<ResourceMetadata | undefined> {
  const addresses = upstream.urls ?? [upstream.url];
  const requested = addresses.filter((url) => !new URL(url).search).flatMap(spellingsOf);
  // A challenge may lead only to the URL requested (RFC 9728, 3.3), and the SDKs' often leads to the origin.
  // That document is then set aside, and counts only if the well-known places lead to it too.
  const pointed: MetadataLocation[] = metadataUrl ? [[metadataUrl, requested]] : [];
  let another: string | undefined;
  for (const [url, resources] of [...pointed, ...wellKnownLocations(upstream.url, addresses)]) {
    const { status, json } = await http.send(url);
    const found = status === 200 ? schema.safeParse(json).data : undefined;
    const resource = found?.resource.find((each) => resources.includes(each) || each === config.resource);
    if (found && resource !== undefined) return { ...found, resource };
    another ??= found?.resource[0];
    if (metadataUrl && another === undefined)
      throw new CredentialError("its protected resource metadata cannot be read");
  }
  if (another === undefined) return undefined;
  // Any other value is the upstream's own text, which may hold a secret or name another's server.
  const isNear = `${canonicalUri(upstream.url)}/`.startsWith(another);
  throw new CredentialError(
    `its protected resource metadata is for another resource than its url; if ${isNear ? another : "that"} is meant, put it in "resource" in its credentials`,
  );
}

/** An origin is requested in the same way with and without its slash. */
function spellingsOf(address: string): string[] {
  const uri = canonicalUri(address);
  return new URL(uri).pathname === "/" ? [uri, `${uri}/`] : [uri];
}

/** The endpoint's own path, then that without a final slash, then the root. Each may speak for the endpoint. */
function wellKnownLocations(address: string, addresses: readonly string[]): MetadataLocation[] {
  const { origin } = new URL(address);
  const own = canonicalUri(address);
  return [...new Set([own, withoutSlash(own), origin])].map((identifier) => [
    origin + WELL_KNOWN + identifier.slice(origin.length),
    [identifier, ...addresses].flatMap(spellingsOf),
  ]);
}
