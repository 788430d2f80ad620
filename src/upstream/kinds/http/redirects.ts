import { isPermanent, judgeRedirect, mayHaveActed, type Redirect } from "../../../net/redirect.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { type HttpRequest, isRepeatable } from "./request.js";

/** Whether the last redirect of `chain` is a REST API's answer, rather than a way to the answer. */
export function isAnswer({ isRest, method }: HttpRequest, chain: readonly Redirect[]): boolean {
  return isRest === true && judgeRedirect(chain, method, method === "HEAD") !== "repeat";
}

/** What one connection has learnt from its upstream's redirects. */
export class Redirects {
  /** Where a request goes first. */
  path: string;
  /** The redirects of the last repeatable POST. The server sends these before it runs any tool. */
  #usual: readonly Redirect[] = [];

  constructor(private readonly configuredPath: string) {
    this.path = configuredPath;
  }

  /** After a failure, go back to the configured address, which may redirect elsewhere by then. */
  forget(): void {
    this.path = this.configuredPath;
  }

  /** Remembers a permanent redirect, but not of a GET, which may lead to a web page, or of a call, which its tool may have sent. */
  remember(request: HttpRequest, chain: readonly Redirect[]): void {
    const { method, path } = request;
    const { from, to } = chain.at(-1)!;
    const isMove =
      method === "POST" && path === undefined && isRepeatable(request) && chain.every(isPermanent);
    if (isMove && to.origin === from.origin) this.path = to.pathname + to.search;
  }

  /** The path to send `request` to after the last redirect of `chain`, or why it is not sent on. */
  follow(request: HttpRequest, chain: readonly Redirect[]): string | Failure {
    const redirect = chain.at(-1)!;
    const { status, from, to } = redirect;
    const repeatable = isRepeatable(request);
    const isUsual = this.#usual.some((each) => each.from.href === from.href && each.to.href === to.href);
    const verdict = judgeRedirect(chain, request.method, repeatable || isUsual);
    if (verdict === "repeat") {
      if (repeatable && request.method === "POST") this.#usual = chain;
      return to.pathname + to.search;
    }
    const leavesOrigin = to.origin !== from.origin;
    let reason = "it redirects without end";
    if (leavesOrigin) reason = `it redirects to another origin, ${to.origin}, which "url" must name`;
    else if (verdict === "get") reason = `it redirects the request with HTTP ${status}`;
    // A server that redirects a call in a loop may have run it.
    const mayHaveRun = !repeatable && (mayHaveActed(redirect) || !leavesOrigin);
    return mayHaveRun
      ? failure("broken_reply", reason, { sent: true, status })
      : failure("unreachable", reason, { status });
  }
}
