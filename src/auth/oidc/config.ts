import { z } from "zod";
import { text, texts, type Loaded } from "../../config/reader/fields.js";
import { readNetwork, networkSchema } from "../../net/config.js";
import type { ConfigLocation, Report } from "../../config/reader/report.js";
import { Section, type SectionOf } from "../../config/reader/section.js";
import { checkIssuer, checkSecureUrl, isLoopback } from "../../config/reader/web-url.js";

export const scopes = z.array(
  z
    .string()
    .regex(/^[\x21\x23-\x5b\x5d-\x7e]+$/, "one scope per entry, with no spaces, quotes or backslashes"),
);

export const CLIENT_KEYS = {
  clientId: text.optional().describe("The gateway's client id at the authorization server."),
  clientSecret: text.optional().describe("That client's secret."),
};

/** Issuers at which anyone can open an account. The GUID is the tenant of personal Microsoft accounts. */
const OPEN_ISSUERS = new RegExp(
  `^https://(?:${[
    "accounts.google.com",
    "appleid.apple.com",
    "codeberg.org",
    "gitea.com",
    "gitlab.com",
    "huggingface.co",
    "login.microsoftonline.com/(?:consumers|9188040d-6c67-4c5b-b112-36a304b66dad)",
    "login.salesforce.com",
    "slack.com",
    "token.actions.githubusercontent.com/?$",
    "www.facebook.com",
    "www.linkedin.com",
  ]
    .join("|")
    .replaceAll(".", "\\.")})(?:/|$)`,
  "i",
);

const claimValue = z.union([text, z.number(), z.boolean()]);
const claimValues = z.union([claimValue, z.array(claimValue).nonempty()], {
  error: "text, a number, true or false, or a list of those",
});

export const oidcSchema = z.object({
  issuer: text.describe("The identity provider's URL, exactly as in its tokens' iss claim."),
  audience: z
    .union([text, texts.nonempty()], { error: "text, or a list of texts" })
    .optional()
    .describe("What a token's aud claim must name. Absent: the gateway's URL."),
  audienceClaim: text.optional().describe("The claim that stands in for aud in a token that has none."),
  groupsClaim: text.default("groups").describe("The claim, or dotted path, that lists a person's groups."),
  subjectClaim: text.optional().describe("The claim that identifies a person. Absent: sub."),
  userClaim: text.optional().describe("The claim that names a person, beside sub."),
  scopes: scopes.default([]).describe("Scopes that hosts are told to ask for."),
  requiredScopes: scopes.default([]).describe("Scopes without which a token is refused."),
  requireClaims: z
    .record(z.string(), claimValues)
    .optional()
    .describe("Claims that a person must have, each with its value or a list of allowed values."),
  scopeHierarchies: z
    .array(scopes)
    .optional()
    .describe("Lists of scopes, in which each implies those after it."),
  requireAtJwt: z.boolean().optional().describe("Refuse a JWT unless its type is at+jwt, as in RFC 9068."),
  accessTokenClaim: text
    .optional()
    .describe("A claim that the provider puts in access tokens alone, if they have no scope."),
  jwksUrl: text.optional().describe("The provider's signing keys. Absent: discovered."),
  introspectionUrl: text.optional().describe("Where opaque tokens are checked. Absent: discovered."),
  ...CLIENT_KEYS,
  ...networkSchema.shape,
});

const OIDC = { where: 'in "oidc"', shape: oidcSchema.shape };

export interface OidcConfig extends Omit<Loaded<typeof oidcSchema>, "audience" | "requireClaims"> {
  /** A token must name one of these. Empty: the URL of the endpoint that it is presented at, or of `/mcp`. */
  readonly audience: readonly string[];
  readonly requireClaims?: Readonly<Record<string, readonly string[]>>;
}

/** Where the gateway listens. */
export interface OwnAddress {
  readonly host: string;
  readonly publicUrl?: string | undefined;
}

type Oidc = SectionOf<typeof OIDC>;

export function readOidc(auth: Section<{ oidc: z.ZodType }>): OidcConfig | undefined {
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
    ...readRequiredClaims(oidc),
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
export function checkOwnUrl(
  neededBy: string,
  { host, publicUrl }: OwnAddress,
  at: ConfigLocation,
  report: Report,
): void {
  if (publicUrl !== undefined) {
    checkSecureUrl(publicUrl, "publicUrl", at, report);
  } else if (!isLoopback(host)) {
    const problem = `"${neededBy}" is set and "publicUrl" is not, so hosts cannot be told which URL to get a token for`;
    report.error(at, problem, 'add "publicUrl" to "listen"');
  }
}

function readRequiredClaims(oidc: Oidc): Pick<OidcConfig, "requireClaims"> {
  const names = oidc.entries("requireClaims").map(({ name }) => name);
  if (names.length === 0) {
    if (OPEN_ISSUERS.test(oidc.find("issuer") ?? "")) {
      const fix =
        'add "requireClaims" with a claim that only your people have, such as { "hd": "example.com" } at Google';
      oidc.context.report.error(
        oidc.at("issuer"),
        "anyone can open an account at this provider, and so could use the gateway",
        fix,
      );
    }
    return {};
  }
  const shape = Object.fromEntries(names.map((name) => [name, claimValues]));
  const claims = oidc.section("requireClaims", { where: 'in "requireClaims"', shape });
  const valuesOf = (name: string): string[] => [claims.find(name) ?? []].flat().map(String);
  return { requireClaims: Object.fromEntries(names.sort().map((name) => [name, valuesOf(name)])) };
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
