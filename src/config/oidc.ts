import { readNetwork } from "../net/config.js";
import type { ListenConfig } from "./config.js";
import type { OidcConfig } from "./identity-config.js";
import type { ConfigLocation, Report } from "./reader/report.js";
import { Section, type SectionOf } from "./reader/section.js";
import { type AUTH, OIDC } from "./sections.js";
import { checkIssuer, checkSecureUrl, isLoopback } from "./reader/web-url.js";

type Oidc = SectionOf<typeof OIDC>;

export function readOidc(auth: SectionOf<typeof AUTH>): OidcConfig | undefined {
  const oidc = auth.has("oidc") ? Section.open(auth.at("oidc"), OIDC, auth.context) : undefined;
  if (oidc === undefined) return undefined;
  const { report, secrets } = oidc.context;
  const readUrl = (key: "jwksUrl" | "introspectionUrl"): string | undefined =>
    checkSecureUrl(oidc.find(key), key, oidc.at(key), report);

  checkCompanions(oidc);
  const clientSecret = oidc.find("clientSecret");
  if (clientSecret !== undefined) secrets.add(clientSecret);
  return {
    // A missing issuer has been reported. Going on spares false errors about what depends on "oidc".
    issuer: checkIssuer(oidc.require("issuer"), oidc.at("issuer"), report) ?? "",
    audience: [oidc.find("audience") ?? []].flat(),
    audienceClaim: oidc.find("audienceClaim"),
    groupsClaim: oidc.get("groupsClaim"),
    subjectClaim: oidc.find("subjectClaim"),
    userClaim: oidc.find("userClaim"),
    scopes: oidc.get("scopes"),
    requiredScopes: oidc.get("requiredScopes"),
    scopeHierarchies: oidc.find("scopeHierarchies"),
    requireAtJwt: oidc.find("requireAtJwt"),
    accessTokenClaim: oidc.find("accessTokenClaim"),
    jwksUrl: readUrl("jwksUrl"),
    introspectionUrl: readUrl("introspectionUrl"),
    clientId: oidc.find("clientId"),
    clientSecret,
    ...readNetwork(oidc),
  };
}

/** The gateway's URL is its resource identifier and begins its redirect URI, so OAuth requires https of it. */
export function checkOwnUrl({ host, publicUrl }: ListenConfig, at: ConfigLocation, report: Report): void {
  if (publicUrl !== undefined) {
    checkSecureUrl(publicUrl, "publicUrl", at, report);
  } else if (!isLoopback(host)) {
    const problem =
      '"oidc" is set and "publicUrl" is not, so hosts cannot be told which URL to get a token for';
    report.error(at, problem, 'add "publicUrl" to "listen"');
  }
}

function checkCompanions(oidc: Oidc): void {
  const { report } = oidc.context;
  if (oidc.has("clientSecret") && !oidc.has("clientId")) {
    report.error(oidc.at("clientSecret"), '"clientSecret" is set, and "clientId" is not', 'add "clientId"');
  }
  if (oidc.has("audienceClaim") && !oidc.has("audience")) {
    const fix = 'add "audience", with the values that this claim may have';
    report.error(oidc.at("audienceClaim"), '"audienceClaim" is set, and "audience" is not', fix);
  }
  if (oidc.has("introspectionUrl") && !oidc.has("clientSecret")) {
    const problem = '"introspectionUrl" is set, and the gateway has no secret to sign in there with';
    report.error(oidc.at("introspectionUrl"), problem, 'add "clientId" and "clientSecret"');
  }
}
