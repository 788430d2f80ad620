import type { Account, AccountProblem } from "../../auth/upstream/account.js";
import type { Grant } from "../../auth/upstream/grant.js";
import type { ConsentTerms } from "../../auth/upstream/oauth-flow.js";
import { ACCOUNTS_PATH, connectPath } from "../../auth/upstream/paths.js";
import { html, type Content, type Html } from "../browser/html.js";
import { notice, type HtmlPage } from "../browser/page.js";

/** Wraps fields in a form that carries the session's CSRF token. */
export type Form = (action: string, fields: Content) => Html;

export interface AccountRow {
  readonly server: string;
  /** Absent if the caller cannot connect it. */
  readonly account: Account | undefined;
  readonly grant: Grant | undefined;
}

export const removePath = (server: string): string => `${ACCOUNTS_PATH}/${server}/remove`;
export const statusPath = (server: string): string => `${ACCOUNTS_PATH}/${server}/status`;

const PROBLEMS: Readonly<Record<AccountProblem, string>> = {
  expired: "Expired. Connect it again.",
  account: "No longer accepted. Connect it again.",
  client: "The service refuses Manifold's own settings. Tell your administrator: your account is kept.",
};

const backLink = html`<a href="${ACCOUNTS_PATH}">Your accounts</a>`;

export function connectPage(
  { server, config }: Account,
  grant: Grant | undefined,
  terms: ConsentTerms | undefined,
  form: Form,
  problem?: string,
): HtmlPage {
  const missing = grant?.missingScopes?.join(", ");
  const state = missing
    ? html`<p>It asks for more permissions: <strong>${missing}</strong>.</p>`
    : grant && html`<p>You have connected an account already. This replaces it.</p>`;
  const fields =
    config.type === "oauth"
      ? html`${terms && termsFields(terms)}<button class="primary">Continue to ${server}</button>`
      : html`<label for="token">Personal token</label>
          <input id="token" name="token" type="password" autocomplete="off" required autofocus />
          ${config.helpUrl && html`<p><a href="${config.helpUrl}" target="_blank">Make a token</a></p>`}
          <button class="primary">Connect</button>`;
  const body = html`<div class="card">
    <p>
      Manifold will use your own account whenever you call <strong>${server}</strong>. It is stored encrypted,
      used for your calls alone, from any of your MCP hosts, and you can remove it at any time.
    </p>
    ${state} ${form(connectPath(server), fields)}
  </div>`;
  return {
    title: `Connect ${server}`,
    status: problem ? 400 : 200,
    body: [problem && notice("bad", problem), body],
    formLeavesSite: config.type === "oauth",
  };
}

function termsFields({ issuer, scopes, redirectUri, digest }: ConsentTerms): Html {
  const asked = scopes.length > 0 ? html`<strong>${scopes.join(", ")}</strong>` : "its default permissions";
  return html`<p>You will sign in at <strong>${issuer}</strong>, where Manifold asks for ${asked}.</p>
    <p class="muted">Its answer goes to ${redirectUri}</p>
    <input type="hidden" name="terms" value="${digest}" />`;
}

/** The account as it is now. `revoked` is what its removal came to, if it has just been removed. */
export function statusPage(row: AccountRow, revoked: string | null): HtmlPage {
  const { server, account, grant } = row;
  const own = account?.applicable(grant);
  if (own && !account?.problemWith(own)) {
    const body = [notice("good", "You can close this tab and go back to your MCP host."), backLink];
    return { title: `Connected to ${server}`, body };
  }
  if (grant || revoked === null) return { title: `Not connected to ${server}`, body: accountList([row]) };
  const text =
    revoked === "true"
      ? "Manifold has deleted your token, and its access has been revoked."
      : `Manifold has deleted your token. To be sure that it no longer works, revoke it in your settings at ${server}.`;
  return { title: `Removed ${server}`, body: [notice("good", text), backLink] };
}

export function removalPage(server: string, form: Form): HtmlPage {
  const buttons = html`<button class="primary">Remove</button>
    <a class="button" href="${ACCOUNTS_PATH}">Keep it</a>`;
  const body = html`<div class="card">
    <p>Your MCP hosts lose the tools of <strong>${server}</strong> until you connect an account again.</p>
    ${form(removePath(server), buttons)}
  </div>`;
  return { title: `Remove your account on ${server}?`, body };
}

export function accountList(rows: readonly AccountRow[]): Html {
  return rows.length === 0
    ? html`<p class="card">None of your servers needs an account of your own.</p>`
    : html`<p>You reach these servers as yourself.</p>
        <ul class="card rows">
          ${rows.map(accountRow)}
        </ul>`;
}

function accountRow({ server, account, grant }: AccountRow): Html {
  const own = account?.applicable(grant);
  const problem = own && account?.problemWith(own);
  const inUse = problem ? undefined : own;
  const idle = problem ? PROBLEMS[problem] : grant ? "Stored, but no longer used" : "Not connected";
  const verb = grant ? "Reconnect" : "Connect";
  const connect = html`<a
    class="button ${!inUse && "primary"}"
    href="${connectPath(server)}"
    aria-label="${verb} ${server}"
    >${verb}</a
  >`;
  return html`<li>
    <div>
      <h2>${server} ${inUse && html`<span class="badge good">Connected</span>`}</h2>
      <span class="muted">${inUse ? describe(inUse) : idle}</span>
    </div>
    ${account && connect}
    ${grant && html`<a class="button" href="${removePath(server)}" aria-label="Remove ${server}">Remove</a>`}
  </li>`;
}

function describe({ connectedAt, oauth }: Grant): string {
  const since = `Since ${new Date(connectedAt).toISOString().slice(0, 10)}`;
  return [since, oauth ? oauth.scopes.join(", ") : "personal token"].filter(Boolean).join(" · ");
}
