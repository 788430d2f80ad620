import type { Form } from "../accounts/pages.js";
import type { SignInList } from "../api/contract.js";
import type { SignInsQuery } from "../api/requests.js";
import { html, type Html } from "../browser/html.js";
import { PEOPLE } from "../console/navigation.js";
import { rowList, signInRow } from "./rows.js";

export const END_PATH = `${PEOPLE.path}/end`;
export const END_ALL_PATH = `${PEOPLE.path}/end-all`;

/** Everyone's sign-ins and keys, or one person's. The forms carry the query, so that the list stays as it was. */
export function peopleBody({ total, signIns }: SignInList, query: SignInsQuery, form: Form): Html {
  const { person, q, offset, limit } = query;
  const rows = signIns.map((each) => {
    const owner = html`<a href="${PEOPLE.path}${searchOf({ person: each.callerId })}">${each.person}</a>`;
    return signInRow(each, form, END_PATH + searchOf({ person, q, offset }), owner);
  });
  const pageLink = (text: string, from: number): Html =>
    html`<a class="button" href="${PEOPLE.path}${searchOf({ person, q, offset: from })}">${text}</a>`;
  const pager = html`<nav class="pager" aria-label="Paging">
    <span class="muted"
      >${rows.length > 0 ? `${offset + 1}–${offset + rows.length}` : "None"} of ${total}</span
    >
    ${offset > 0 && pageLink("Previous", Math.max(0, offset - limit))}
    ${offset + limit < total && pageLink("Next", offset + limit)}
  </nav>`;
  return html`<p class="muted">
      Signed-in hosts and personal keys, the last used first. Choose a person to end everything of theirs.
    </p>
    ${person === undefined ? searchForm(q) : personCard(person, signIns[0]?.person ?? person, form)}
    ${rowList("Sign-ins and keys", rows, "No sign-in or personal key was found.")}
    ${total > rows.length && pager}`;
}

function searchForm(q: string | undefined): Html {
  return html`<form class="search" role="search" action="${PEOPLE.path}">
    <input
      type="search"
      name="q"
      value="${q}"
      aria-label="Person, name or id"
      placeholder="Person, name or id"
    />
    <button>Search</button>
  </form>`;
}

function personCard(person: string, name: string, form: Form): Html {
  const fields = html`<input type="hidden" name="person" value="${person}" />
    <div class="actions">
      <button class="primary">End everything</button><a href="${PEOPLE.path}">Back to everyone</a>
    </div>`;
  return html`<div class="card person">
    <h2>${name}</h2>
    ${name !== person && html`<p class="muted">${person}</p>`}
    <p>This ends all of their hosts' sign-ins, personal keys and browser sessions. It cannot be undone.</p>
    ${form(END_ALL_PATH, fields)}
  </div>`;
}

function searchOf(values: Record<string, string | number | undefined>): string {
  const pairs = Object.entries(values).flatMap(([name, value]): [string, string][] =>
    value ? [[name, String(value)]] : [],
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : "";
}
