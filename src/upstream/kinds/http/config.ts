import { unescape } from "node:querystring";
import type { Node } from "jsonc-parser";
import { z } from "zod";
import { scalar, text, texts } from "../../../config/reader/fields.js";
import type { Shape } from "../../../config/reader/keys.js";
import type { Section, SectionContext } from "../../../config/reader/section.js";
import { parseWebUrl } from "../../../config/reader/web-url.js";
import { isLocalHost } from "../../../net/addresses.js";
import { type HttpEndpoint, networkSchema, readNetwork, type NetworkSettings } from "../../../net/config.js";
import { readHeaders } from "./headers.js";

export const HTTP_KEYS = {
  url: text.optional().describe("The server's http or https endpoint."),
  urls: texts.optional().describe('Several endpoints of the same server, in place of "url".'),
  headers: z.record(z.string(), scalar).optional().describe("Headers sent with every request."),
  ...networkSchema.shape,
};

export const HTTP_DEFAULTS = { keys: networkSchema.shape, read: readNetwork };

/** `key` is the one that holds the address, or the addresses. */
export function readEndpoint(
  server: Section<Omit<typeof HTTP_KEYS, "urls">>,
  defaults: NetworkSettings,
  key: string,
): HttpEndpoint | undefined {
  const { proxy = defaults.proxy, ca = defaults.ca } = readNetwork(server);
  const { report, secrets } = server.context;
  const headers = readHeaders(server);
  const entry: Section<Shape> = server;
  const addresses = readAddresses(entry, key);
  const [first] = addresses;
  if (first === undefined) return undefined;

  const login = loginOf(first);
  if (login !== ":") {
    if (headers.has("authorization")) {
      const problem = 'the URL holds a user name or password, and "headers" has Authorization too';
      report.error(entry.at(key), problem, "keep one of the two");
    }
    const credential = Buffer.from(unescape(login)).toString("base64");
    headers.set("authorization", `Basic ${credential}`);
    secrets.add(credential);
  }
  const urls: string[] = [];
  for (const [index, url] of addresses.entries()) {
    const at = entry.at(key, index);
    if (loginOf(url) !== login) {
      const problem = "this address differs from the first in its user name or password";
      report.error(at, problem, "give all the same, since every address gets the same headers");
    }
    url.username = url.password = url.hash = "";
    if (urls.includes(url.href)) report.error(at, "this address is listed twice", "remove one of the two");
    urls.push(url.href);
  }
  const several = urls.length > 1 ? { urls } : {};
  const reach = server.context.remoteOnly ? { remoteOnly: true } : {};
  return { url: first.href, ...several, ...reach, headers: Object.fromEntries(headers), proxy, ca };
}

/** None if any is wrong, which has been reported. */
function readAddresses(server: Section<Shape>, key: string): URL[] {
  const { report } = server.context;
  const written = server.require(key) as string | string[] | undefined;
  if (written === undefined) return [];
  if (written.length === 0) report.error(server.at(key), `"${key}" is empty`, "list at least one address");
  const urls = [written]
    .flat()
    .map((text, index) => readUrl(text, key, server.at(key, index), server.context));
  return urls.every((url) => url !== undefined) ? urls : [];
}

/** An address that the gateway will connect to. Gives `undefined` only after reporting an error. */
export function readUrl(
  text: string,
  key: string,
  at: Node,
  { report, secrets, remoteOnly }: SectionContext,
): URL | undefined {
  const url = parseWebUrl(text, key, at, report);
  if (url) secrets.addUrl(url.href);
  if (!url || !remoteOnly || !isLocalHost(url)) return url;
  const fix = `change that, or have "localAddresses" added to this file's "allow" in the main config`;
  report.error(at, `in this file, "${key}" may not be a loopback or link-local address`, fix);
  return undefined;
}

function loginOf({ username, password }: URL): string {
  return `${username}:${password}`;
}
