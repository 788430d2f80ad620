import type { NetworkSettings } from "../../../net/config.js";
import type { Failure } from "../../../protocol/outcome.js";
import { adviseOnUrl } from "../http/advice.js";
import { HttpClient } from "../http/client.js";
import { HTTP_DEFAULTS } from "../http/config.js";
import type { Advice, UpstreamKind } from "../kind.js";
import { OPENAPI_KEYS, readOpenApi, type OpenApiSettings } from "./config.js";
import { DescriptionSource } from "./description-source.js";
import { OpenApiTransport } from "./transport.js";

export const openApi: UpstreamKind<typeof OPENAPI_KEYS, NetworkSettings> = {
  type: "openapi",
  markers: ["openapi"],
  purpose: "to call a REST API",
  keys: OPENAPI_KEYS,
  restrictingKeys: ["includeTags", "excludeTags", "includeMethods"],
  defaults: HTTP_DEFAULTS,
  credentialsIn: "headers",
  // The gateway writes the annotations itself, from each operation's method.
  implies: { era: "modern", trustAnnotations: true },
  read(entry, { defaults }) {
    const settings = readOpenApi(entry, defaults);
    if (!settings) return undefined;
    const { endpoint, description } = settings;
    const headers = Object.entries(endpoint.headers).map(([name, value]) => `${name}=${value}`);
    return {
      type: "openapi",
      traits: {
        startsProcess: false,
        canBeStateless: true,
        differsByCaller: false,
        isLegacyOnly: false,
        ignoresCapabilities: true,
        listsLocally: true,
      },
      endpoint,
      destinations: [endpoint.url],
      givenValues: typeof description === "string" ? headers : [...headers, description.url],
      fingerprintInput: { settings: { type: "openapi", ...settings } },
      advise: (failure, hasCredentials) => advise(settings, failure, hasCredentials),
      opener(context) {
        const source = new DescriptionSource(settings, context);
        return (receiver, credentials) => {
          const route = context.outbound.routeTo(new URL(endpoint.url), endpoint);
          const client = new HttpClient(endpoint, route, credentials, context.clock);
          return new OpenApiTransport(source, client, context, credentials, receiver);
        };
      },
    };
  },
};

function advise(
  { endpoint, description }: OpenApiSettings,
  failure: Failure,
  hasCredentials: boolean,
): Advice | undefined {
  const { reason } = failure;
  if (!reason.startsWith("its description")) return adviseOnUrl(endpoint, failure, hasCredentials);
  if (reason.includes("puts the API at")) return ["wrong_url", 'if that address is right, put it in "url"'];
  if (/\(HTTP 40[13]/.test(reason))
    return ["failed", 'give "headers" that may read the description, or save it in a file and name that'];
  const [code, fix = ""] =
    (typeof description === "object" && adviseOnUrl(description, failure, false)) || [];
  if (code && code !== "wrong_url") return [code, fix.replace('"url"', '"openapi"')];
  return ["wrong_url", 'have "openapi" name the JSON or YAML of a valid description'];
}
