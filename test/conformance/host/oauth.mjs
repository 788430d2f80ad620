// What an operator writes, and a user does, in the OAuth client scenarios.
import { Browser } from "../../credentials/browser.mjs";

/** More than any scenario allows, so that it is the gateway that must stop asking. */
const MAX_LINKS = 6;

/** Their servers misbehave, and the gateway must end with a refusal. */
const MUST_BE_REFUSED = new Set(
  [
    "scope-retry-limit",
    "resource-mismatch",
    "iss-supported-missing",
    "iss-wrong-issuer",
    "iss-unexpected",
    "iss-normalized",
    "metadata-issuer-mismatch",
  ].map((name) => `auth/${name}`),
);

function issuerFor(scenario, context, url) {
  if (scenario.startsWith("auth/2025-03-26")) return new URL(url).origin;
  // The client credentials scenario gives a secret, and does not say whose it is.
  return context.issuer ?? (context.client_secret && "discover");
}

export function credentialsFor(scenario, context, url) {
  if (!scenario.startsWith("auth/")) return undefined;
  return {
    type: scenario.includes("client-credentials") ? "clientCredentials" : "oauth",
    ...(context.idp_id_token && { type: "tokenExchange", grant: "identityAssertion" }),
    clientId: context.client_id,
    clientSecret: context.client_secret,
    issuer: issuerFor(scenario, context, url),
    assumePkce: scenario === "auth/2025-03-26-oauth-endpoint-fallback" || undefined,
    privateKey: context.private_key_pem,
    // The suite wants this very address, and never fetches it.
    clientMetadataUrl:
      scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : undefined,
  };
}

/** Calls the first tool, following each link, until one of the upstream's own works. Gives any refusal. */
async function useUpstream(client) {
  const browser = new Browser();
  for (let links = 0; links < MAX_LINKS; links++) {
    const [{ name = "test-tool" } = {}] = (await client.listTools()).tools;
    const { isError, content } = await client.callTool({ name, arguments: {} });
    const [link] = /http:\S+\/connect\?\S+/.exec(content[0].text) ?? [];
    if (!link) return isError ? content[0].text : undefined;
    const offer = await browser.open(link);
    const page = offer.status === 200 ? await browser.submit(offer, "/connect") : offer;
    if (page.status !== 200) return page.text;
  }
  throw new Error("The gateway never stops asking the user to connect.");
}

export async function driveOAuth(client, scenario) {
  const refusal = await useUpstream(client).catch((error) => {
    // A list that is refused is a JSON-RPC error.
    if (error.data?.code === "needs_credentials") return error.message;
    throw error;
  });
  if (MUST_BE_REFUSED.has(scenario) !== (refusal !== undefined))
    throw new Error(refusal ?? "The call worked, and should have been refused.");
}
