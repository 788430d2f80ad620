import { z } from "zod";
import { text, type Loaded } from "../../config/reader/fields.js";
import type { HttpEndpoint } from "../../net/config.js";
import { parsePrivateKey } from "../../config/reader/pem.js";
import { Section, type SectionOf } from "../../config/reader/section.js";
import { checkIssuer, checkSecureUrl, isSecureUrl, parseWebUrl } from "../../config/reader/web-url.js";
import type { AuthSetting } from "../config.js";
import { CLIENT_KEYS, scopes } from "../oidc/config.js";

const allowHttp = z
  .boolean()
  .default(false)
  .describe("Send tokens to a plain http server, on a network that encrypts them itself.");

const oauthClient = {
  type: text.describe("The kind of credentials."),
  ...CLIENT_KEYS,
  privateKey: text.optional().describe("That client's private key as PEM text, in place of a secret."),
  keyId: text.optional().describe("The id under which that key is registered."),
  issuer: text.optional().describe("The identifier of the authorization server that knows the client."),
  resource: z
    .union([text, z.literal(false)])
    .optional()
    .describe("The resource indicator, or false to send none. Absent: the server's own."),
  tokenType: text.optional().describe('What the authorization server calls a bearer token, if not "Bearer".'),
  scopes: scopes.default([]).describe("Scopes to ask for. Absent: those that the server asks for."),
  allowHttp,
};

const tokenGrantSchema = z.object({
  ...oauthClient,
  tokenUrl: text.optional().describe("The token endpoint. Absent: discovered."),
  audience: text.optional().describe("The audience to ask for."),
});

const exchangeSchema = tokenGrantSchema.extend({
  grant: z
    .enum(["rfc8693", "onBehalfOf", "identityAssertion"])
    .optional()
    .describe('How to exchange: "rfc8693" (the default), "onBehalfOf" for Entra ID, or "identityAssertion".'),
});

const ownOAuthSchema = z.object({
  ...oauthClient,
  clientMetadataUrl: text.optional().describe("Where the gateway's client metadata document is published."),
  assumePkce: z.boolean().default(false).describe("Go on if the authorization server says nothing of PKCE."),
  authorizationParams: z
    .record(z.string(), z.string())
    .optional()
    .describe("More parameters for the authorization request."),
});

const ownTokenSchema = z.object({
  type: oauthClient.type,
  header: text.optional().describe("The header that carries the token. Absent: Authorization."),
  prefix: z
    .string()
    .regex(/^[\x20-\x7e]*$/, "printable ASCII")
    .optional()
    .describe('What goes before the token. Absent: "Bearer " in Authorization, else nothing.'),
  env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "a variable's name, such as GITHUB_TOKEN")
    .optional()
    .describe("The variable in which a program gets the token."),
  helpUrl: text.optional().describe("Where a person can make such a token."),
  allowHttp,
});

const credentialsSchema = z.object({
  ...exchangeSchema.shape,
  ...ownOAuthSchema.shape,
  ...ownTokenSchema.shape,
  type: z
    .enum(["clientCredentials", "tokenExchange", "oauth", "token"])
    .describe('It is "clientCredentials", "tokenExchange", "oauth" or "token".'),
});

const identityHeadersSchema = z.object({
  id: text.optional().describe("The header for the caller's unique id."),
  user: text.optional().describe("The header for the caller's name."),
  groups: text.optional().describe("The header for the caller's groups."),
});

export const CREDENTIAL_KEYS = {
  credentials: credentialsSchema
    .optional()
    .describe("How the gateway or each caller signs in to the server."),
  identityHeaders: identityHeadersSchema.optional().describe("Headers that tell the server who is calling."),
};

const CREDENTIALS = { where: 'in "credentials"', shape: credentialsSchema.shape };
export const IDENTITY_HEADERS = { where: 'in "identityHeaders"', shape: identityHeadersSchema.shape };

/** `allowHttp` matters only while the config is checked. */
type CredentialSettings<Schema extends z.ZodType> = Omit<Loaded<Schema>, "type" | "allowHttp">;

/** A server's `credentials`. */
export type CredentialsConfig = ClientCredentials | TokenExchange | OwnOAuthAccount | OwnToken;

/** With no `issuer`: the one that the upstream names, or for an exchange that of `auth.oidc`. */
export type OAuthClient = CredentialSettings<z.ZodObject<typeof oauthClient>>;

/** One token for the gateway itself, shared by all callers. */
export interface ClientCredentials extends CredentialSettings<typeof tokenGrantSchema> {
  readonly type: "clientCredentials";
}

