import { isDocumentId, type HostClient } from "./clients.js";
import { OAuthRequestError } from "./errors.js";
import { endpointOf, parameterOf, requireParameter } from "./parameters.js";
import { shortDigest } from "./records.js";
import { matchesRedirectUri } from "./redirect-uris.js";

/** It waits in a cookie while the person is at the provider. */
const MAX_STATE_BYTES = 1_024;
const S256_CHALLENGE = /^[\w-]{43}$/;

/** Where the answer to a host goes. */
export interface ReturnAddress {
  readonly redirectUri: string;
  readonly state: string | undefined;
}

/** What a host has asked for, checked. It is plain data, so it survives being sealed. */
export interface HostRequest extends ReturnAddress {
  readonly clientDigest: string;
  readonly name: string;
  /** The URL of the host's metadata document, if it has one. */
  readonly document: string | undefined;
  readonly challenge: string;
  readonly endpoint: string | undefined;
}

/** Until this has passed, no answer may be sent anywhere. */
export function readReturnAddress(query: URLSearchParams, { redirectUris }: HostClient): ReturnAddress {
  const only = redirectUris.length === 1 ? redirectUris[0] : undefined;
  const redirectUri = parameterOf(query, "redirect_uri") ?? only ?? "";
  if (!redirectUris.some((registered) => matchesRedirectUri(registered, redirectUri)))
    throw new OAuthRequestError("invalid_request", "The redirect_uri is not one that this host registered");
  const state = parameterOf(query, "state");
  if (state && Buffer.byteLength(JSON.stringify(state)) - 2 > MAX_STATE_BYTES)
    throw new OAuthRequestError("invalid_request", `The state is longer than ${MAX_STATE_BYTES} bytes`);
  return { redirectUri, state };
}

/** `scope` is not read: the scopes that rules match come from the provider alone. */
export function readHostRequest(
  query: URLSearchParams,
  { id, name }: HostClient,
  address: ReturnAddress,
  baseUrl: string,
): HostRequest {
  if (requireParameter(query, "response_type") !== "code")
    throw new OAuthRequestError("unsupported_response_type", "response_type must be code");
  const challenge = requireParameter(query, "code_challenge");
  if (parameterOf(query, "code_challenge_method") !== "S256" || !S256_CHALLENGE.test(challenge))
    throw new OAuthRequestError(
      "invalid_request",
      "code_challenge must be made by the code_challenge_method S256",
    );
  const document = isDocumentId(id) ? id : undefined;
  const endpoint = endpointOf(query, baseUrl);
  return { ...address, clientDigest: shortDigest(id), name, document, challenge, endpoint };
}

/** Every answer names its issuer, so that a host cannot be led to take it for another's (RFC 9207). */
export function answerUrl(
  { redirectUri, state }: ReturnAddress,
  issuer: string,
  answer: string | OAuthRequestError,
): string {
  const result: Record<string, string> =
    typeof answer === "string" ? { code: answer } : { error: answer.code, error_description: answer.message };
  const query = new URLSearchParams({ ...result, ...(state !== undefined && { state }), iss: issuer });
  return `${redirectUri}${redirectUri.includes("?") ? "&" : "?"}${query.toString()}`;
}
