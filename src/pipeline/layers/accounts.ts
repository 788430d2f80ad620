import type { Catalog } from "../../catalog/catalog.js";
import { CONNECT_TOOL } from "../../catalog/connect-tool.js";
import type { Call, Handler, Layer } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import type { Clock } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import { mayAsk } from "../../protocol/mcp.js";
import { complete, type Failure, type Outcome } from "../../protocol/outcome.js";
import { URL_ELICITATION } from "../../protocol/profile.js";

const QUESTION = "mcp-manifold/connect-account";
/** How long a call waits for the user to finish in the browser. Many hosts give up on a call after a minute. */
const CONNECTING_MS = 45_000;

/** Lets calls wait for their caller to connect an account. */
export class AccountChanges {
  readonly #waiters = new Map<string, Set<() => void>>();

  constructor(private readonly clock: Clock) {}

  changed(server: string, callerId: string): void {
    for (const wake of this.#waiters.get(`${server} ${callerId}`) ?? []) wake();
  }

  wait(server: string, { host, cancellation }: Call): Promise<void> {
    const key = `${server} ${host.caller.id}`;
    const waiters = this.#waiters.get(key) ?? new Set();
    this.#waiters.set(key, waiters);
    return new Promise((resolve) => {
      const timer = this.clock.after(CONNECTING_MS, () => wake());
      const wake = (): void => {
        timer.cancel();
        if (waiters.delete(wake) && waiters.size === 0) this.#waiters.delete(key);
        resolve();
      };
      waiters.add(wake);
      cancellation.onCancel(wake);
    });
  }
}

export interface Accounts {
  readonly changes: AccountChanges;
  linkFor(server: string, caller: Caller): string;
}

function needsAccount(outcome: Outcome): outcome is Failure & { readonly server: string } {
  return outcome.kind === "failed" && outcome.code === "needs_account" && outcome.server !== undefined;
}

/** Sends a caller who has no account with a server to the page where they can connect one. */
export function connectAccounts(catalog: Catalog, accounts: Accounts): Layer {
  const servers = catalog.serverCatalogs.filter(({ source }) =>
    ["oauth", "token"].includes(source.config.credentials?.type ?? ""),
  );

  /** The stand-in tool has left the list by the time its caller has connected. */
  async function attempt(call: Call, next: Handler): Promise<Outcome> {
    const outcome = await next(call);
    if (outcome.kind !== "failed" || outcome.code !== "unknown_name" || call.method !== "tools/call")
      return outcome;
    const { host, params } = call;
    const name = params.get("name")?.string;
    const serverCatalog = servers.find(
      (each) => catalog.reaches(host, each.name) && catalog.nameAt(host, each, CONNECT_TOOL) === name,
    );
    if (!serverCatalog) return outcome;
    const text = `The "${serverCatalog.name}" account is connected, and that server's tools are available.`;
    return complete(Json.of({ content: [{ type: "text", text }] }));
  }

  async function connect(given: Call, next: Handler): Promise<Outcome> {
    const answer = given.params.get("inputResponses")?.get(QUESTION);
    const wasAsked = answer !== undefined || (given.refusals?.has(QUESTION) ?? false);
    const call = wasAsked
      ? { ...given, params: given.params.with({ inputResponses: undefined }), refusals: undefined }
      : given;
    let outcome = await attempt(call, next);
    if (needsAccount(outcome) && answer?.get("action")?.string === "accept") {
      await accounts.changes.wait(outcome.server, call);
      outcome = await attempt(call, next);
    }
    if (!needsAccount(outcome)) return outcome;
    const url = accounts.linkFor(outcome.server, call.host.caller);
    if (wasAsked || !mayAsk(call.method) || !(call.host.profile & URL_ELICITATION))
      return { ...outcome, link: url };
    const params = { mode: "url", message: `Connect your own "${outcome.server}" account to go on.`, url };
    return {
      kind: "input_required",
      result: Json.of({ inputRequests: { [QUESTION]: { method: "elicitation/create", params } } }),
    };
  }

  return servers.length > 0 ? connect : (call, next) => next(call);
}