/**
 * The caller's token is exchanged for one meant for the upstream, by default with the client of `auth.oidc`.
 * For an identity assertion, the client and the issuer are those at the upstream's authorization server.
 */
export interface TokenExchange extends CredentialSettings<typeof exchangeSchema> {
  readonly type: "tokenExchange";
}

/** Each caller signs in to the upstream. With no `clientId`: a client metadata document, else registration. */
export interface OwnOAuthAccount extends CredentialSettings<typeof ownOAuthSchema> {
  readonly type: "oauth";
}

/** Each caller pastes a personal token once. */
export interface OwnToken extends CredentialSettings<typeof ownTokenSchema> {
  readonly type: "token";
  /** In lower case. */
  readonly header: string;
  readonly prefix: string;
}

/** Header names in lower case, by what each says of the caller. */
export type IdentityHeaders = Loaded<typeof identityHeadersSchema>;

type CredentialsSection = SectionOf<typeof CREDENTIALS>;
type CredentialType = CredentialsConfig["type"];
type CredentialKey = keyof typeof CREDENTIALS.shape;

interface CredentialsOptions {
  readonly kind: { readonly markers: readonly string[]; readonly credentialsIn?: "env" | "headers" };
  readonly endpoint: HttpEndpoint | undefined;
  /** Whether `isolation` is "shared". */
  readonly isShared: boolean;
  readonly auth: AuthSetting;
}

/** As `issuer`: the first that the upstream names and that accepts the client. */
const DISCOVER = "discover";

/** The flow's safety, and the terms that a person is shown, rest on these. */
const OWN_PARAMS = [
  "client_id",
  "code_challenge",
  "code_challenge_method",
  "redirect_uri",
  "request",
  "request_uri",
  "resource",
  "response_mode",
  "response_type",
  "scope",
  "state",
];

const SCHEMAS = {
  clientCredentials: tokenGrantSchema,
  tokenExchange: exchangeSchema,
  oauth: ownOAuthSchema,
  token: ownTokenSchema,
} as const;

export function readCredentials(
  server: Section<typeof CREDENTIAL_KEYS>,
  options: CredentialsOptions,
): CredentialsConfig | undefined {
  if (!server.has("credentials")) return undefined;
  const section = Section.open(server.at("credentials"), CREDENTIALS, server.context);
  const type = section?.require("type");
  if (section === undefined || type === undefined) return undefined;

  checkKeys(section, type);
  checkFit(section, type, options);
  checkAddresses(section, options.endpoint);
  if (type === "token") return readOwnToken(section, options.kind);
  const client = readClient(section, type);
  if (type === "oauth")
    return {
      type,
      ...client,
      clientMetadataUrl: readMetadataUrl(section),
      assumePkce: section.get("assumePkce"),
      authorizationParams: readAuthorizationParams(section),
    };
  const { report } = section.context;
  const tokenUrl = checkSecureUrl(section.find("tokenUrl"), "tokenUrl", section.at("tokenUrl"), report);
  const settings = { ...client, tokenUrl, audience: section.find("audience") };
  if (type === "clientCredentials") return { type, ...settings };
  const grant = section.find("grant");
  if (grant === "identityAssertion") checkIdentityAssertion(section, options);
  else checkBorrowedClient(section, tokenUrl, client.issuer, options);
  if (grant === "onBehalfOf") checkOnBehalfOf(section, options);
  return { type, ...settings, grant };
}

