import { join } from "node:path";
import express, { type Response, type Router } from "express";
import { displayName, type Caller } from "../../protocol/caller.js";
import { builtFile } from "../../util/package.js";
import { AccountDirectory, type DirectoryOptions } from "../accounts/directory.js";
import { accountList } from "../accounts/pages.js";
import { html, type Html } from "../browser/html.js";
import { notice, problemPage, queryOf, redirect, type HtmlPage } from "../browser/page.js";
import type { BrowserSessions } from "../browser/sessions.js";
import { connectBody } from "./connect-page.js";
import { ADMIN_SECTIONS, APPROVALS, CONNECT, navigation, UPSTREAMS } from "./navigation.js";
import type { HostAuth } from "./snippets.js";

const BUILT = builtFile("admin/console");
const STYLESHEETS = ["frame", "controls", "data", "usage"].map((name) => `/assets/styles/${name}.css`);

export interface ConsoleOptions extends DirectoryOptions {
  readonly sessions: BrowserSessions;
  readonly baseUrl: () => string;
  readonly isAdmin: (caller: Caller) => boolean;
  /** Whether any guard asks a person. */
  readonly hasApprovals: () => boolean;
  /** The views in which the caller may use something. */
  readonly viewsOf: (caller: Caller) => readonly string[];
}

/** `/`, `/me` and the pages under `/admin`. Mount at the root, after `sessions.router`. */
export function consoleRoutes(options: ConsoleOptions): Router {
  const { sessions, baseUrl, isAdmin, viewsOf, hasApprovals } = options;
  const directory = new AccountDirectory(options);
  const router = express.Router().use(sessions.unlessOpen, assetRoutes());
  const hasSignIns = (): boolean => sessions.options.authenticator()?.hasSignIns ?? false;

  function hostAuthOf({ authenticated, user }: Caller, wanted: string | null): HostAuth {
    if (!authenticated) return "none";
    const authenticator = sessions.options.authenticator();
    // A key signs a host in only where there is no provider.
    const canSignIn = user !== undefined || (authenticator?.gatewayTokens && !authenticator.browserSignIn);
    return canSignIn && wanted !== "key" ? "sign-in" : "key";
  }

  /** `answer` gives a page, or a path to go to. */
  function serve(
    path: string,
    answer: (caller: Caller, response: Response) => HtmlPage | string | Promise<HtmlPage>,
  ): void {
    router.get(path, sessions.requireCaller, async (request, response) => {
      const result = await answer(sessions.callerOf(request)!, response);
      if (typeof result === "string") redirect(response, result);
      else sessions.send(response, result);
    });
  }

  const accountsOf = (caller: Caller): Promise<Html> =>
    directory
      .rowsOf(caller)
      .then(accountList, () => notice("bad", "Your accounts cannot be read at the moment. Try again later."));

  serve("/", (caller) => (isAdmin(caller) ? UPSTREAMS : CONNECT).path);

  serve(CONNECT.path, async (caller, response) => ({
    title: CONNECT.title,
    nav: navigation(CONNECT.id, isAdmin(caller), hasSignIns(), hasApprovals()),
    assets: assetsOf("connect"),
    layout: "connect",
    body: connectBody({
      auth: hostAuthOf(caller, queryOf(response.req).get("auth")),
      baseUrl: baseUrl(),
      views: viewsOf(caller),
      wantedView: queryOf(response.req).get("view"),
      accounts: await accountsOf(caller),
      mayUseNothing: !options.servers().some(({ name }) => options.mayUse(caller, name)),
    }),
  }));

  serve(APPROVALS.path, (caller) =>
    approvalsPage(navigation(APPROVALS.id, isAdmin(caller), hasSignIns(), true)),
  );

  for (const { id, path, title } of ADMIN_SECTIONS) {
    const page = (): HtmlPage => ({
      title,
      nav: navigation(id, true, hasSignIns(), hasApprovals()),
      assets: assetsOf("console"),
      layout: "console",
      body: html`<div id="console" data-page="${id}"></div>
        <noscript>${notice("bad", "The console needs JavaScript.")}</noscript>`,
    });
    serve(path, (caller, response) =>
      isAdmin(caller) ? page() : adminsOnlyPage(sessions, caller, response),
    );
  }
  return router;
}

/** What goes around an account's pages, which belong to Connect and run no script. */
export function accountFrame(
  { sessions, isAdmin, hasApprovals }: ConsoleOptions,
  caller: Caller,
): Pick<HtmlPage, "nav" | "assets" | "layout"> {
  const hasSignIns = sessions.options.authenticator()?.hasSignIns ?? false;
  return {
    nav: navigation(CONNECT.id, isAdmin(caller), hasSignIns, hasApprovals()),
    assets: { stylesheets: STYLESHEETS },
    layout: "account",
  };
}

/** Without `nav`, it shows one call and leads nowhere else. */
export function approvalsPage(nav?: Html): HtmlPage {
  return {
    title: APPROVALS.title,
    nav,
    assets: {
      script: "/assets/client/approvals.js",
      stylesheets: [...STYLESHEETS, "/assets/styles/approvals.css"],
    },
    layout: "connect",
    body: html`<div id="approvals" data-has-list="${String(nav !== undefined)}"></div>
      <noscript>${notice("bad", "This page needs JavaScript.")}</noscript>`,
  };
}

export function adminsOnlyPage(sessions: BrowserSessions, caller: Caller, response: Response): HtmlPage {
  const text = `You are signed in as ${displayName(caller)}, who is not among "admins" in the gateway's config.`;
  const button = html`<button>Sign in as someone else</button>`;
  return problemPage(403, "The console is for admins", text, [
    html`<p><a href="${CONNECT.path}">Connect your MCP host</a></p>`,
    sessions.signOutForm(response, button, response.req.originalUrl),
  ]);
}

export function assetsOf(entry: "console" | "connect"): HtmlPage["assets"] {
  return { script: `/assets/client/${entry}.js`, stylesheets: STYLESHEETS };
}

/** They hold no data, so anyone may read them. */
export function assetRoutes(): Router {
  const router = express.Router();
  for (const folder of ["client", "styles"]) {
    const files = express.static(join(BUILT, folder), {
      index: false,
      redirect: false,
      setHeaders: (response) => response.setHeader("x-content-type-options", "nosniff"),
    });
    router.use(`/assets/${folder}`, files);
  }
  return router;
}
