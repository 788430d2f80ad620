import { z } from "zod";
import { text } from "../config/reader/fields.js";
import { readCertificates } from "../config/reader/pem.js";
import type { Section } from "../config/reader/section.js";
import { parseWebUrl } from "../config/reader/web-url.js";

export const networkSchema = z.object({
  proxy: z
    .union([text, z.literal(false)], { error: "a proxy's URL, or false" })
    .optional()
    .describe("The proxy for HTTP servers, or false for none. Absent: follow the environment."),
  ca: text.optional().describe("Path of a PEM file with more certificate authorities to trust."),
});

/** How to reach a server. Once loaded, `ca` holds the file's PEM text. */
export type NetworkSettings = Readonly<z.output<typeof networkSchema>> & {
  /** Set if no name may lead to a loopback or link-local address. */
  readonly remoteOnly?: boolean;
};

/** An upstream's HTTP address, and what every request to it needs. */
export interface HttpEndpoint extends NetworkSettings {
  /** With several addresses, the first. */
  readonly url: string;
  /** Present only if there are several. */
  readonly urls?: readonly string[];
  /** Names are lower case. */
  readonly headers: Readonly<Record<string, string>>;
}

export function readNetwork(section: Section<typeof networkSchema.shape>): NetworkSettings {
  const path = section.find("ca");
  return {
    proxy: readProxy(section),
    ca: path && readCertificates(path, section.at("ca"), "ca", section.context),
  };
}

function readProxy(section: Section<typeof networkSchema.shape>): NetworkSettings["proxy"] {
  const proxy = section.find("proxy");
  if (typeof proxy !== "string") return proxy;
  section.context.secrets.addUrl(proxy);
  return parseWebUrl(proxy, "proxy", section.at("proxy"), section.context.report) && proxy;
}
