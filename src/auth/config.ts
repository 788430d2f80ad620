import { z } from "zod";
import { text, texts, type Loaded } from "../config/reader/fields.js";
import { DAY_MS, systemClock } from "../util/clock.js";
import { EXPIRY_FORMS, parseExpiry } from "./key-expiry.js";
import { personalKeysSchema, readPersonalKeys, type PersonalKeysConfig } from "./personal/config.js";
import { hashKey } from "./key-hash.js";
import { checkOwnUrl, readOidc, oidcSchema, type OidcConfig, type OwnAddress } from "./oidc/config.js";
import { oauthServerSchema, readOAuthServer, type OAuthServerConfig } from "./server/config.js";
import type { ConfigLocation } from "../config/reader/report.js";
import { Section, type SectionOf } from "../config/reader/section.js";
import { checkWho } from "../policy/check-who.js";

const EXPIRY_WARNING_MS = 14 * DAY_MS;

const keySchema = z.object({
  name: text.describe("The caller's name."),
  key: text.optional().describe("What the caller sends, as a bearer token or in X-API-Key."),
  hash: z
    .string()
    .regex(/^sha256:[\da-fA-F]{64}$/, 'sha256: and 64 hex digits, as "mcp-manifold key" prints')
    .optional()
    .describe("The key's hash, in place of the key."),
  groups: texts.default([]).describe("The groups that the caller belongs to."),
  expires: text.optional().describe(`When the key stops working: ${EXPIRY_FORMS}.`),
});

const authSchema = z.object({
  keys: z.array(keySchema).optional().describe("API keys, one per caller."),
  oidc: oidcSchema.optional().describe("The identity provider whose tokens are accepted."),
  oauthServer: oauthServerSchema,
  personalKeys: personalKeysSchema,
  admins: texts.default([]).describe("Who may use /admin and /metrics."),
  monitors: texts.default([]).describe("Who may read /metrics."),
});

export const AUTH_KEYS = {
  auth: z
    .union([z.literal("none"), authSchema], { error: '{ "keys": [...] }, or "none"' })
    .optional()
    .describe('Who may connect. "none" admits anyone who can reach the port.'),
};

export const AUTH = { where: 'in "auth"', shape: authSchema.shape };
const API_KEY = { where: 'in an entry of "keys"', shape: keySchema.shape };

/** Has either `key` or `hash`, which is in lower case. */
export type KeyConfig = Loaded<typeof keySchema>;

export interface AuthConfig extends Omit<
  Loaded<typeof authSchema>,
  "keys" | "oidc" | "oauthServer" | "personalKeys"
> {
  readonly personalKeys?: PersonalKeysConfig | undefined;
  readonly keys: readonly KeyConfig[];
  readonly oidc: OidcConfig | undefined;
  readonly oauthServer?: OAuthServerConfig | undefined;
}

/** Absent: loopback only. `"none"`: open to anyone who can reach the port. */
export type AuthSetting = AuthConfig | "none" | undefined;

/** `listen` is absent if the gateway will not listen. */
export function readAuth(
  top: Section<typeof AUTH_KEYS & { listen: z.ZodType }>,
  listen: OwnAddress | undefined,
): AuthSetting {
  if (!top.has("auth")) return undefined;
  if (top.at("auth").type !== "object") return top.find("auth") === "none" ? "none" : undefined;

  const auth = top.section("auth", AUTH);
  if (!auth.has("oidc") && (!auth.has("keys") || auth.at("keys").children?.length === 0)) {
    const fix =
      'add "keys": [{ "name": "me", "key": "${MY_KEY}" }] or "oidc", or write "auth": "none" to admit anyone';
    top.context.report.error(auth.at("keys"), '"auth" has no keys, so nobody could connect', fix);
  }
  const callers = { keys: readKeys(auth), oidc: readOidc(auth) };
  const oauthServer = readOAuthServer(auth, callers.oidc);
  if ((callers.oidc || oauthServer) && listen)
    checkOwnUrl(
      callers.oidc ? "oidc" : "oauthServer",
      listen,
      top.at("listen", "publicUrl"),
      top.context.report,
    );
  const personalKeys = readPersonalKeys(auth, callers);
  if (personalKeys && callers.oidc && callers.oidc.clientId === undefined) {
    const problem = '"personalKeys" is set, and people cannot sign in to the page that makes them';
    top.context.report.error(auth.at("personalKeys"), problem, 'add "clientId" and "clientSecret" to "oidc"');
  }
  const readWho = (key: "admins" | "monitors"): string[] =>
    checkWho(auth.get(key), auth.at(key), { callers, report: top.context.report, protects: false });
  return { ...callers, oauthServer, personalKeys, admins: readWho("admins"), monitors: readWho("monitors") };
}

