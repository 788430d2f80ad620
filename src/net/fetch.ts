import { systemClock, type Clock } from "../util/clock.js";
import { isPrivateHost, PrivateAddressError, type Addresses } from "./addresses.js";
import type { NetworkSettings } from "./config.js";
import type { Outbound } from "./outbound.js";
import { judgeRedirect, MAX_REDIRECTS, redirectOf, type Redirect } from "./redirect.js";
import { requestBuffered, type BufferedRequest, type BufferedResponse } from "./buffered-request.js";

/** `fetch` for OAuth and key sets, through the same proxies and authorities as MCP traffic. */
export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** For a URL that someone other than the admin chose. */
export interface AddressRules {
  /** A private address is not connected to, and gives a `PrivateAddressError`. */
  readonly publicOnly?: boolean;
  /** Told what kind of address answered, unless only a proxy knows. */
  readonly onAnswer?: (isPrivate: boolean) => void;
}

const TIMEOUT_MS = 10_000;
const MAX_BODY_BYTES = 1024 * 1024;
const WITHOUT_BODY: readonly number[] = [204, 205, 304];

/** The response has been read whole. The time limit covers that, and every redirect. */
export function createFetch(
  outbound: Outbound,
  settings: NetworkSettings & AddressRules,
  clock: Clock = systemClock,
): Fetch {
  return async (url, init) => {
    const request = new Request(url, init);
    let hop: BufferedRequest = {
      url: new URL(url),
      method: request.method,
      headers: { "user-agent": "mcp-manifold", ...Object.fromEntries(request.headers) },
      body: request.body ? Buffer.from(await request.arrayBuffer()) : undefined,
    };
    const deadline = new AbortController();
    const timer = clock.after(TIMEOUT_MS, () =>
      deadline.abort(new Error(`${hop.url.host} did not answer within ${TIMEOUT_MS / 1000} seconds`)),
    );
    const signal = init?.signal ? AbortSignal.any([deadline.signal, init.signal]) : deadline.signal;
    try {
      for (const chain: Redirect[] = []; ;) {
        const reply = await sendUnderRules(hop, outbound, settings, signal);
        const redirect = redirectOf(reply.response, hop.url);
        if (!redirect || request.redirect === "manual") return toResponse(reply);
        if (request.redirect === "error") throw new Error(`${hop.url.host} answered with a redirect`);
        chain.push(redirect);
        hop = follow(hop, chain);
      }
    } finally {
      timer.cancel();
    }
  };
}

function follow(hop: BufferedRequest, chain: readonly Redirect[]): BufferedRequest {
  const redirect = chain.at(-1)!;
  const url = redirect.to;
  const verdict = judgeRedirect(chain, hop.method, false);
  if (verdict === "repeat") return { ...hop, url };
  if (verdict === "get") return { ...hop, url, method: "GET", body: undefined };
  const redirected = `${hop.url.host} redirected`;
  if (verdict === "too_many") throw new Error(`${redirected} more than ${MAX_REDIRECTS} times`);
  if (verdict !== "bare_get")
    throw new Error(`${redirected} a ${hop.method} to ${url.origin}, which is not safe to follow`);
  const { accept = "*/*", "user-agent": userAgent = "" } = hop.headers;
  return { ...hop, url, headers: { accept, "user-agent": userAgent } };
}

async function sendUnderRules(
  hop: BufferedRequest,
  outbound: Outbound,
  settings: NetworkSettings & AddressRules,
  signal: AbortSignal,
): Promise<BufferedResponse> {
  const { addresses } = outbound;
  const { publicOnly, onAnswer } = settings;
  const route = outbound.routeTo(hop.url, settings, publicOnly);
  const { isDirect } = route;
  const isPrivate = isPrivateHost(addresses, hop.url);
  if (publicOnly && (isPrivate ?? (!isDirect && (await mayBePrivate(addresses, hop.url)))))
    throw new PrivateAddressError(hop.url.hostname);
  const reply = await requestBuffered(route, hop, signal, MAX_BODY_BYTES);
  const peer = reply.remoteAddress;
  const wasPrivate = isDirect ? peer !== undefined && addresses.isPrivate(peer) : isPrivate;
  if (wasPrivate !== undefined) onAnswer?.(wasPrivate);
  return reply;
}

/** A proxy makes the connection, so all that can be done here is to see where the name leads now. */
async function mayBePrivate(addresses: Addresses, { hostname }: URL): Promise<boolean> {
  const found = await addresses.resolve(hostname, {}).catch(() => []);
  return found.some(({ address }) => addresses.isPrivate(address));
}

function toResponse({ response: { status, headers }, body }: BufferedResponse): Response {
  const pairs = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
  return new Response(WITHOUT_BODY.includes(status) ? null : body, { status, headers: pairs });
}
