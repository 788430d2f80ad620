import { z } from "zod";
import { text } from "../config/reader/fields.js";
import type { Section } from "../config/reader/section.js";

const MAX_SECRETS = 8;
const secret = z.string().min(16);

export const STORE_KEYS = {
  secret: z
    .union(
      [
        secret,
        z
          .array(secret)
          .refine(
            ({ length }) => length >= 1 && length <= MAX_SECRETS,
            `a list of 1 to ${MAX_SECRETS} secrets`,
          ),
      ],
      {
        error: `text of at least 16 characters, or a list of 1 to ${MAX_SECRETS} such texts`,
      },
    )
    .optional()
    .describe(
      "Seals what the gateway stores and hands out. In a list, the first seals and all open. Absent: generated.",
    ),
  store: text.optional().describe("The redis:// or rediss:// URL that replicas share."),
};

export function readSecret(top: Section<typeof STORE_KEYS>): string | string[] | undefined {
  const found = top.find("secret");
  for (const each of [found ?? []].flat()) top.context.secrets.add(each);
  return found;
}

export function readStore(top: Section<typeof STORE_KEYS>): string | undefined {
  const { report, secrets } = top.context;
  const store = top.find("store");
  if (store === undefined) return undefined;
  secrets.addUrl(store);
  if (!isRedisUrl(store)) {
    const fix =
      "write redis://host:6379, or rediss:// for TLS, then at most /<database number>; " +
      "percent-encode any / ? # % in a password";
    report.error(top.at("store"), '"store" is not a Redis URL', fix);
  }
  if (!top.has("secret")) {
    const problem = '"store" is set and "secret" is not, so no replica could read what another sealed';
    report.error(top.at("store"), problem, 'add "secret": "${MANIFOLD_SECRET}", the same on every replica');
  }
  return store;
}

/** The client ignores a query, so `?ssl=true` would leave the connection unencrypted. */
function isRedisUrl(text: string): boolean {
  const url = URL.parse(text);
  if (!url?.host || !["redis:", "rediss:"].includes(url.protocol)) return false;
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    return false;
  }
  return /^\/?\d*$/.test(url.pathname + url.search + url.hash);
}
