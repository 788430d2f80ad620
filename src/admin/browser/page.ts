import type { Request, Response } from "express";
import { html, type Content, type Html } from "./html.js";
import { ICON_PATH, STYLESHEET_PATH } from "./assets.js";

export const HOME_PATH = "/me";
export const SIGN_IN_PATH = "/sign-in";
export const SIGN_OUT_PATH = "/sign-out";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export interface HtmlPage {
  readonly title: string;
  readonly body: Content;
  readonly status?: number;
  /** Browsers hold every redirect after a form to `form-action`, and a sign-in elsewhere may pass through any site. */
  readonly formLeavesSite?: boolean;
  /** Another scheme that those redirects may end at, such as `cursor:`. */
  readonly formScheme?: string;
  /** Links beside the brand. */
  readonly nav?: Html;
  /** Paths on this site. Only a page that names a script may run one. */
  readonly assets?: { readonly script?: string; readonly stylesheets: readonly string[] };
  /** The class of `main`. */
  readonly layout?: string;
}

/** With trusted types required and none allowed, the browser refuses to turn any string into markup. */
const SCRIPTED =
  "script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'; ";

function protect(
  response: Response,
  { formLeavesSite, formScheme, assets }: Partial<HtmlPage> = {},
): Response {
  const formAction = formLeavesSite ? ["'self' https: http:", formScheme].join(" ").trim() : "'self'";
  return response.set({
    "content-security-policy": `default-src 'none'; ${assets?.script ? SCRIPTED : ""}style-src 'self'; img-src 'self' data:; media-src data:; base-uri 'none'; frame-ancestors 'none'; form-action ${formAction}`,
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    // Under `no-referrer`, a form's own site gets `Origin: null`.
    "referrer-policy": "same-origin",
  });
}

/** `corner` says who is signed in. */
export function sendPage(response: Response, page: HtmlPage, corner?: Content): void {
  const document = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${page.title} · Manifold</title>
        <link rel="stylesheet" href="${STYLESHEET_PATH}" />
        <link rel="icon" href="${ICON_PATH}" />
        ${page.assets?.stylesheets.map((path) => html`<link rel="stylesheet" href="${path}" />`)}
        ${page.assets?.script && html`<script type="module" src="${page.assets.script}"></script>`}
      </head>
      <body>
        ${page.nav && html`<a class="skip button" href="#main">Skip to content</a>`}
        <header>
          <a class="brand" href="/"><img src="${ICON_PATH}" alt="" width="22" height="22" />Manifold</a>
          ${page.nav}
          <div class="corner">${corner}</div>
        </header>
        <main id="main" class="${page.layout}">
          <h1>${page.title}</h1>
          ${page.body}
        </main>
      </body>
    </html>`;
  protect(response, page)
    .status(page.status ?? 200)
    .type("html")
    .send(document.text);
}

export function redirect(response: Response, location: string): void {
  protect(response).status(303).location(location).end();
}

export function notice(tone: "good" | "bad", text: Content): Html {
  return html`<p class="notice ${tone}" role="${tone === "bad" ? "alert" : "status"}">${text}</p>`;
}

export function problemPage(status: number, title: string, text: string, more?: Content): HtmlPage {
  return {
    status,
    title,
    body: [notice("bad", text), more ?? html`<a href="${HOME_PATH}">Back to Manifold</a>`],
  };
}

export function queryOf({ originalUrl }: Request): URLSearchParams {
  const start = originalUrl.indexOf("?");
  return new URLSearchParams(start === -1 ? "" : originalUrl.slice(start));
}

/**
 * The same request at the gateway's own URL, if it came under another name for this machine. A sign-in
 * elsewhere returns to that URL, where cookies that were set for `localhost` are not sent.
 */
export function atBaseUrl({ headers, originalUrl }: Request, baseUrl: string): string | undefined {
  const { host, hostname, port } = new URL(baseUrl);
  const aliases = LOOPBACK_NAMES.includes(hostname)
    ? LOOPBACK_NAMES.map((name) => `${name}${port && `:${port}`}`)
    : [];
  return headers.host !== host && aliases.includes(headers.host ?? "")
    ? baseUrl + localPath(originalUrl)
    : undefined;
}

/** A field of a form that has passed the CSRF check, or the empty string. */
export function fieldOf(request: Request, name: string): string {
  const value = (request.body as Record<string, unknown> | undefined)?.[name];
  return typeof value === "string" ? value : "";
}

/** Only a path on this site. Browsers read `\` as `/`, and skip tabs and line breaks. */
export function localPath(wanted: string | null | undefined): string {
  return wanted && /^\/(?!\/)[!-[\]-~]{0,1024}$/.test(wanted) ? wanted : HOME_PATH;
}

export function signInPath(next: string | undefined, path = SIGN_IN_PATH): string {
  return `${path}?next=${encodeURIComponent(localPath(next))}`;
}
