import type { HttpEndpoint } from "../../../net/config.js";
import { chooseProxy } from "../../../net/proxy-choice.js";
import type { Failure } from "../../../protocol/outcome.js";
import type { Advice } from "../kind.js";

/** Most failures to connect share the code "unreachable", so only their words tell the cause. */
const NETWORK_ADVICE: readonly (readonly [RegExp, ...Advice])[] = [
  [/wrong version number|packet length too long/i, "tls", 'it does not speak TLS: start "url" with http://'],
  [/altnames/i, "tls", 'put a host name that its certificate covers in "url"'],
  [
    /certificate (has expired|is not yet valid)/i,
    "tls",
    "renew its certificate, or correct this machine's clock",
  ],
  [/certificate|\bSSL|\bTLS/, "tls", 'set "ca" to the PEM file of the authority that signed its certificate'],
  [/ENOTFOUND|EAI_AGAIN/, "unknown_host", 'correct the host name in "url"; behind a proxy, set HTTPS_PROXY'],
  [/ECONNREFUSED/, "refused", 'start the server, or correct the host and port in "url"'],
  [
    /ETIMEDOUT|E(HOST|NET)UNREACH/,
    "timeout",
    "check the address and any firewall; behind a proxy, set HTTPS_PROXY",
  ],
  [/redirects|another origin/, "wrong_url", 'put the endpoint\'s final address in "url"'],
];

export function adviseOnUrl(
  endpoint: HttpEndpoint,
  failure: Failure,
  hasCredentials: boolean,
): Advice | undefined {
  const { code, reason, challenge } = failure;
  const status = failure.status ?? Number(/\(HTTP (\d{3})/.exec(reason)?.[1] ?? 0);
  const proxyFix = 'correct its address and password in "proxy" or HTTPS_PROXY, or set "proxy": false';
  if (status === 407 || /\bproxy\b/i.test(reason)) return ["proxy", proxyFix];
  if (code === "needs_credentials") {
    if (hasCredentials && reason.includes("its credentials"))
      return ["needs_sign_in", 'set that key in "credentials"'];
    if (hasCredentials) return ["needs_sign_in", 'check the client, secret and scopes in "credentials"'];
    if (endpoint.headers.authorization)
      return ["needs_sign_in", 'renew the token in "headers", or widen its rights'];
    return challenge?.includes("resource_metadata")
      ? ["needs_sign_in", 'add "credentials": { "type": "oauth" }, so that each caller signs in']
      : ["needs_sign_in", 'add its token to "headers", or set "credentials"'];
  }
  const [, cause, fix = ""] = NETWORK_ADVICE.find(([pattern]) => status === 0 && pattern.test(reason)) ?? [];
  const proxy = chooseProxy(new URL(endpoint.url), endpoint.proxy);
  const isOnTheWay =
    status === 502 || status === 504 || (reason.includes("cannot be reached") && cause !== "tls");
  if (proxy && isOnTheWay) return ["proxy", `it is reached through ${proxy.origin}: ${proxyFix}`];
  if (cause) return [cause, fix];
  if (
    status === 404 ||
    status === 405 ||
    /reply (cannot be read|holds no answer)|connection broke/.test(reason)
  )
    return [
      "wrong_url",
      'no MCP server answers there: check the scheme and path in "url", which often ends in /mcp or /sse',
    ];
  return undefined;
}
