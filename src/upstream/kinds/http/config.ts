import { unescape } from "node:querystring";
import type { HttpConfig } from "../../../config/config.js";
import { readHeaders } from "../../../config/headers.js";
import type { SectionOf } from "../../../config/reader/section.js";
import type { SERVER } from "../../../config/sections.js";
import { parseWebUrl } from "../../../config/reader/web-url.js";

type Server = SectionOf<typeof SERVER>;

export function readHttp(
  server: Server,
  { type, proxy, ca }: Pick<HttpConfig, "type" | "proxy" | "ca">,
): HttpConfig | undefined {
  const { report, secrets } = server.context;
  const headers = readHeaders(server);
  const key = server.has("urls") ? "urls" : "url";
  const addresses = readAddresses(server, key);
  const [first] = addresses;
  if (first === undefined) return undefined;

  const login = loginOf(first);
  if (login !== ":") {
    if (headers.has("authorization")) {
      const problem = 'the URL holds a user name or password, and "headers" has Authorization too';
      report.error(server.at(key), problem, "keep one of the two");
    }
    const credential = Buffer.from(unescape(login)).toString("base64");
    headers.set("authorization", `Basic ${credential}`);
    secrets.add(credential);
  }
  const urls: string[] = [];
  for (const [index, url] of addresses.entries()) {
    const at = server.at(key, index);
    if (loginOf(url) !== login) {
      const problem = "this address differs from the first in its user name or password";
      report.error(at, problem, "give all the same, since every address gets the same headers");
    }
    url.username = url.password = url.hash = "";
    if (urls.includes(url.href)) report.error(at, "this address is listed twice", "remove one of the two");
    urls.push(url.href);
  }
  const several = urls.length > 1 ? { urls } : {};
  return { type, url: first.href, ...several, headers: Object.fromEntries(headers), proxy, ca };
}

/** None if any is wrong, which has been reported. */
function readAddresses(server: Server, key: "url" | "urls"): URL[] {
  const { report, secrets } = server.context;
  const written = server.require(key);
  if (written === undefined) return [];
  if (written.length === 0) report.error(server.at(key), `"${key}" is empty`, "list at least one address");
  const urls = [written].flat().map((text, index) => parseWebUrl(text, key, server.at(key, index), report));
  for (const url of urls) if (url) secrets.addUrl(url.href);
  return urls.every((url) => url !== undefined) ? urls : [];
}

function loginOf({ username, password }: URL): string {
  return `${username}:${password}`;
}
