import { createHash, randomUUID } from "node:crypto";
import express, { type Request, type RequestHandler, type Response, type Router } from "express";
import type { Authenticator } from "../../auth/authenticator.js";
import { ANONYMOUS, displayName, type Caller } from "../../protocol/caller.js";
import { HOUR_MS, type Clock } from "../../util/clock.js";
import type { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { SealedCookie } from "./cookie.js";
import { html, type Content, type Html } from "./html.js";
import { ICON, ICON_PATH, STYLESHEET, STYLESHEET_PATH } from "./assets.js";
import {
  fieldOf,
  problemPage,
  redirect,
  sendPage,
  SIGN_OUT_PATH,
  signInPath,
  type HtmlPage,
} from "./page.js";

const SESSION_MS = 8 * HOUR_MS;
/** Browsers drop a cookie of over 4 KB, and proxies refuse large headers. */
const MAX_INLINE_GROUPS_BYTES = 768;

const STORE_UNAVAILABLE = problemPage(
  503,
  "The store is unavailable",
  "Your session cannot be checked without it. Reload this page in a moment.",
);

export interface SessionOptions {
  readonly sealer: Sealer;
  readonly clock: Clock;
  /** Holds the groups of a person who has too many for a cookie, and the sessions that have signed out. */
  readonly store: Store;
  readonly baseUrl: () => string;
  /** Undefined: there is no `auth`, and everyone is `ANONYMOUS`. */
  readonly authenticator: () => Authenticator | undefined;
  /** `auth` is `"none"`, so there are no pages. */
  readonly isOpen: () => boolean;
}

/** A browser has one before it signs in, so that the sign-in form is protected too. */
interface BrowserSession {
  readonly id: string;
  readonly person?: Caller;
  readonly hasStoredGroups?: boolean;
  /** What was under its person's `epochKey` when it began. It has ended if another value is there. */
  readonly epoch?: string | undefined;
}

interface BrowserRequest {
  readonly sessionId: string;
  readonly caller: Caller | undefined;
  /** The store could not say whether the session has ended, so it is not honoured. */
  readonly isUnverified?: boolean;
}

const digestOf = (callerId: string): string => createHash("sha256").update(callerId).digest("base64url");

const groupsKey = ({ id }: Caller): string => `groups:${digestOf(id)}`;

const epochKey = (callerId: string): string => `browser-epoch:${digestOf(callerId)}`;

const signedOutKey = (sessionId: string): string => `signed-out:${sessionId}`;

/** Who is at the browser. Mount `router` at the root, before any page. */
export class BrowserSessions {
  readonly router: Router = express.Router();
  readonly #cookie: SealedCookie<BrowserSession>;
  readonly #requests = new WeakMap<Request, BrowserRequest>();
  readonly #readForm = express.urlencoded({ limit: "64kb", parameterLimit: 100 });

  constructor(readonly options: SessionOptions) {
    this.#cookie = new SealedCookie("session", SESSION_MS, options);
    this.router.use(this.unlessOpen, async (request, response, next) => {
      const session = this.#cookie.read(request);
      if (session) {
        const found = await this.#callerIn(session).then(
          (caller) => ({ caller }),
          () => ({ caller: undefined, isUnverified: true }),
        );
        this.#requests.set(request, { sessionId: session.id, ...found });
      }
      response.locals.caller = this.callerOf(request);
      next();
    });
    this.router.get(STYLESHEET_PATH, (_request, response) => void response.type("css").send(STYLESHEET));
    this.router.get(ICON_PATH, (_request, response) => void response.type("svg").send(ICON));
  }

  callerOf(request: Request): Caller | undefined {
    if (this.options.isOpen()) return undefined;
    return this.options.authenticator() ? this.#requests.get(request)?.caller : ANONYMOUS;
  }

  /** Whether the browser has signed in, but the store is away and cannot confirm it. */
  isUnverified(request: Request): boolean {
    return this.#requests.get(request)?.isUnverified ?? false;
  }

  /** Starts a session if the browser has none. */
  sessionIdOf(response: Response): string {
    return this.#requests.get(response.req)?.sessionId ?? this.#begin(response, {});
  }

  /** Leaves the router that it is in when there are no pages. */
  readonly unlessOpen: RequestHandler = (_request, _response, next) =>
    next(this.options.isOpen() ? "router" : undefined);

  /** Sends a browser that has not signed in to do so, and then back. */
  readonly requireCaller: RequestHandler = (request, response, next) => {
    if (this.options.isOpen()) next("router");
    else if (this.callerOf(request)) next();
    else if (this.isUnverified(request)) sendPage(response, STORE_UNAVAILABLE);
    else redirect(response, signInPath(request.method === "GET" ? request.originalUrl : undefined));
  };

  /** Reads the form, and refuses it unless `form` made it for this session. */
  readonly checkCsrf: RequestHandler = (request, response, next) => {
    this.#readForm(request, response, (error?: unknown) => {
      if (error)
        return this.send(response, problemPage(400, "Not done", "The form is too large or unreadable."));
      const current = this.#requests.get(request);
      if (current && this.options.sealer.open("csrf", current.sessionId, fieldOf(request, "csrf")))
        return next();
      const text = "This form has expired or came from another site. Go back, reload the page and try again.";
      sendPage(response, problemPage(403, "Not done", text));
    });
  };

  form(response: Response, action: string, fields: Content): Html {
    const token = this.options.sealer.seal("csrf", this.sessionIdOf(response), true);
    return html`<form method="post" action="${action}">
      <input type="hidden" name="csrf" value="${token}" />${fields}
    </form>`;
  }

  /** `next` is where the next person to sign in is taken. */
  signOutForm(response: Response, button: Html, next = ""): Html {
    return this.form(response, SIGN_OUT_PATH, [
      html`<input type="hidden" name="next" value="${next}" />`,
      button,
    ]);
  }

  /** Sends a page, with who is signed in at its top. */
  send(response: Response, page: HtmlPage): void {
    const caller = this.callerOf(response.req);
    const corner = caller?.authenticated && [
      html`<span class="muted" title="${displayName(caller)}">${displayName(caller)}</span>`,
      this.signOutForm(response, html`<button>Sign out</button>`, "/"),
    ];
    sendPage(response, page, corner);
  }

  async admit(response: Response, caller: Caller): Promise<void> {
    const { store, sealer } = this.options;
    const hasStoredGroups = Buffer.byteLength(JSON.stringify(caller.groups)) > MAX_INLINE_GROUPS_BYTES;
    if (hasStoredGroups)
      await store.set(groupsKey(caller), sealer.seal("groups/1", caller.id, caller.groups), SESSION_MS);
    const user = caller.user && { ...caller.user, token: undefined };
    const person = { ...caller, user, groups: hasStoredGroups ? [] : caller.groups };
    // Throws while the store is down, so that the person is told why they cannot sign in.
    const epoch = await store.get(epochKey(caller.id));
    this.#begin(response, { person, hasStoredGroups, epoch });
  }

  /** Recorded, so that a copy of the cookie stops working too. */
  async signOut(response: Response): Promise<void> {
    const current = this.#requests.get(response.req);
    this.#cookie.clear(response);
    if (current?.caller || current?.isUnverified)
      await this.options.store.set(signedOutKey(current.sessionId), "1", SESSION_MS);
  }

  /** Ends every session that a person has at this moment. It compares no times, as replicas' clocks differ. */
  signOutEverywhere(callerId: string): Promise<void> {
    return this.options.store.set(epochKey(callerId), randomUUID(), SESSION_MS);
  }

  /** The id is always new, so that one planted before signing in is worth nothing after. */
  #begin(response: Response, content: Omit<BrowserSession, "id">): string {
    const id = randomUUID();
    this.#cookie.write(response, { id, ...content });
    this.#requests.set(response.req, { sessionId: id, caller: undefined });
    return id;
  }

  /** Rejects while the store is down, since nothing then says that it has not signed out. */
  async #callerIn({ id, person, hasStoredGroups, epoch }: BrowserSession): Promise<Caller | undefined> {
    const { store, sealer } = this.options;
    const authenticator = this.options.authenticator();
    if (!person || (await store.get(signedOutKey(id)))) return undefined;
    if (((await store.get(epochKey(person.id))) ?? epoch) !== epoch) return undefined;
    if (!hasStoredGroups) return authenticator?.current(person);
    // Without the groups, a rule that denies one of them would not apply.
    const sealed = await store.get(groupsKey(person));
    const groups = sealer.open<string[]>("groups/1", person.id, sealed ?? "");
    return groups && authenticator?.current({ ...person, groups });
  }
}
