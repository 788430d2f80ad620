import type { HttpEndpoint, NetworkSettings } from "../../../net/config.js";
import type { Route } from "../../../net/route.js";
import type { Traits, TransportConfig, UpstreamKind } from "../kind.js";
import type { Receiver, Transport } from "../transport.js";
import { adviseOnUrl } from "./advice.js";
import { HttpClient } from "./client.js";
import { HTTP_DEFAULTS, HTTP_KEYS, readEndpoint } from "./config.js";
import type { HttpSetup } from "./setup.js";

/** What sets one kind that is reached over HTTP apart from the others. */
export interface HttpVariant extends Pick<UpstreamKind, "type" | "typeAliases"> {
  readonly traits: Pick<Traits, "canBeStateless" | "isLegacyOnly">;
  readonly fallback?: HttpVariant;
  open(setup: HttpSetup, receiver: Receiver): Transport;
}

export function httpKind(variant: HttpVariant): UpstreamKind<typeof HTTP_KEYS, NetworkSettings> {
  return {
    type: variant.type,
    typeAliases: variant.typeAliases,
    markers: ["url", "urls"],
    purpose: "to reach a server over HTTP",
    keys: HTTP_KEYS,
    defaults: HTTP_DEFAULTS,
    credentialsIn: "headers",
    read(entry, { defaults }) {
      const endpoint = readEndpoint(entry, defaults, entry.has("urls") ? "urls" : "url");
      return endpoint && transportOf(variant, endpoint);
    },
  };
}

function transportOf(variant: HttpVariant, endpoint: HttpEndpoint): TransportConfig {
  const { type, traits, fallback } = variant;
  const { url, urls, headers, proxy, ca, ...others } = endpoint;
  return {
    type,
    traits: { startsProcess: false, differsByCaller: false, ...traits },
    endpoint,
    fallback: fallback && transportOf(fallback, endpoint),
    get addresses() {
      return urls?.map((each) => ({
        url: each,
        transport: transportOf(variant, { ...endpoint, url: each }),
      }));
    },
    destinations: urls ?? [url],
    givenValues: Object.entries(headers).map(([name, value]) => `${name}=${value}`),
    fingerprintInput: { settings: { type, url, urls, headers, proxy, ca, ...others } },
    advise: (failure, hasCredentials) => adviseOnUrl(endpoint, failure, hasCredentials),
    opener({ limits, backpressure, reader, clock, outbound }) {
      // Found at the first handshake, where a proxy setting that cannot be used is reported like any failure.
      let route: Route | undefined;
      return (receiver, credentials) => {
        route ??= outbound.routeTo(new URL(url), endpoint);
        const client = new HttpClient(endpoint, route, credentials, clock);
        return variant.open(
          { client, limits, backpressure, reader, clock, redact: credentials.redact },
          receiver,
        );
      };
    },
  };
}
