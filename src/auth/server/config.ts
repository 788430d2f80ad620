import { z } from "zod";
import type { Loaded } from "../../config/reader/fields.js";
import type { Section } from "../../config/reader/section.js";
import type { OidcConfig } from "../oidc/config.js";

const settingsSchema = z.object({
  metadataDocuments: z
    .boolean()
    .default(true)
    .describe("Take a URL as a host's client id. Turn it off if the gateway cannot reach the internet."),
});

export const oauthServerSchema = z
  .union([z.boolean(), settingsSchema], { error: "true, false or an object in { }" })
  .optional()
  .describe("Hosts sign in at the gateway, which signs the person in at the provider, or by their key.");

const OAUTH_SERVER = { where: 'in "oauthServer"', shape: settingsSchema.shape };

export type OAuthServerConfig = Loaded<typeof settingsSchema>;

export function readOAuthServer(
  auth: Section<{ oauthServer: typeof oauthServerSchema }>,
  oidc: OidcConfig | undefined,
): OAuthServerConfig | undefined {
  const hasSettings = auth.has("oauthServer") && auth.at("oauthServer").type === "object";
  if (!hasSettings && !auth.find("oauthServer")) return undefined;
  if (oidc && oidc.clientId === undefined) {
    const problem =
      '"oauthServer" is set, and the gateway has no client at the provider to sign people in with';
    const fix =
      'register one, with the redirect URI <publicUrl>/sign-in/callback, and add "clientId" and "clientSecret" to "oidc"';
    auth.context.report.error(auth.at("oauthServer"), problem, fix);
  }
  return hasSettings ? auth.section("oauthServer", OAUTH_SERVER).getAll() : settingsSchema.parse({});
}
