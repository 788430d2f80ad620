import type { BrowserSignIn } from "../../auth/authenticator.js";
import type { HostRequest } from "../../auth/server/authorization-request.js";
import { isLoopbackUri } from "../../auth/server/redirect-uris.js";
import { displayName, type Caller } from "../../protocol/caller.js";
import { html, type Content, type Html } from "../browser/html.js";
import { notice, type HtmlPage } from "../browser/page.js";

interface ConsentOptions {
  readonly asked: HostRequest;
  readonly problem: string | undefined;
  readonly baseUrl: string;
  readonly provider: BrowserSignIn | undefined;
  /** Who is signed in at this browser. */
  readonly caller: Caller | undefined;
  /** The request, which the form sends back. */
  readonly sealed: string;
  readonly form: (fields: Content) => Html;
}

export function consentPage(options: ConsentOptions): HtmlPage {
  const { asked, problem, baseUrl, provider, sealed, form } = options;
  const { name, document, endpoint, redirectUri } = asked;
  const source = document
    ? html`That name comes from <strong>${new URL(document).host}</strong>.`
    : "It chose that name itself.";
  const body = html`${problem && notice("bad", problem)}
    <div class="card">
      <p>
        <strong><bdi>${name}</bdi></strong> asks to use your tools and connected accounts at
        <strong>${endpoint ? baseUrl + endpoint : `every endpoint of ${baseUrl}`}</strong>, as you. ${source}
      </p>
      <p>Access will be sent to ${destinationOf(redirectUri)}:<br /><code>${redirectUri}</code></p>
      <p>Allow it only if you have just started this sign-in yourself, from that host.</p>
      ${form(
        html`<input type="hidden" name="request" value="${sealed}" />
          ${provider ? providerNote(provider) : keyField(options.caller)}
          <button class="primary" name="decision" value="allow">Allow</button>
          <button name="decision" value="deny" formnovalidate>Deny</button>`,
      )}
    </div>`;
  return { title: "Allow this host?", body, formLeavesSite: true, formScheme: new URL(redirectUri).protocol };
}

/** `returnUrl` tells the host of the refusal. */
export function refusalPage(status: number, reason: string, returnUrl?: string): HtmlPage {
  const link = returnUrl && html`<p><a href="${returnUrl}">Go back</a> to ${destinationOf(returnUrl)}.</p>`;
  return { status, title: "The host is not signed in", body: [notice("bad", reason), link] };
}

/** Any program can claim a loopback port or a scheme, whatever name it gives. */
function destinationOf(uri: string): Html {
  const { protocol, host } = new URL(uri);
  if (protocol === "https:") return html`the site <strong>${host}</strong>`;
  return isLoopbackUri(uri)
    ? html`whichever program on this computer listens at <strong>${host}</strong>`
    : html`whichever program on this computer opens <strong>${protocol}</strong> links`;
}

function providerNote({ issuer, ownScopes }: BrowserSignIn): Html {
  const scopes = ownScopes.length > 0 && `, and for ${ownScopes.join(", ")}`;
  return html`<p class="muted">
    You will then sign in at ${new URL(issuer).host}. The gateway asks it for your profile and
    groups${scopes}.
  </p>`;
}

function keyField(caller: Caller | undefined): Html {
  if (caller) return html`<p class="muted">You are signed in as ${displayName(caller)}.</p>`;
  return html`<label for="key">Your API key</label>
    <input id="key" name="key" type="password" autocomplete="off" required autofocus />`;
}
