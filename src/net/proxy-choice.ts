import { BlockList, isIP } from "node:net";
import { domainToASCII } from "node:url";

/** As `URL` spells them, which has already normalised forms such as `127.1`. */
const LOOPBACK_HOST =
  /^(?:(?:.+\.)?localhost\.?|127\.\d+\.\d+\.\d+|\[::1\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\])$/;

/** The proxy for `target`, if any. Throws if it is not one that can be used. */
export function chooseProxy(target: URL, setting: string | false | undefined): URL | undefined {
  // To a proxy, "localhost" is the proxy's own machine.
  const proxy = setting ?? (!LOOPBACK_HOST.test(target.hostname) && proxyInEnvironment(target));
  if (!proxy) return undefined;
  if (/^https?:\/\//i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  // The value is left out of the message, as it may hold a password.
  const source = setting ? `its "proxy" setting` : "HTTP_PROXY, HTTPS_PROXY and ALL_PROXY";
  throw new Error(`the proxy for ${target.host} is not an http:// or https:// URL: check ${source}`);
}

function proxyInEnvironment(target: URL): string | undefined {
  const scheme = target.protocol.slice(0, -1);
  const proxy = variable(`${scheme}_proxy`) || variable("all_proxy");
  if (!proxy || isExempt(target, variable("no_proxy"))) return undefined;
  return proxy.includes("://") ? proxy : `${scheme}://${proxy}`;
}

function variable(name: string): string {
  return process.env[name] || process.env[name.toUpperCase()] || "";
}

/** Whether a `NO_PROXY` list names `target`, as curl and Go read it. Names are not resolved. */
function isExempt(target: URL, list: string): boolean {
  const host = target.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = target.port || (target.protocol === "https:" ? "443" : "80");
  return list.split(/[\s,]+/).some((entry) => {
    // A bare IPv6 address has colons of its own.
    const [, pattern = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
    if (onlyPort !== port) return false;
    if (pattern === "*") return true;
    return isIP(host) ? isInRange(host, pattern.replace(/[[\]]/g, "")) : isInDomain(host, pattern);
  });
}

function isInRange(address: string, pattern: string): boolean {
  const [, network = "", prefix] = /^([^/]*)(?:\/(\d+))?$/.exec(pattern) ?? [];
  const version = isIP(address);
  const [family, allBits] = version === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  const bits = Number(prefix ?? allBits);
  if (isIP(network) !== version || bits > allBits) return false;
  const range = new BlockList();
  range.addSubnet(network, bits, family);
  return range.check(address, family);
}

/** With a leading dot, curl matches the domain itself too. Go does not, and neither does this. */
function isInDomain(host: string, pattern: string): boolean {
  const domain = domainToASCII(pattern.replace(/^\*?\.?|\.$/g, ""));
  if (!domain) return false;
  return host.endsWith(`.${domain}`) || (host === domain && !/^\*?\./.test(pattern));
}
