import { parsePrivateKey } from "../../config/reader/pem.js";
import { Section } from "../../config/reader/section.js";
import { checkIssuer, checkSecureUrl, parseWebUrl } from "../../config/reader/web-url.js";
import {
  checkAddresses,
  checkBorrowedClient,
  checkFit,
  checkIdentityAssertion,
  checkKeys,
  checkOnBehalfOf,
} from "./check-credentials.js";
import {
  CREDENTIALS,
  type CREDENTIAL_KEYS,
  type CredentialKey,
  type CredentialsConfig,
  type CredentialsOptions,
  type CredentialsSection,
  type CredentialType,
  type OAuthClient,
  type OwnToken,
} from "./config.js";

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
