import type { SignInSummary } from "../api/contract.js";
import type { Form } from "../accounts/pages.js";
import { html, type Content, type Html } from "../browser/html.js";
import { reachOf, timeOf } from "./wording.js";

/** The page's script rewrites it in the reader's own time zone. */
const time = (at: number): Html => html`<time datetime="${new Date(at).toISOString()}">${timeOf(at)}</time>`;

/** A row with a button that ends it. `owner` is shown where the list holds several people's. */
export function signInRow(signIn: SignInSummary, form: Form, endPath: string, owner?: Content): Html {
  const { id, kind, name, person, createdAt, lastUsedAt, expiresAt } = signIn;
  const facts = [
    reachOf(signIn),
    lastUsedAt === undefined ? "Never used" : html`Last used ${time(lastUsedAt)}`,
    html`${kind === "key" ? "Made" : "Signed in"} ${time(createdAt)}`,
    kind === "key" && html`Expires ${time(expiresAt)}`,
  ];
  const label = `End ${name}${owner === undefined ? "" : ` of ${person}`}`;
  const fields = html`<input type="hidden" name="id" value="${id}" />
    <button aria-label="${label}" data-question="${label}?">End</button>`;
  return html`<li>
    <div>
      <strong><bdi>${name}</bdi></strong>
      ${owner !== undefined && html`<span class="badge plain">${kind === "key" ? "Key" : "Host"}</span> ${owner}`}
      <div class="muted sign-in-facts">${facts.map((fact) => fact && html`<span>${fact}</span> `)}</div>
    </div>
    ${form(endPath, fields)}
  </li>`;
}

export function rowList(label: string, rows: readonly Html[], whenEmpty: string): Html {
  return rows.length === 0
    ? html`<p class="card quiet">${whenEmpty}</p>`
    : html`<ul class="card rows" aria-label="${label}">
        ${rows}
      </ul>`;
}
