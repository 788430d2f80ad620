import { expect, test } from "vitest";
import { Provider } from "../../src/auth/oidc/provider.js";
import { BrowserSignIn } from "../../src/auth/oidc/sign-in.js";
import { FakeClock } from "../kit/fake-clock.js";
import { oidcConfig } from "../kit/identity-provider.js";
import { recordingLog } from "../kit/recording-log.js";

const BASIC = ["openid", "profile", "email"];
const OFFLINE = [...BASIC, "offline_access"];

test.each([
  ["https://accounts.google.com", BASIC, { access_type: "offline", prompt: "consent" }],
  ["https://login.microsoftonline.com/tenant/v2.0", OFFLINE, {}],
  ["https://login.example.com", OFFLINE, { prompt: "consent" }],
  ["https://login.example.com", BASIC, {}],
])(
  "%s, with the scopes %j, is asked for a refresh token by %j",
  async (issuer, scopes_supported, expected) => {
    const metadata = { issuer, authorization_endpoint: `${issuer}/authorize`, scopes_supported };
    const fetch = () => Promise.resolve(Response.json(metadata));
    const oidc = oidcConfig(issuer, { clientSecret: "secret", requireClaims: { hd: ["example.com"] } });
    const signIn = new BrowserSignIn(
      new Provider(oidc, { fetch, clock: new FakeClock(), log: recordingLog() }),
      "id",
    );
    async function askedFor(isLasting: boolean) {
      const { url } = await signIn.begin("https://mcp.example.com/sign-in/callback", isLasting);
      const { scope, access_type, prompt } = Object.fromEntries(new URL(url).searchParams);
      return { scope, access_type, prompt };
    }
    expect(await askedFor(true)).toEqual({ scope: scopes_supported.join(" "), ...expected });
    expect(await askedFor(false)).toEqual({ scope: BASIC.join(" ") });
  },
);
