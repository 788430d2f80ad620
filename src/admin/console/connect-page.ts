import { html, type Html } from "../browser/html.js";
import { notice } from "../browser/page.js";
import { CONNECT } from "./navigation.js";
import { snippetsFor, type HostAuth, type Snippet } from "./snippets.js";

export interface ConnectPageData {
  readonly auth: HostAuth;
  readonly baseUrl: string;
  /** Those in which the caller may use something. */
  readonly views: readonly string[];
  readonly wantedView: string | null;
  readonly accounts: Html;
  readonly mayUseNothing: boolean;
}

export function connectBody({
  auth,
  baseUrl,
  views,
  wantedView,
  accounts,
  mayUseNothing,
}: ConnectPageData): Html {
  const view = views.find((each) => each === wantedView);
  const url = `${baseUrl}/mcp${view ? `/${view}` : ""}`;
  const linkTo = (each: string | undefined): string => {
    const query = [each && `view=${each}`, auth === "key" && "auth=key"].filter(Boolean).join("&");
    return CONNECT.path + (query && `?${query}`);
  };
  const choices = [undefined, ...views].map(
    (each) =>
      html`<a href="${linkTo(each)}" aria-current="${String(each === view)}">${each ?? "Everything"}</a>`,
  );
  return html`<p class="muted">
      One URL gives your MCP host every server that you may use. Some may need
      <a href="#accounts">an account of your own</a>.
    </p>
    ${mayUseNothing && notice("bad", "You may not use any server yet, so your host will list no tools. Ask an admin for access.")}
    ${wantedView !== null && !view && notice("bad", "You have no view by that name, so this is the URL of everything.")}
    ${views.length > 0 && html`<nav class="segments" aria-label="Views">${choices}</nav>`}
    <div class="card address"><code id="url">${url}</code>${copyButton("url", "the URL")}</div>
    <h2 class="part">Hosts</h2>
    <div class="card hosts">
      ${snippetsFor(view ? `manifold-${view}` : "manifold", url, auth).map(hostRow)}
    </div>
    <h2 class="part" id="accounts">Your accounts</h2>
    ${accounts}
    <p id="copied" class="unseen" role="status"></p>`;
}

function hostRow({ host, instruction, text }: Snippet, index: number): Html {
  return html`<section aria-label="${host}">
    <div>
      <h3>${host}</h3>
      <p class="muted">${instruction}</p>
      ${copyButton(`snippet-${index}`, `for ${host}`)}
    </div>
    <pre id="snippet-${index}">${text}</pre>
  </section>`;
}

export function copyButton(id: string, what: string): Html {
  return html`<button data-copies="${id}" aria-label="Copy ${what}">Copy</button>`;
}
