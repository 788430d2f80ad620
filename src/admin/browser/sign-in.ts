import express, { type ErrorRequestHandler, type Response, type Router } from "express";
import type { PendingSignIn } from "../../auth/authenticator.js";
import type { People } from "../../auth/server/people.js";
import { SealedCookie } from "./cookie.js";
import { html } from "./html.js";
import {
  atBaseUrl,
  fieldOf,
  HOME_PATH,
  localPath,
  notice,
  queryOf,
  redirect,
  sendPage,
  SIGN_IN_PATH,
  SIGN_OUT_PATH,
  signInPath,
} from "./page.js";
import type { BrowserSessions } from "./sessions.js";

const START_PATH = "/sign-in/start";
export const CALLBACK_PATH = "/sign-in/callback";
/** In the query after a sign-out: the provider is to ask who it is, rather than use its own session. */
const ASK = "ask";
const ATTEMPT_MS = 10 * 60_000;

/** A sign-in that also lets the gateway ask the provider about the person later, as personal keys need. */
export function lastingSignInPath(next: string): string {
  return `${signInPath(next, START_PATH)}&lasting`;
}

/** Mount at the root, after `sessions.router`. */
export function signInRoutes(sessions: BrowserSessions, people: People): Router {
  const { options } = sessions;
  const { authenticator, baseUrl } = options;
  const attempts = new SealedCookie<{ pending: PendingSignIn; next: string }>("sign-in", ATTEMPT_MS, options);
  const router = express.Router().use(sessions.unlessOpen);

  function showForm(response: Response, next: string, status = 200, problem?: string): void {
    const hasProvider = authenticator()?.browserSignIn !== undefined;
    const fields = html`<input type="hidden" name="next" value="${next}" />
      <label for="key">${hasProvider ? "Or use an API key" : "API key"}</label>
      <input id="key" name="key" type="password" autocomplete="off" required ${!hasProvider && "autofocus"} />
      <button class="${!hasProvider && "primary"}">Sign in with the key</button>`;
    const start = signInPath(next, START_PATH) + (queryOf(response.req).has(ASK) ? `&${ASK}` : "");
    const provider = html`<p>
      <a class="button primary" href="${start}">Sign in with your organisation</a>
    </p>`;
    const body = html`${problem && notice("bad", problem)}
      <div class="card">
        <p>Sign in the same way that your MCP host does.</p>
        ${hasProvider && provider} ${sessions.form(response, SIGN_IN_PATH, fields)}
      </div>`;
    sendPage(response, { title: "Sign in", status, body });
  }

  router.get(SIGN_IN_PATH, (request, response) => {
    const next = localPath(queryOf(request).get("next"));
    if (sessions.callerOf(request)) redirect(response, next);
    else showForm(response, next);
  });

  router.post(SIGN_IN_PATH, sessions.checkCsrf, async (request, response) => {
    const [key, next] = [fieldOf(request, "key").trim(), localPath(fieldOf(request, "next"))];
    const found = authenticator()?.keyHolder(key);
    if (!found) return showForm(response, next, 403, "That API key is not valid.");
    await sessions.admit(response, found);
    redirect(response, next);
  });

  router.get(START_PATH, async (request, response) => {
    const next = localPath(queryOf(request).get("next"));
    const provider = authenticator()?.browserSignIn;
    if (!provider) return redirect(response, signInPath(next));
    const elsewhere = atBaseUrl(request, baseUrl());
    if (elsewhere) return redirect(response, elsewhere);
    const isLasting = queryOf(request).has("lasting") && authenticator()?.hasSignIns;
    const attempt = await provider
      .begin(baseUrl() + CALLBACK_PATH, isLasting, queryOf(request).has(ASK))
      .catch((error: Error) => error);
    if (attempt instanceof Error) return showForm(response, next, 502, attempt.message);
    attempts.write(response, { pending: attempt.pending, next });
    redirect(response, attempt.url);
  });

  router.get(CALLBACK_PATH, async (request, response) => {
    const attempt = attempts.read(request);
    const provider = authenticator()?.browserSignIn;
    if (!attempt || !provider)
      return showForm(response, HOME_PATH, 400, "That sign-in has expired, or began in another browser.");
    attempts.clear(response);
    try {
      const identity = await provider.finish(baseUrl() + CALLBACK_PATH, queryOf(request), attempt.pending);
      if (attempt.pending.scope !== undefined) await people.record(identity);
      await sessions.admit(response, identity.caller);
    } catch (error) {
      return showForm(response, attempt.next, 403, (error as Error).message);
    }
    redirect(response, attempt.next);
  });

  // Another tab may have signed out already, which ended the session that this tab's form was made for.
  router.post(SIGN_OUT_PATH, (request, response, next) => {
    if (sessions.callerOf(request) || sessions.isUnverified(request)) next();
    else redirect(response, `${signInPath("/")}&${ASK}`);
  });

  router.post(SIGN_OUT_PATH, sessions.checkCsrf, async (request, response) => {
    await sessions.signOut(response);
    redirect(response, `${signInPath(fieldOf(request, "next"))}&${ASK}`);
  });

  // Express's own page would show a stack.
  const explain: ErrorRequestHandler = (_error, _request, response, _next) =>
    showForm(response, HOME_PATH, 503, "Signing in is not possible at the moment. Try again later.");
  return router.use(explain);
}
