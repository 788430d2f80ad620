import express, { type ErrorRequestHandler, type Request, type RequestHandler } from "express";
import type { Response, Router } from "express";
import type { Credential } from "../../auth/credential.js";
import type { SignedInBrowser } from "../../auth/upstream/oauth-flow.js";
import { ACCOUNTS_PATH, callbackPath, clientDocumentPath, connectPath } from "../../auth/upstream/paths.js";
import { CredentialError, failureOf } from "../../auth/upstream/errors.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import type { FailureCode } from "../../protocol/outcome.js";
import type { Log } from "../../telemetry/log.js";
import { html } from "../browser/html.js";
import { atBaseUrl, fieldOf, problemPage, queryOf, redirect, type HtmlPage } from "../browser/page.js";
import type { BrowserSessions } from "../browser/sessions.js";
import { AccountDirectory, type DirectoryOptions } from "./directory.js";
import {
  accountList,
  connectPage,
  removalPage,
  removePath,
  statusPage,
  statusPath,
  type Form,
} from "./pages.js";

const SERVER_NAME = /^[a-z][a-z0-9-]*$/;
const TAG = /^[\w-]*$/;
const STATUSES: Partial<Record<FailureCode, number>> = {
  invalid_params: 400,
  internal: 500,
  busy: 503,
  store_unavailable: 503,
};
/** Also for a server that the caller may not use. */
const NOT_FOUND = problemPage(404, "Not found", "None of your servers takes an account under this name.");

export interface AccountRoutesOptions extends DirectoryOptions {
  readonly sessions: BrowserSessions;
  readonly log: Log;
  /** The navigation around a page. */
  readonly frameFor: (caller: Caller) => Pick<HtmlPage, "nav" | "assets" | "layout">;
  readonly refusesToken: (server: string, caller: Caller, credential: Credential) => Promise<boolean>;
}

interface AccountRequest {
  readonly request: Request;
  readonly response: Response;
  readonly caller: Caller;
  readonly browser: SignedInBrowser;
  readonly server: string;
  readonly form: Form;
}

