import {
  MAX_NAME_LENGTH,
  OBSTACLES,
  type Eligibility,
  type KeyRequest,
} from "../../auth/personal/key-maker.js";
import type { Form } from "../accounts/pages.js";
import type { SignInSummary } from "../api/contract.js";
import { html, type Html } from "../browser/html.js";
import { notice } from "../browser/page.js";
import { lastingSignInPath } from "../browser/sign-in.js";
import { copyButton } from "../console/connect-page.js";
import { CONNECT, SIGN_INS } from "../console/navigation.js";
import { rowList, signInRow } from "./rows.js";

export const END_OWN_PATH = `${SIGN_INS.path}/end`;
export const MAKE_KEY_PATH = `${SIGN_INS.path}/keys`;
const USUAL_DAYS = 30;

interface KeyFormData {
  /** Undefined: the provider cannot be asked. */
  readonly eligibility: Eligibility | undefined;
  readonly maxDays: number;
  readonly views: readonly string[];
  /** What was refused, so that it need not be typed again. */
  readonly asked: KeyRequest | undefined;
}

export interface OwnPageData {
  readonly signIns: readonly SignInSummary[];
  readonly hasOauthServer: boolean;
  /** Absent without `personalKeys`. */
  readonly keyForm: KeyFormData | undefined;
  readonly form: Form;
}

export function ownBody({ signIns, hasOauthServer, keyForm, form }: OwnPageData): Html {
  const rowsOf = (kind: SignInSummary["kind"]): Html[] =>
    signIns.filter((each) => each.kind === kind).map((each) => signInRow(each, form, END_OWN_PATH));
  const [hosts, keys] = [rowsOf("host"), rowsOf("key")];
  const hostsPart = html`<h2 class="part">Signed-in hosts</h2>
    ${rowList("Signed-in hosts", hosts, "No host has signed in as you.")}`;
  const keysPart = html`<h2 class="part">Personal keys</h2>
    ${rowList("Personal keys", keys, "You have no personal keys.")}`;
  return html`<p class="muted">
      These act as you. End any that you do not know or need, and it stops at once. Last use is right to
      within 15 minutes.
    </p>
    ${(hasOauthServer || hosts.length > 0 || !keyForm) && hostsPart}
    ${(keyForm || keys.length > 0) && keysPart}
    ${
      keyForm &&
      html`<h2 class="part">Make a key</h2>
        ${keyOffer(keyForm, form)}`
    }`;
}

export function newKeyCard(key: string, url: string): Html {
  return html`${notice("good", "Copy your key. It is shown only this once.")}
    <div class="card address"><code id="new-key">${key}</code>${copyButton("new-key", "the key")}</div>
    <p>
      Send it as a bearer token to <code>${url}</code>, or see
      <a href="${CONNECT.path}?auth=key">how to give it to a host</a>.
    </p>
    <p id="copied" class="unseen" role="status"></p>`;
}

function keyOffer({ eligibility, maxDays, views, asked }: KeyFormData, form: Form): Html {
  if (eligibility === undefined)
    return notice("bad", "Your identity provider cannot be reached, so no key can be made. Try again later.");
  if (eligibility !== "eligible") {
    const signIn = html`<a class="button primary" href="${lastingSignInPath(SIGN_INS.path)}"
      >Sign in to allow keys</a
    >`;
    return html`<div class="card">
      <p>${OBSTACLES[eligibility]}</p>
      ${eligibility !== "not_covered" && signIn}
    </div>`;
  }
  const options = views.map(
    (view) => html`<option value="${view}" ${view === asked?.view && "selected"}>View ${view}</option>`,
  );
  const fields = html`<div class="fields">
      <div>
        <label for="name">Name</label>
        <input
          id="name"
          name="name"
          value="${asked?.name}"
          maxlength="${MAX_NAME_LENGTH}"
          placeholder="Nightly build"
          autocomplete="off"
          required
        />
      </div>
      <div>
        <label for="days">Days until it expires (at most ${maxDays})</label>
        <input
          id="days"
          name="days"
          type="number"
          min="1"
          max="${maxDays}"
          value="${asked?.days || Math.min(USUAL_DAYS, maxDays)}"
          required
        />
      </div>
      <div>
        <label for="view">What it may use</label>
        <select id="view" name="view">
          <option value="">Everything that you may</option>
          ${options}
        </select>
      </div>
    </div>
    <label class="choice">
      <input type="checkbox" name="readOnly" ${asked?.readOnly === true && "checked"} />
      Read-only: prompts, resources, and the tools that are known only to read
    </label>
    <button class="primary">Make the key</button>`;
  return html`<div class="card">${form(MAKE_KEY_PATH, fields)}</div>`;
}