function checkOnBehalfOf(section: CredentialsSection, { auth }: CredentialsOptions): void {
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

function checkIdentityAssertion(section: CredentialsSection, { auth }: CredentialsOptions): void {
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

function checkKeys(section: CredentialsSection, type: CredentialType): void {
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

function checkFit(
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

/** The identity provider's client, and its secret, mean nothing to another authorization server. */
function checkBorrowedClient(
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

function checkAddresses(section: CredentialsSection, endpoint: HttpEndpoint | undefined): void {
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

function readIssuer(section: CredentialsSection, type: CredentialType): string | undefined {
  const { report } = section.context;
  const at = section.at("issuer");
  const written = section.find("issuer");
  const isUpstreams = type !== "tokenExchange" || section.find("grant") === "identityAssertion";
  const isDiscovered = isUpstreams && !section.has("tokenUrl");
  if (written === DISCOVER && isDiscovered) return undefined;
  if (section.has("issuer")) return checkIssuer(written, at, report);

  if (isDiscovered && section.has("clientSecret")) {
    const problem = '"issuer" is missing, so the server could choose who is sent "clientSecret"';
    const fix = `add the authorization server's identifier, or "${DISCOVER}" to trust the first that it names`;
    report.error(at, problem, fix);
  } else if (section.has("tokenUrl") && section.has("privateKey")) {
    const fix = "add the authorization server's identifier";
    report.error(at, '"issuer" is missing, and what "privateKey" signs must be addressed to it', fix);
  }
  return undefined;
}

function readResource(section: CredentialsSection): string | false | undefined {
  const resource = section.find("resource");
  if (resource && (!URL.canParse(resource) || resource.includes("#"))) {
    const problem = '"resource" is not an absolute URI without a fragment';
    section.context.report.error(section.at("resource"), problem, "write it as https://mcp.example.com/mcp");
  }
  return resource;
}

function readClient(section: CredentialsSection, type: CredentialType): OAuthClient {
  const { report, secrets } = section.context;
  const proofs = (["clientSecret", "privateKey"] as const).filter((key) => section.has(key));
  if (proofs.length > 1) {
    report.error(
      section.at("privateKey"),
      '"clientSecret" and "privateKey" are both set',
      "keep one of the two",
    );
  } else if (proofs.length === 0 && type === "clientCredentials") {
    report.error(section.at("clientSecret"), '"clientSecret" is missing', 'add it, or "privateKey"');
  }

  const needsId = type === "clientCredentials" || proofs.length > 0;
  const clientId = needsId ? section.require("clientId") : section.find("clientId");
  const clientSecret = section.find("clientSecret");
  const privateKey = section.find("privateKey");
  for (const secret of [clientSecret, privateKey]) if (secret !== undefined) secrets.add(secret);
  if (privateKey !== undefined && parsePrivateKey(privateKey) === undefined) {
    const fix = 'write "${file:path}" for a PEM private key that has no passphrase';
    report.error(section.at("privateKey"), '"privateKey" is not the text of a usable private key', fix);
  }
  if (section.has("keyId") && !section.has("privateKey"))
    report.error(section.at("keyId"), '"keyId" has no effect without "privateKey"', "remove it");
  return {
    clientId,
    clientSecret,
    privateKey,
    keyId: section.find("keyId"),
    issuer: readIssuer(section, type),
    resource: readResource(section),
    tokenType: section.find("tokenType"),
    scopes: section.get("scopes"),
  };
}

function readAuthorizationParams(section: CredentialsSection): Record<string, string> | undefined {
  if (!section.has("authorizationParams")) return undefined;
  const { report, variables } = section.context;
  const params: Record<string, string> = {};
  for (const { name, value } of section.entries("authorizationParams")) {
    if (OWN_PARAMS.includes(name)) {
      const fix = 'remove it; "clientId", "resource" and "scopes" are keys of "credentials"';
      report.error(value, `"authorizationParams" cannot set "${name}", which the gateway decides`, fix);
    } else if (value.type === "string") params[name] = variables.expand(value.value as string, value) ?? "";
    else report.error(value, `"${name}" must be text`, "write it in double quotes");
  }
  return params;
}

function readMetadataUrl(section: CredentialsSection): string | undefined {
  const text = section.find("clientMetadataUrl");
  if (text === undefined) return undefined;
  const url = URL.parse(text);
  // The parsed URL no longer shows dot segments, nor an empty fragment.
  const hasOddPart = url?.username || url?.password || /#|\/(?:\.|%2e){1,2}(?:[/?]|$)/i.test(text);
  if (url?.protocol !== "https:" || url.pathname === "/" || hasOddPart) {
    const problem =
      '"clientMetadataUrl" is not an https URL with a path, and no login, dot segment or fragment';
    section.context.report.error(
      section.at("clientMetadataUrl"),
      problem,
      "write it as https://example.com/client.json",
    );
  }
  return text;
}

function readOwnToken(section: CredentialsSection, kind: CredentialsOptions["kind"]): OwnToken {
  const isInEnv = kind.credentialsIn === "env";
  const { report } = section.context;
  const misplaced: CredentialKey[] = isInEnv ? ["header", "prefix"] : ["env"];
  for (const key of misplaced.filter((each) => section.has(each))) {
    const fix = `remove it; such a server gets the token in "${isInEnv ? "env" : "header"}"`;
    report.error(section.at(key), `"${key}" has no effect on a server with a "${kind.markers[0]}"`, fix);
  }

  const header = section.find("header")?.toLowerCase() ?? "authorization";
  const helpUrl = section.find("helpUrl");
  return {
    type: "token",
    header,
    prefix: section.find("prefix") ?? (header === "authorization" ? "Bearer " : ""),
    env: isInEnv ? section.require("env") : undefined,
    helpUrl: helpUrl && parseWebUrl(helpUrl, "helpUrl", section.at("helpUrl"), report)?.href,
  };
}