function readKeys(auth: SectionOf<typeof AUTH>): KeyConfig[] {
  const { report } = auth.context;
  const firstLines = { name: new Map<string, number>(), key: new Map<string, number>() };

  const checkUnique = (field: "name" | "key", value: string | undefined, at: ConfigLocation): void => {
    if (value === undefined) return;
    const line = firstLines[field].get(value);
    if (line === undefined) firstLines[field].set(value, report.lineOf(at));
    else
      report.error(
        at,
        `this ${field} is already used on line ${line}`,
        `give each caller a ${field} of its own`,
      );
  };

  return auth.items("keys").flatMap((node) => {
    const entry = Section.open(node, API_KEY, auth.context);
    if (entry === undefined) return [];
    if (entry.has("key") && entry.has("hash")) {
      report.error(entry.at("hash"), 'this entry has both "key" and "hash"', "keep one of the two");
    } else if (!entry.has("key") && !entry.has("hash")) {
      report.error(node, '"key" is missing', 'add it, or the "hash" that "mcp-manifold key" prints');
    }
    const name = entry.require("name");
    const key = readKey(entry);
    const hash = entry.find("hash")?.toLowerCase();
    const groups = entry.get("groups");
    checkUnique("name", name, entry.at("name"));
    if (key === undefined) checkUnique("key", hash, entry.at("hash"));
    else checkUnique("key", hashKey(key), entry.at("key"));
    const expires = readExpires(entry);
    return name === undefined ? [] : [{ name, key, hash, groups, expires }];
  });
}

/** A key that has expired is no error, or the gateway would not start again for everyone else. */
function readExpires(entry: SectionOf<typeof API_KEY>): string | undefined {
  const { report } = entry.context;
  const expires = entry.find("expires");
  if (expires === undefined) return undefined;
  const [at, expiresAt] = [entry.at("expires"), parseExpiry(expires)];
  if (expiresAt === undefined) {
    report.error(at, "this is not a date", `write ${EXPIRY_FORMS}`);
    return undefined;
  }
  const leftMs = expiresAt - systemClock.now();
  const fix = 'give its holder a new one from "mcp-manifold key", or move the date';
  if (leftMs <= 0) report.warn(at, "this key has expired", `remove it, ${fix}`);
  else if (leftMs <= EXPIRY_WARNING_MS)
    report.warn(at, `this key expires soon, at ${new Date(expiresAt).toISOString()}`, fix);
  return expires;
}

function readKey(entry: SectionOf<typeof API_KEY>): string | undefined {
  const { report, secrets } = entry.context;
  const key = entry.find("key");
  if (key === undefined) return undefined;
  secrets.add(key);
  if (!/^[\x21-\x7e]+$/.test(key)) {
    const fix = "use visible ASCII characters, with no spaces or line breaks";
    report.error(entry.at("key"), "this key cannot be sent as a bearer token", fix);
  } else if (key.startsWith("sha256:")) {
    report.error(
      entry.at("key"),
      "this is a key's hash, which would itself be taken as the key",
      'write "hash" for "key"',
    );
  }
  return key;
}
