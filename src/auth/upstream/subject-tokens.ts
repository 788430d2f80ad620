import { readJwt } from "../oidc/jwt.js";
import type { ProviderTokens } from "../oidc/sign-in.js";
import { ProviderUnavailable } from "../rejection.js";
import type { CredentialContext } from "./context.js";
import { CredentialError } from "./errors.js";

const ID_TOKEN = "urn:ietf:params:oauth:token-type:id_token";
const REFRESH_TOKEN = "urn:ietf:params:oauth:token-type:refresh_token";
const MARGIN_MS = 60_000;
const SIGN_IN =
  "it needs your sign-in with the identity provider, which the gateway does not have or which has expired; sign your host in at the gateway again";

/** The provider's access token for someone who signed in at the gateway. */
export async function storedAccessTokenOf({ people }: CredentialContext, callerId: string): Promise<string> {
  return (await required(people?.().tokensOf(callerId))).accessToken;
}

/** Their ID token. A provider need not renew that at a refresh, and then takes the refresh token in its place. */
export async function identityTokenOf(
  { people, clock }: CredentialContext,
  callerId: string,
): Promise<{ token: string; type: string }> {
  const isFresh = async ({ idToken = "" }: ProviderTokens): Promise<boolean> =>
    Number((await readJwt(idToken))?.claims.exp) * 1000 > clock.now() + MARGIN_MS;
  const current = (maxAgeMs?: number): Promise<ProviderTokens> =>
    required(
      people?.()
        .current(callerId, maxAgeMs)
        .then((person) => person?.tokens),
    );
  let tokens = await current();
  if (tokens.idToken !== undefined && !(await isFresh(tokens))) tokens = await current(0);
  if (await isFresh(tokens)) return { token: tokens.idToken!, type: ID_TOKEN };
  if (tokens.refreshToken === undefined) throw new CredentialError(SIGN_IN);
  return { token: tokens.refreshToken, type: REFRESH_TOKEN };
}

async function required(finding: Promise<ProviderTokens | undefined> | undefined): Promise<ProviderTokens> {
  const tokens = await finding?.catch((error: unknown) => {
    throw error instanceof ProviderUnavailable ? new CredentialError(error.message, "unreachable") : error;
  });
  if (!tokens) throw new CredentialError(SIGN_IN);
  return tokens;
}
