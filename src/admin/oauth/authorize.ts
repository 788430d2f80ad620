import express, { type ErrorRequestHandler, type Request, type Response, type Router } from "express";
import type { AdmittedCaller } from "../../auth/auth-method.js";
import type { PendingSignIn } from "../../auth/authenticator.js";
import {
  answerUrl,
  readHostRequest,
  readReturnAddress,
  type HostRequest,
  type ReturnAddress,
} from "../../auth/server/authorization-request.js";
import { ClientDocuments } from "../../auth/server/client-documents.js";
import { isDocumentId, registeredClient } from "../../auth/server/clients.js";
import { OAuthRequestError } from "../../auth/server/errors.js";
import type { HostSignIns } from "../../auth/server/host-sign-ins.js";
import { parameterOf, requireParameter } from "../../auth/server/parameters.js";
import { shortDigest } from "../../auth/server/records.js";
import { isLoopbackUri } from "../../auth/server/redirect-uris.js";
import { SealedCookie } from "../browser/cookie.js";
import { fieldOf, queryOf, redirect, sendPage } from "../browser/page.js";
import { CALLBACK_PATH } from "../browser/sign-in.js";
import { consentPage, refusalPage } from "./consent.js";
import {
  auditStranger,
  AUTHORIZE_PATH,
  refusalFor,
  takesDocuments,
  type OAuthServerOptions,
} from "./options.js";

const ATTEMPT_MS = 10 * 60_000;
const CONSENT = "consent/1";

/**
 * The browser's part of a host's sign-in. The provider knows the gateway as one client, and may let a person
 * through unasked. So consent comes before the provider, is asked for every time, and holds for one request.
 */
export function authorizeRoutes(options: OAuthServerOptions, hosts: HostSignIns): Router {
  const { sessions, signIns, authenticator, baseUrl, clock, log } = options;
  const { sealer } = sessions.options;
  const documents = new ClientDocuments(options, () => hosts.clientsInUse());
  const router = express.Router();

  /** One for each attempt, since a person may sign several hosts in at once. It is set only after Allow. */
  const attemptCookie = (state: string): SealedCookie<{ pending: PendingSignIn; asked: HostRequest }> =>
    new SealedCookie(`host-${shortDigest(state)}`, ATTEMPT_MS, sessions.options);

  function askConsent(response: Response, asked: HostRequest, status = 200, problem?: string): void {
    const content = { asked, expiresAt: clock.now() + ATTEMPT_MS };
    const page = consentPage({
      asked,
      problem,
      baseUrl: baseUrl(),
      provider: authenticator()?.browserSignIn,
      caller: sessions.callerOf(response.req),
      sealed: sealer.seal(CONSENT, sessions.sessionIdOf(response), content),
      form: (fields) => sessions.form(response, baseUrl() + AUTHORIZE_PATH, fields),
    });
    sendPage(response, { ...page, status });
  }

  async function grant(response: Response, asked: HostRequest, caller: AdmittedCaller): Promise<void> {
    const code = await hosts.begin(asked, caller, response.req.socket.remoteAddress);
    redirect(response, answerUrl(asked, baseUrl(), code));
  }

  /** Anyone can register any address, so only one on the person's own machine is gone to unasked (RFC 9700, 4.11). */
  function refuse(response: Response, to: ReturnAddress, host: string, refusal: OAuthRequestError): void {
    audit(response.req, refusal.code, host);
    const url = answerUrl(to, baseUrl(), refusal);
    if (isLoopbackUri(to.redirectUri)) redirect(response, url);
    else sendPage(response, refusalPage(400, refusal.message, url));
  }

  function audit(request: Request, outcome: string, host?: string): void {
    auditStranger(options, request, { method: "sign-in/allow", host, decision: "denied", outcome });
  }

  router.get(AUTHORIZE_PATH, async (request, response) => {
    const query = queryOf(request);
    const clientId = requireParameter(query, "client_id");
    const isDocument = isDocumentId(clientId) && takesDocuments(options);
    const client = isDocument ? await documents.get(clientId) : registeredClient(clientId);
    const address = readReturnAddress(query, client);
    try {
      askConsent(response, readHostRequest(query, client, address, baseUrl()));
    } catch (error) {
      refuse(response, address, client.name, refusalFor(error, log));
    }
  });

  router.post(AUTHORIZE_PATH, sessions.checkCsrf, async (request, response) => {
    const sealed = fieldOf(request, "request");
    const shown = sealer.open<{ asked: HostRequest; expiresAt: number }>(
      CONSENT,
      sessions.sessionIdOf(response),
      sealed,
    );
    if (!shown || clock.now() >= shown.expiresAt)
      throw new OAuthRequestError("invalid_request", "This page has expired. Sign in again from your host");
    const { asked } = shown;
    if (fieldOf(request, "decision") === "deny")
      return refuse(
        response,
        asked,
        asked.name,
        new OAuthRequestError("access_denied", "The host was not allowed"),
      );

    const provider = authenticator()?.browserSignIn;
    if (!provider) {
      const key = fieldOf(request, "key").trim();
      const caller = key ? authenticator()?.keyHolder(key) : sessions.callerOf(request);
      if (!caller) return askConsent(response, asked, 403, "That API key is not valid.");
      return grant(response, asked, caller as AdmittedCaller);
    }
    const attempt = await provider.begin(baseUrl() + CALLBACK_PATH, true).catch((error: Error) => error);
    if (attempt instanceof Error) return askConsent(response, asked, 502, attempt.message);
    attemptCookie(attempt.pending.state).write(response, { pending: attempt.pending, asked });
    redirect(response, attempt.url);
  });

  // The provider has one redirect URI for the gateway. Without this attempt's cookie, it is a browser's own sign-in.
  router.get(CALLBACK_PATH, async (request, response, next) => {
    const query = queryOf(request);
    const cookie = attemptCookie(parameterOf(query, "state") ?? "");
    const [attempt, provider] = [cookie.read(request), authenticator()?.browserSignIn];
    if (!attempt || !provider) return next();
    cookie.clear(response);
    const { asked, pending } = attempt;
    const identity = await provider
      .finish(baseUrl() + CALLBACK_PATH, query, pending)
      .catch((error: Error) => error);
    if (identity instanceof Error) {
      // Shown here even for a host on loopback, since few hosts would tell the person why.
      const refusal = new OAuthRequestError("access_denied", "The person could not sign in");
      audit(request, "not_signed_in", asked.name);
      return sendPage(response, refusalPage(403, identity.message, answerUrl(asked, baseUrl(), refusal)));
    }
    await grant(response, asked, (await signIns.people.record(identity)).caller);
  });

  const explain: ErrorRequestHandler = (error, request, response, _next) => {
    const { status, code, message } = refusalFor(error, log);
    audit(request, code);
    sendPage(response, refusalPage(status === 503 ? 503 : 400, message));
  };
  return router.use(explain);
}
