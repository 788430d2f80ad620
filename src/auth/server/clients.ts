import { hash, randomBytes } from "node:crypto";
import { z } from "zod";
import { OAuthRequestError } from "./errors.js";
import { parameterOf } from "./parameters.js";
import { isUsableRedirectUri } from "./redirect-uris.js";

export const AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"];
export const GRANT_TYPES = ["authorization_code", "refresh_token"];

const PREFIX = "mfc_";
/** It must fit in a URL, behind any proxy. */
const MAX_ID_LENGTH = 2_048;
const MAX_NAME_LENGTH = 80;
const UNKNOWN_CLIENT = "The client_id is not one that this gateway gave out. Register again";
const DOCUMENTS_OFF =
  'This gateway has "metadataDocuments" off, so a host must register. Remove the gateway from your host, and add it again';

/** A host, as it describes itself. Nobody has vouched for the name. */
export interface HostClient {
  readonly id: string;
  readonly name: string;
  readonly redirectUris: readonly string[];
}

export const clientMetadata = z.object({
  client_name: z.string().nullish(),
  redirect_uris: z.array(z.string()).nonempty(),
  token_endpoint_auth_method: z.string().nullish(),
});

const registration = z.tuple([
  z
    .string()
    .describe("Tells apart two hosts that describe themselves alike. With a secret, it is its digest."),
  z.boolean().describe("Whether it has a secret."),
  z.string().describe("Its name."),
  z.array(z.string().refine(isUsableRedirectUri)),
]);

/**
 * RFC 7591. The id holds the registration itself, so nothing is stored, and nothing can be filled or pushed out.
 * It needs no seal: anyone may register anything, and an id that is altered is another client, with no grants.
 */
export function registerClient(body: unknown, now: number): { client: HostClient; answer: object } {
  const parsed = clientMetadata.safeParse(body);
  if (!parsed.success) {
    const field = String(parsed.error.issues[0]?.path[0] ?? "The JSON object");
    const code = field === "redirect_uris" ? "invalid_redirect_uri" : "invalid_client_metadata";
    throw new OAuthRequestError(code, `${field} is missing or not valid`);
  }
  const { client_name, redirect_uris } = parsed.data;
  if (!redirect_uris.every(isUsableRedirectUri)) {
    const rule = "A redirect URI must be https, http on loopback or a program's own scheme, with no fragment";
    throw new OAuthRequestError("invalid_redirect_uri", rule);
  }
  const method = parsed.data.token_endpoint_auth_method ?? "none";
  if (!AUTH_METHODS.includes(method)) {
    const rule = `token_endpoint_auth_method must be one of ${AUTH_METHODS.join(", ")}`;
    throw new OAuthRequestError("invalid_client_metadata", rule);
  }
  const secret = method === "none" ? undefined : randomBytes(32).toString("base64url");
  const name = displayNameOf(client_name);
  const mark = secret ? digestOf(secret) : randomBytes(12).toString("base64url");
  const content: z.infer<typeof registration> = [mark, secret !== undefined, name, redirect_uris];
  const id = PREFIX + Buffer.from(JSON.stringify(content)).toString("base64url");
  if (id.length > MAX_ID_LENGTH)
    throw new OAuthRequestError("invalid_redirect_uri", "The redirect URIs are too many or too long");
  const answer = {
    client_id: id,
    client_id_issued_at: Math.floor(now / 1000),
    ...(secret && { client_secret: secret, client_secret_expires_at: 0 }),
    client_name: name,
    redirect_uris,
    token_endpoint_auth_method: method,
    grant_types: GRANT_TYPES,
    response_types: ["code"],
  };
  return { client: { id, name, redirectUris: redirect_uris }, answer };
}

export function registeredClient(id: string): HostClient {
  if (isDocumentId(id)) throw new OAuthRequestError("invalid_client", DOCUMENTS_OFF);
  const [, , name, redirectUris] = registrationIn(id);
  return { id, name: displayNameOf(name), redirectUris };
}

/** Whether the id is the URL of a client ID metadata document. */
export function isDocumentId(id: string): boolean {
  return id.startsWith("https://");
}

/** Gives the id of the client that a request to the token or revocation endpoint is from. */
export function authenticateClient(form: URLSearchParams, authorization = ""): string {
  const basic = basicCredentialsIn(authorization);
  const named = parameterOf(form, "client_id");
  const id = basic?.id ?? named;
  if (id === undefined || (named !== undefined && named !== id))
    throw new OAuthRequestError("invalid_client", "The request must name one client_id");
  if (isDocumentId(id)) return id;
  const [mark, hasSecret] = registrationIn(id);
  if (hasSecret && digestOf(basic?.secret ?? parameterOf(form, "client_secret") ?? "") !== mark)
    throw new OAuthRequestError("invalid_client", "The client_secret is missing or wrong");
  return id;
}

/** Without the characters that hide or reorder text. */
export function displayNameOf(name: string | null | undefined): string {
  const visible = (name ?? "").replaceAll(/\s+/g, " ").replaceAll(/\p{C}/gu, "").trim();
  return Array.from(visible).slice(0, MAX_NAME_LENGTH).join("") || "An unnamed host";
}

function registrationIn(id: string): z.infer<typeof registration> {
  if (!id.startsWith(PREFIX) || id.length > MAX_ID_LENGTH)
    throw new OAuthRequestError("invalid_client", UNKNOWN_CLIENT);
  try {
    return registration.parse(JSON.parse(Buffer.from(id.slice(PREFIX.length), "base64url").toString()));
  } catch {
    throw new OAuthRequestError("invalid_client", UNKNOWN_CLIENT);
  }
}

function basicCredentialsIn(authorization: string): { id: string; secret: string } | undefined {
  const encoded = /^basic +(\S+)$/i.exec(authorization)?.[1];
  if (!encoded) return undefined;
  try {
    const [, id, secret] = /^(.*):([^:]*)$/.exec(atob(encoded))!;
    return { id: decodeURIComponent(id!), secret: decodeURIComponent(secret!) };
  } catch {
    throw new OAuthRequestError("invalid_client", "The Authorization header cannot be read");
  }
}

function digestOf(secret: string): string {
  return hash("sha256", secret, "base64url");
}
