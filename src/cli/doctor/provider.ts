import type { AuthSetting } from "../../auth/config.js";
import { Provider } from "../../auth/oidc/provider.js";
import { createFetch } from "../../net/fetch.js";
import type { Outbound } from "../../net/outbound.js";
import type { Log } from "../../telemetry/log.js";
import type { Clock } from "../../util/clock.js";
import type { Finding } from "./report.js";

/** Whether a host that is given only the gateway's URL can sign in. */
export async function reviewProvider(
  auth: AuthSetting,
  { outbound, clock, log }: { outbound: Outbound; clock: Clock; log: Log },
): Promise<Finding[]> {
  if (typeof auth !== "object" || !auth.oidc) return [];
  const { oidc, oauthServer } = auth;
  const provider = new Provider(oidc, { fetch: createFetch(outbound, oidc, clock), clock, log });
  const metadata = await provider.discover().catch((error: Error) => error);
  if (metadata instanceof Error) {
    const problem = `the identity provider's metadata could not be fetched: ${metadata.message}`;
    return [{ code: "provider", problem, fix: 'check "issuer", "proxy" and "ca" in "oidc"' }];
  }
  if (oauthServer || metadata.registration_endpoint || metadata.client_id_metadata_document_supported)
    return [];
  return [
    {
      code: "no_registration",
      problem: `${oidc.issuer} cannot register hosts, so one that is given only the URL cannot sign in`,
      fix: `add "oauthServer": true to "auth"${oidc.clientId ? "" : ', and "clientId" and "clientSecret" to "oidc"'}`,
    },
  ];
}
