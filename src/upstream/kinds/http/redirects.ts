import { isPermanent, judgeRedirect, mayHaveActed, type Redirect } from "../../../net/redirect.js";
import { DISCOVER, isListing } from "../../../protocol/mcp.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import type { HttpRequest } from "./client.js";

/** Whether it is one of the requests that open a conversation. */
export function isHandshake({ body }: HttpRequest): boolean {
  const method = body?.get("method")?.string;
  return method === "initialize" || method === DISCOVER;
}

function isHarmless(request: HttpRequest): boolean {
  const method = request.body?.get("method")?.string ?? "";
  return !request.body || method === "initialize" || method === "ping" || isListing(method);
}

/** What one conversation has learnt from its upstream's redirects. */
export class Redirects {
  /** Where a request goes first. */
  path: string;
  /** What the last harmless POST met. These come from the address, and not from a tool that has run. */
  #usual: readonly Redirect[] = [];

  constructor(private readonly configuredPath: string) {
    this.path = configuredPath;
  }

  /** For when a request has failed: the configured address may know better. */
  forget(): void {
    this.path = this.configuredPath;
  }

  /** Takes note of a permanent move. A GET may be sent to a page for browsers, and a call by its own tool. */
  remember(request: HttpRequest, chain: readonly Redirect[]): void {
    const { method, path } = request;
    const { from, to } = chain.at(-1)!;
    const isMove = method === "POST" && path === undefined && isHarmless(request) && chain.every(isPermanent);
    if (isMove && to.origin === from.origin) this.path = to.pathname + to.search;
  }

  /** The path to send `request` to after the last redirect of `chain`, or why it is not sent on. */
  follow(request: HttpRequest, chain: readonly Redirect[]): string | Failure {
    const redirect = chain.at(-1)!;
    const { status, from, to } = redirect;
    const harmless = isHarmless(request);
    const isUsual = this.#usual.some((each) => each.from.href === from.href && each.to.href === to.href);
    const verdict = judgeRedirect(chain, request.method, harmless || isUsual);
    if (verdict === "repeat") {
      if (harmless && request.method === "POST") this.#usual = chain;
      return to.pathname + to.search;
    }
    const leavesOrigin = to.origin !== from.origin;
    let reason = "it redirects without end";
    if (leavesOrigin) reason = `it redirects to another origin, ${to.origin}, which "url" must name`;
    else if (verdict === "get") reason = `it redirects the request with HTTP ${status}`;
    // A server that sends a call round in a circle cannot be taken at its word that it did nothing.
    const mayHaveRun = !harmless && (mayHaveActed(redirect) || !leavesOrigin);
    return mayHaveRun
      ? failure("broken_reply", reason, { sent: true, status })
      : failure("unreachable", reason, { status });
  }
}
