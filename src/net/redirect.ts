import type { HttpResponse } from "./response.js";

export const MAX_REDIRECTS = 5;
const REDIRECTS: ReadonlySet<number> = new Set([301, 302, 303, 307, 308]);

export interface Redirect {
  readonly status: number;
  readonly from: URL;
  readonly to: URL;
}

/** How a redirect is followed: with the same request, with a GET, with a GET that has no credentials, or not. */
export type RedirectVerdict = "repeat" | "get" | "bare_get" | "unsafe" | "loop" | "too_many";

export function isRedirect({ status, headers }: HttpResponse): boolean {
  return REDIRECTS.has(status) && headers.location !== undefined;
}

export function redirectOf(response: HttpResponse, from: URL): Redirect | undefined {
  const to = isRedirect(response) ? URL.parse(response.header("location")!, from.href) : null;
  if (to) to.hash = "";
  return to ? { status: response.status, from, to } : undefined;
}

/** Only 307 and 308 say that the server did not act. The others are also how a handler ends after its work. */
export function mayHaveActed({ status }: Redirect): boolean {
  return status < 307;
}

export function isPermanent({ status }: Redirect): boolean {
  return status === 301 || status === 308;
}

/**
 * Judges the last of a request's redirects. `isRepeatable` says that sending the request twice does no harm,
 * or that this redirect is known to come before the server acts.
 */
export function judgeRedirect(
  chain: readonly Redirect[],
  method: string,
  isRepeatable: boolean,
): RedirectVerdict {
  const redirect = chain.at(-1)!;
  const { status, from, to } = redirect;
  if (chain.length > MAX_REDIRECTS) return "too_many";
  if (to.origin !== from.origin) {
    // Any header or body may hold a credential.
    return method === "GET" && (to.protocol === "https:" || to.protocol === from.protocol)
      ? "bare_get"
      : "unsafe";
  }
  if (method === "GET") return "repeat";
  if (status === 303 || (mayHaveActed(redirect) && !isRepeatable)) return "get";
  return chain.some((earlier) => earlier.from.href === to.href) ? "loop" : "repeat";
}
