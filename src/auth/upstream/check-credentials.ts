import type { HttpEndpoint } from "../../net/config.js";
import { isSecureUrl } from "../../config/reader/web-url.js";
import {
  CREDENTIALS,
  SCHEMAS,
  type CredentialKey,
  type CredentialsOptions,
  type CredentialsSection,
  type CredentialType,
} from "./config.js";

export function checkKeys(section: CredentialsSection, type: CredentialType): void {
  const fitting = Object.keys(SCHEMAS[type].shape);
  for (const key of Object.keys(CREDENTIALS.shape) as CredentialKey[]) {
    if (!section.has(key) || fitting.includes(key)) continue;
    const problem = `"${key}" does not go with credentials of type "${type}"`;
    section.context.report.error(
      section.at(key),
      problem,
      `remove it; this type takes: ${fitting.join(", ")}`,
    );
  }
}

export function checkFit(
  section: CredentialsSection,
  type: CredentialType,
  { kind, isShared, auth }: CredentialsOptions,
): void {
  const fail = (problem: string, fix: string): void =>
    section.context.report.error(section.at("type"), `credentials of type "${type}" ${problem}`, fix);
  const oidc = typeof auth === "object" ? auth.oidc : undefined;

  if (kind.credentialsIn === undefined) {
    fail(`have no effect on a server with a "${kind.markers[0]}"`, "remove them");
  } else if (kind.credentialsIn === "env" && type !== "token") {
    fail('are for a server with a "url"', 'give a program its credential in "env", or use the type "token"');
  }
  if (type === "clientCredentials") return;
  if (isShared) {
    fail(`are each caller's own, but "isolation" is "shared"`, 'set "isolation": "caller" on this server');
  }
  if (type === "tokenExchange") {
    if (oidc === undefined) {
      fail(
        `exchange the caller's token, but "auth" has no "oidc"`,
        'add "oidc" to "auth", or use another type',
      );
    } else if (oidc.clientId === undefined && !section.has("clientId")) {
      fail("need a client to ask as", 'add "clientId" and "clientSecret", here or to "oidc"');
    }
  } else if (auth === "none") {
    fail(
      'need callers told apart, but "auth" is "none": anyone could use the account',
      'give "auth" keys or "oidc"',
    );
  } else if (oidc !== undefined && oidc.clientId === undefined) {
    const fix = 'register the gateway with the identity provider, and add its "clientId" to "oidc"';
    fail('are connected in a browser, which cannot sign in without a "clientId" in "oidc"', fix);
  }
}

export function checkAddresses(section: CredentialsSection, endpoint: HttpEndpoint | undefined): void {
  const fail = (problem: string, fix: string): void =>
    section.context.report.error(section.at("type"), problem, fix);
  const urls = endpoint ? (endpoint.urls ?? [endpoint.url]) : [];
  const addresses = urls.map((url) => new URL(url));
  if (!section.get("allowHttp") && !addresses.every(isSecureUrl)) {
    const fix = 'use https, or add "allowHttp": true here if the network encrypts traffic itself';
    fail("this server has an http URL, so anyone on the way could read its tokens", fix);
  }
  if (addresses.some(({ searchParams }) => searchParams.has("access_token")))
    fail('this server has "credentials", and its URL holds an access_token too', "remove it from the URL");
}

/** The identity provider's client, and its secret, mean nothing to another authorization server. */
export function checkBorrowedClient(
  section: CredentialsSection,
  tokenUrl: string | undefined,
  issuer: string | undefined,
  { auth }: CredentialsOptions,
): void {
  const oidc = typeof auth === "object" ? auth.oidc : undefined;
  if (oidc?.clientId === undefined || section.has("clientId")) return;
  const isElsewhere = {
    issuer: issuer !== undefined && issuer !== oidc.issuer,
    tokenUrl: tokenUrl !== undefined && URL.parse(tokenUrl)?.origin !== URL.parse(oidc.issuer)?.origin,
  };
  const key = (["issuer", "tokenUrl"] as const).find((each) => isElsewhere[each]);
  if (key === undefined) return;
  const problem = `"${key}" is not at the identity provider, so the client of "oidc" cannot be used there`;
  section.context.report.error(section.at(key), problem, 'add "clientId" and "clientSecret" here');
}

export function checkOnBehalfOf(section: CredentialsSection, { auth }: CredentialsOptions): void {
  const { report } = section.context;
  const oidc = typeof auth === "object" ? auth.oidc : undefined;
  if (section.get("scopes").length === 0) {
    const fix = 'add the scopes of the server\'s API, such as ["api://APPLICATION_ID/.default"]';
    report.error(section.at("scopes"), 'the grant "onBehalfOf" needs "scopes"', fix);
  }
  for (const key of (["audience", "resource"] as const).filter((each) => section.has(each)))
    report.error(
      section.at(key),
      `the grant "onBehalfOf" has no "${key}"`,
      'remove it; "scopes" names the API',
    );
  if (section.has("clientId") ? !section.has("clientSecret") : oidc && oidc.clientSecret === undefined) {
    const fix = 'add it beside the "clientId"; Entra ID does not take a "privateKey" without its certificate';
    report.error(section.at("grant"), 'the grant "onBehalfOf" needs a "clientSecret"', fix);
  }
}

export function checkIdentityAssertion(section: CredentialsSection, { auth }: CredentialsOptions): void {
  const fail = (key: CredentialKey, problem: string, fix: string): void =>
    section.context.report.error(section.at(key), `the grant "identityAssertion" ${problem}`, fix);
  if (typeof auth === "object" && !auth.oauthServer)
    fail("grant", "needs people to sign in at the gateway", 'add "oauthServer": true to "auth"');
  if (!section.has("clientId"))
    fail("grant", 'needs a "clientId"', "add the gateway's client at the server's authorization server");
  if (section.has("tokenUrl") && !section.has("issuer"))
    fail("tokenUrl", 'needs an "issuer" beside "tokenUrl"', "add the authorization server's identifier");
  if (section.has("audience"))
    fail("audience", 'has no "audience"', 'remove it; the audience is the "issuer"');
}
