import { z } from "zod";
import { tenantTemplateOf } from "../tenants.js";
import type { OAuthHttp } from "./oauth-http.js";
import { CredentialError } from "./errors.js";

const MAX_SHOWN_LENGTH = 200;

const names = z.array(z.string()).nullish();
const issuerSchema = z.object({
  issuer: z.string(),
  token_endpoint: z.string(),
  authorization_endpoint: z.string().nullish(),
  registration_endpoint: z.string().nullish(),
  revocation_endpoint: z.string().nullish(),
  scopes_supported: names,
  code_challenge_methods_supported: names,
  token_endpoint_auth_methods_supported: names,
  client_id_metadata_document_supported: z.boolean().nullish(),
  authorization_response_iss_parameter_supported: z.boolean().nullish(),
});

export type IssuerMetadata = z.infer<typeof issuerSchema> & {
  /** What the document calls its issuer, if that is not `issuer`. Anyone can claim a name: see `confirmedAlias`. */
  readonly alias?: string;
  /** Its document is a template, so each of its tenants answers under a name of its own. */
  readonly isForTenants?: boolean;
};

/** Who named an issuer: the admin, or an upstream's metadata. */
type IssuerSource = "config" | "upstream";

export async function discoverIssuer(
  http: OAuthHttp,
  issuer: string,
  source: IssuerSource,
): Promise<IssuerMetadata> {
  const metadata = await findIssuer(http, issuer, source);
  if (!metadata) throw new CredentialError("its authorization server publishes no metadata");
  return metadata;
}

/**
 * An issuer is known by where its document is, whatever that calls it. So no document can have the gateway
 * treat it as another issuer, and give it that one's client.
 */
export async function findIssuer(
  http: OAuthHttp,
  issuer: string,
  source: IssuerSource,
): Promise<IssuerMetadata | undefined> {
  const document = await documentOf(http, issuer);
  if (!document || isSameIssuer(document.issuer, issuer)) return document;
  const { origin, href } = new URL(issuer);
  const isForTenants =
    document.issuer === tenantTemplateOf(issuer) && isUnder(origin, document.token_endpoint);
  if (isForTenants) return { ...document, issuer, isForTenants };
  if (source === "config") return { ...document, issuer, alias: document.issuer };
  throw new CredentialError(
    `its authorization server's metadata is for another issuer; if you trust that server, put ${withoutSlash(href).slice(0, MAX_SHOWN_LENGTH)} in "issuer" in its credentials`,
  );
}

/** Whether the document of `listed` calls it `issuer`. Nothing else in that document is believed. */
export async function callsItself(http: OAuthHttp, listed: string, issuer: string): Promise<boolean> {
  return isSameIssuer(issuer, (await documentOf(http, listed))?.issuer);
}

/**
 * The alias, if a code from that issuer would go to its own token endpoint. Otherwise an answer that bears its
 * name is a mix-up (RFC 9207).
 */
export async function confirmedAlias(
  http: OAuthHttp,
  { alias, token_endpoint: tokenUrl }: IssuerMetadata,
): Promise<string | undefined> {
  if (alias === undefined) return undefined;
  try {
    const own = await documentOf(http, alias);
    return (own ? own.token_endpoint === tokenUrl : isUnder(alias, tokenUrl)) ? alias : undefined;
  } catch (error) {
    // Most such servers send no `iss`, and need no alias.
    if (error instanceof CredentialError) return undefined;
    throw error;
  }
}

function isUnder(base: string, address: string): boolean {
  return URL.parse(address)?.href.startsWith(`${withoutSlash(base)}/`) ?? false;
}

async function documentOf(http: OAuthHttp, issuer: string): Promise<IssuerMetadata | undefined> {
  const { origin, pathname } = http.guard.check(issuer);
  if (issuer.includes("?"))
    throw new CredentialError("the identifier of its authorization server has a query");
  const path = withoutSlash(pathname);
  return firstIssuerDocument(http, [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`,
  ]);
}

/** Every location describes the same issuer, so one that fails does not end the search. */
async function firstIssuerDocument(
  http: OAuthHttp,
  locations: string[],
): Promise<IssuerMetadata | undefined> {
  let problem: CredentialError | undefined;
  for (const location of new Set(locations)) {
    const { status, json, outage } = await http.ask(location);
    const document = status === 200 ? issuerSchema.safeParse(json).data : undefined;
    if (document) return document;
    problem ??= outage;
  }
  if (problem) throw problem;
  return undefined;
}

export const withoutSlash = (text: string): string => text.replace(/\/$/, "");

/**
 * A final slash is dropped to make the well-known URL (RFC 8414, 3.1), so both spellings have one document.
 * Only for finding that document: an `iss` is held to the spelling in it.
 */
export function isSameIssuer(one: string, other: string | undefined): boolean {
  return other !== undefined && withoutSlash(one) === withoutSlash(other);
}