/** The pages on which people connect and remove their accounts. Mount at the root, after `sessions.router`. */
export function accountRoutes(options: AccountRoutesOptions): Router {
  const { credentials, sessions, log } = options;
  const directory = new AccountDirectory(options);
  const { requireCaller, checkCsrf } = sessions;
  const router = express.Router().use(sessions.unlessOpen);

  /** `answer` gives a page, or a URL to go to. */
  function handle(answer: (accountRequest: AccountRequest) => Promise<HtmlPage | string>): RequestHandler {
    return async (request, response) => {
      const caller = sessions.callerOf(request);
      if (!caller) {
        const text = "This browser is not signed in as the person who began. Open your link again.";
        return sessions.send(response, problemPage(403, "Not connected", text));
      }
      const browser = { callerId: caller.id, sessionId: sessions.sessionIdOf(response) };
      const form: Form = (action, fields) => sessions.form(response, action, fields);
      const server = String(request.params.server ?? "");
      const result = await answer({ request, response, caller, browser, server, form });
      if (typeof result === "string") redirect(response, result);
      else sessions.send(response, { ...options.frameFor(caller), ...result });
    };
  }

  async function list({ caller }: AccountRequest): Promise<HtmlPage> {
    return { title: "Your accounts", body: accountList(await directory.rowsOf(caller)) };
  }

  async function offer({
    request,
    response,
    caller,
    server,
    form,
  }: AccountRequest): Promise<HtmlPage | string> {
    const sealed = queryOf(request).get("for");
    if (sealed !== null && !credentials.isLinkFor(server, caller, sealed)) {
      const text = `You are signed in as ${displayName(caller)}, and this link was not made for you. If someone sent it to you, close this page.`;
      const button = html`<button>Sign in as someone else</button>`;
      const other = sessions.signOutForm(response, button, request.originalUrl);
      return problemPage(403, "This link is for someone else", text, other);
    }
    const account = directory.usable(caller, server);
    if (!account) return NOT_FOUND;
    const elsewhere = account.flow && atBaseUrl(request, sessions.options.baseUrl());
    if (elsewhere) return elsewhere;
    return connectPage(account, await account.grantOf(caller.id), await account.terms(caller.id), form);
  }

  async function connect({
    request,
    caller,
    browser,
    server,
    form,
  }: AccountRequest): Promise<HtmlPage | string> {
    const account = directory.usable(caller, server);
    if (!account) return NOT_FOUND;
    if (account.flow) return account.begin(browser, fieldOf(request, "terms"));
    try {
      await account.saveToken(caller.id, fieldOf(request, "token"), (credential) =>
        options.refusesToken(server, caller, credential),
      );
    } catch (error) {
      if (!(error instanceof CredentialError) || error.code !== "invalid_params") throw error;
      const problem = `Nothing was changed: ${error.message}.`;
      return connectPage(account, await account.grantOf(caller.id), undefined, form, problem);
    }
    return statusPath(server);
  }

  async function finish({ request, caller, browser, server }: AccountRequest): Promise<HtmlPage | string> {
    const account = directory.usable(caller, server);
    if (!account) return NOT_FOUND;
    await account.finish(browser, new URL(request.originalUrl, "http://gateway"));
    return statusPath(server);
  }

  async function showStatus({ request, caller, server }: AccountRequest): Promise<HtmlPage | string> {
    const row = (await directory.rowsOf(caller)).find((each) => each.server === server);
    const revoked = queryOf(request).get("revoked");
    // The server of an account that was just removed may have left the config.
    if (!row && (revoked === null || !SERVER_NAME.test(server))) return ACCOUNTS_PATH;
    return statusPage(row ?? { server, account: undefined, grant: undefined }, revoked);
  }

  async function askToRemove({ caller, server, form }: AccountRequest): Promise<HtmlPage | string> {
    return (await credentials.grantsOf(caller)).has(server) ? removalPage(server, form) : ACCOUNTS_PATH;
  }

  async function remove({ caller, server }: AccountRequest): Promise<string> {
    if (!(await credentials.grantsOf(caller)).has(server)) return ACCOUNTS_PATH;
    const isRevoked = await credentials.disconnect(server, caller, directory.named(server));
    return `${statusPath(server)}?revoked=${isRevoked}`;
  }

  const explain: ErrorRequestHandler = (error, request, response, _next) => {
    if (error instanceof URIError) return sessions.send(response, NOT_FOUND);
    const { code, reason } = failureOf(error, log);
    log.warn("an account page failed", {
      path: request.path,
      caller: sessions.callerOf(request)?.id,
      reason,
    });
    const text = `Your account for this server could not be updated: ${reason}.`;
    sessions.send(response, problemPage(STATUSES[code] ?? 502, "That did not work", text));
  };

  router.get(ACCOUNTS_PATH, requireCaller, handle(list));
  router.get(connectPath(":server"), requireCaller, handle(offer));
  router.post(connectPath(":server"), requireCaller, checkCsrf, handle(connect));
  router.get([callbackPath(":server"), callbackPath(":server", ":tag")], handle(finish));
  router.get(statusPath(":server"), requireCaller, handle(showStatus));
  router.get(removePath(":server"), requireCaller, handle(askToRemove));
  router.post(removePath(":server"), requireCaller, checkCsrf, handle(remove));
  // Anyone may read it, so it is there for every name and does not tell which servers exist.
  router.get(
    [clientDocumentPath(":server"), clientDocumentPath(":server", ":tag")],
    (request, response, next) => {
      const { server = "", tag } = request.params as Record<string, string | undefined>;
      if (SERVER_NAME.test(server) && TAG.test(tag ?? ""))
        response.json(credentials.clientDocument(server, tag));
      else next();
    },
  );
  return router.use(explain);
}
