import express, { type ErrorRequestHandler, type Request, type RequestHandler } from "express";
import type { Response, Router } from "express";
import {
  KeyMaker,
  KeyRefusal,
  type KeyMakerOptions,
  type KeyRequest,
} from "../../auth/personal/key-maker.js";
import { ProviderUnavailable } from "../../auth/rejection.js";
import type { Caller } from "../../protocol/caller.js";
import { StoreUnavailable } from "../../store/store.js";
import type { Log } from "../../telemetry/log.js";
import type { Form } from "../accounts/pages.js";
import type { EndedSignIns } from "../api/contract.js";
import { ApiError, checked } from "../api/errors.js";
import * as requests from "../api/requests.js";
import { html, type Content } from "../browser/html.js";
import { fieldOf, notice, problemPage } from "../browser/page.js";
import type { BrowserSessions } from "../browser/sessions.js";
import { navigation, PEOPLE, SIGN_INS } from "../console/navigation.js";
import { adminsOnlyPage, assetsOf } from "../console/routes.js";
import type { Actor, SignInDirectory } from "./directory.js";
import { END_OWN_PATH, MAKE_KEY_PATH, newKeyCard, ownBody } from "./own-page.js";
import { END_ALL_PATH, END_PATH, peopleBody } from "./people-page.js";

export interface SignInPagesOptions extends KeyMakerOptions {
  readonly directory: SignInDirectory;
  readonly sessions: BrowserSessions;
  readonly log: Log;
  readonly baseUrl: () => string;
  readonly isAdmin: (caller: Caller) => boolean;
  readonly hasOauthServer: () => boolean;
  readonly hasApprovals: () => boolean;
}

/** What came of a form. It is shown at the top of the page. */
interface FormResult {
  readonly status?: number;
  readonly message?: Content;
  readonly asked?: KeyRequest;
}

/** A person's own sign-ins and keys, and everyone's for an admin. Mount at the root, after `sessions.router`. */
export function signInPages(options: SignInPagesOptions): Router {
  const { directory, sessions, isAdmin, log } = options;
  const { requireCaller, checkCsrf } = sessions;
  const maker = new KeyMaker(options);
  const router = express.Router().use(sessions.unlessOpen);

  const actorOf = (request: Request): Actor => ({
    caller: sessions.callerOf(request)!,
    address: request.socket.remoteAddress,
  });
  const formsFor =
    (response: Response): Form =>
    (action, fields) =>
      sessions.form(response, action, fields);

  function send(response: Response, page: typeof PEOPLE, result: FormResult, body: Content): void {
    sessions.send(response, {
      title: page.title,
      status: result.status,
      nav: navigation(page.id, isAdmin(actorOf(response.req).caller), true, options.hasApprovals()),
      assets: assetsOf("connect"),
      layout: "connect sign-ins",
      body: [result.message, body],
    });
  }

  async function showOwn(response: Response, result: FormResult = {}): Promise<void> {
    const { caller } = actorOf(response.req);
    const config = options.personalKeys();
    const keyForm = config && {
      // An outage of the provider must not keep anyone from ending a key.
      eligibility: await maker.eligibilityOf(caller).catch(() => undefined),
      maxDays: config.maxDays,
      views: options.viewsOf(caller),
      asked: result.asked,
    };
    const signIns = await directory.of(caller);
    const hasOauthServer = options.hasOauthServer();
    send(response, SIGN_INS, result, ownBody({ signIns, hasOauthServer, keyForm, form: formsFor(response) }));
  }

  async function showPeople(response: Response, result: FormResult = {}): Promise<void> {
    const query = checked(requests.SIGN_INS, response.req.query);
    send(response, PEOPLE, result, peopleBody(await directory.list(query), query, formsFor(response)));
  }

  async function makeKey(request: Request): Promise<FormResult> {
    const { caller, address } = actorOf(request);
    const asked = {
      name: fieldOf(request, "name").trim(),
      days: Number(fieldOf(request, "days")),
      view: fieldOf(request, "view") || undefined,
      readOnly: fieldOf(request, "readOnly") !== "",
    };
    const url = `${options.baseUrl()}/mcp${asked.view ? `/${asked.view}` : ""}`;
    return maker.make(caller, asked, address).then(
      (key) => ({ message: newKeyCard(key, url) }),
      (error: unknown) => ({ ...refusalOf(error), asked }),
    );
  }

  const requireAdmin: RequestHandler = (request, response, next) => {
    const { caller } = actorOf(request);
    if (isAdmin(caller)) next();
    else sessions.send(response, adminsOnlyPage(sessions, caller, response));
  };

  router.get(SIGN_INS.path, requireCaller, (_request, response) => showOwn(response));
  router.post(MAKE_KEY_PATH, requireCaller, checkCsrf, async (request, response) =>
    showOwn(response, await makeKey(request)),
  );
  router.post(END_OWN_PATH, requireCaller, checkCsrf, async (request, response) => {
    const ending = directory.endOwn(fieldOf(request, "id"), actorOf(request));
    await showOwn(response, await ending.then(endedOne, refusalOf));
  });

  router.get(PEOPLE.path, requireCaller, requireAdmin, (_request, response) => showPeople(response));
  router.post(END_PATH, requireCaller, requireAdmin, checkCsrf, async (request, response) => {
    const ending = directory.end(fieldOf(request, "id"), actorOf(request));
    await showPeople(response, await ending.then(endedOne, refusalOf));
  });
  router.post(END_ALL_PATH, requireCaller, requireAdmin, checkCsrf, async (request, response) => {
    const ending = directory.endAll(fieldOf(request, "person"), actorOf(request));
    await showPeople(response, await ending.then(endedAll, refusalOf));
  });

  const explain: ErrorRequestHandler = (error, request, response, _next) => {
    const back = html`<a href="${SIGN_INS.path}">Your sign-ins</a>`;
    const isOutage = error instanceof StoreUnavailable || error instanceof ProviderUnavailable;
    const [status, text] =
      error instanceof ApiError
        ? [error.status, error.message]
        : isOutage
          ? [503, "The gateway's store or the identity provider is unavailable. Try again shortly."]
          : [500, "The gateway failed. Its log says why."];
    if (status === 500) log.error("a page of sign-ins failed", { path: request.path, error });
    sessions.send(response, problemPage(status, "That did not work", text, back));
  };
  return router.use(explain);
}

function endedOne({ ended: [signIn] }: EndedSignIns): FormResult {
  return { message: notice("good", html`<bdi>${signIn?.name}</bdi> has been ended.`) };
}

function endedAll({ ended, notes }: EndedSignIns): FormResult {
  const done = `Their browser sessions have been ended, and their sign-ins and keys (${ended.length}).`;
  return { message: notice("good", [done, ...notes].join(" ")) };
}

function refusalOf(error: unknown): FormResult {
  if (!(error instanceof KeyRefusal || error instanceof ApiError)) throw error;
  return { status: error.status, message: notice("bad", error.message) };
}
