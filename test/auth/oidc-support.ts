import { onTestFinished } from "vitest";
import { Authenticator } from "../../src/auth/authenticator.js";
import type { KeyConfig } from "../../src/auth/config.js";
import type { OidcConfig } from "../../src/auth/oidc/config.js";
import { createFetch } from "../../src/net/fetch.js";
import { Outbound } from "../../src/net/outbound.js";
import type { Caller } from "../../src/protocol/caller.js";
import { FakeClock } from "../kit/fake-clock.js";
import { oidcConfig, startIdentityProvider, type IdentityProviderOptions } from "../kit/identity-provider.js";
import { recordingLog } from "../kit/recording-log.js";

export const RESOURCE = "https://mcp.example.com/mcp";
export const ALICE = { sub: "alice", aud: RESOURCE };

interface Setup {
  readonly clock?: FakeClock;
  readonly keys?: readonly KeyConfig[];
  readonly previous?: Authenticator;
}

export function newAuthenticator(
  issuer: string | undefined,
  settings: Partial<OidcConfig> = {},
  { clock = new FakeClock(), keys = [], previous }: Setup = {},
) {
  const outbound = new Outbound({});
  onTestFinished(() => outbound.close());
  const log = recordingLog();
  const fetch = createFetch(outbound, { proxy: false, ca: undefined });
  const oidc = issuer === undefined ? undefined : oidcConfig(issuer, settings);
  const authenticator = new Authenticator(
    { keys, oidc, admins: [], monitors: [] },
    { fetch, clock, log },
    previous,
  );
  const present = (token: string, resource = RESOURCE) =>
    authenticator.identify({ authorization: `Bearer ${token}` }, () => [resource]);
  return {
    authenticator,
    present,
    admit: async (token: string) => (await present(token)) as Caller,
    log,
    clock,
  };
}

/** A provider of the test's own, and an authenticator that trusts it. */
export async function withProvider(
  settings: Partial<OidcConfig> = {},
  options: IdentityProviderOptions = {},
) {
  const clock = new FakeClock();
  const provider = await startIdentityProvider({ ...options, clock });
  const count = (path: string): number => provider.requests.filter((line) => line.endsWith(path)).length;
  return { provider, count, ...newAuthenticator(provider.issuer, settings, { clock }) };
}
