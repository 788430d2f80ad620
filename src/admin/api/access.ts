import type { Request, RequestHandler, Response } from "express";
import { challenge, type Authenticator } from "../../auth/authenticator.js";
import type { Config } from "../../config/config.js";
import { matchesWho } from "../../policy/who.js";
import type { Caller } from "../../protocol/caller.js";
import type { BrowserSessions } from "../browser/sessions.js";
import { ApiError } from "./errors.js";

/** What it takes to tell an admin from anyone else. */
export interface AdminAccess {
  readonly sessions: BrowserSessions;
  auth(): Config["auth"];
  authenticator(): Authenticator | undefined;
  baseUrl(): string;
}

/** With no `auth`, only this machine gets as far as being asked. */
export function isAdmin(caller: Caller, auth: Config["auth"]): boolean {
  return auth === undefined || (auth !== "none" && matchesWho(auth.admins, caller));
}

/** `listen.allowedOrigins` lets a page use `/mcp`. It gives that page nothing here. */
export function ownOriginOnly(baseUrl: () => string): RequestHandler {
  return (request, response, next) => {
    const { origin, host } = request.headers;
    response.removeHeader("access-control-allow-origin");
    response.setHeader("cross-origin-resource-policy", "same-origin");
    const own = [new URL(baseUrl()).origin, `${request.protocol}://${host}`];
    if (origin === undefined || own.includes(origin)) next();
    else response.status(403).json({ error: "/admin answers only pages of the gateway's own origin" });
  };
}

/** Throws an `ApiError` unless someone whom the path is for meant this request. `ownOriginOnly` has been passed. */
export async function senderOf(
  request: Request,
  response: Response,
  access: AdminAccess,
  isForAdmins: boolean,
): Promise<Caller> {
  if (access.auth() === "none") throw new ApiError(404, '/admin is off while "auth" is "none"');
  const { headers, method } = request;
  const authenticator = access.authenticator();
  // A browser sends a proxy's Basic credentials by itself, so they prove nothing.
  const hasCredential = headers["x-api-key"] !== undefined || /^bearer /i.test(headers.authorization ?? "");
  const ambient = authenticator && hasCredential ? undefined : access.sessions.callerOf(request);
  if (!ambient && !hasCredential && access.sessions.isUnverified(request))
    throw new ApiError(503, "The store is unavailable");
  const found = ambient ?? (await authenticator!.identify(headers, () => [`${access.baseUrl()}/mcp`]));
  if (!("id" in found)) {
    if (found.status !== 503) response.setHeader("www-authenticate", challenge(found));
    throw new ApiError(found.status, found.message);
  }
  response.locals.caller = found;
  if (isForAdmins && !isAdmin(found, access.auth())) {
    response.setHeader("www-authenticate", challenge({ error: "insufficient_scope" }));
    throw new ApiError(403, "/admin is for auth.admins");
  }
  if (method === "GET" || method === "HEAD") return found;
  if (!/^application\/json\s*(;|$)/i.test(headers["content-type"] ?? ""))
    throw new ApiError(415, "Send this as application/json");
  if (ambient && headers.origin === undefined)
    throw new ApiError(403, "Without a key or a token, send the gateway's own origin in an Origin header");
  return found;
}
