import { isExempt } from "./no-proxy.js";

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
