import type { Catalog } from "../../catalog/catalog.js";
import { CONNECT_TOOL } from "../../catalog/connect-tool.js";
import type { Call, Handler, Layer } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import { Json } from "../../json/json.js";
import { complete, type Failure, type Outcome } from "../../protocol/outcome.js";
import type { Elicitation, Elicitor } from "../elicitor.js";

const QUESTION = "mcp-manifold/connect-account";

export interface Accounts {
  linkFor(server: string, caller: Caller): string;
}

/** The id of the elicitation that asks a caller to connect their account with a server. */
export function accountElicitationId(server: string, callerId: string): string {
  return `account ${server} ${callerId}`;
}

/** Sends a caller who has no account with a server to the page where they can connect one. */
export function connectAccounts(catalog: Catalog, accounts: Accounts, elicitor: Elicitor): Layer {
  const servers = catalog.serverCatalogs.filter(({ source }) =>
    ["oauth", "token"].includes(source.config.credentials?.type ?? ""),
  );

  /** The tool for connecting has left the list by the time its caller has connected. */
  async function send(call: Call, next: Handler): Promise<Outcome> {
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

  function neededFor({ code, server }: Failure, { host: { caller } }: Call): Elicitation | undefined {
    if (code !== "needs_account" || server === undefined) return undefined;
    return {
      id: accountElicitationId(server, caller.id),
      message: `Connect your own "${server}" account to go on.`,
      url: accounts.linkFor(server, caller),
    };
  }

  if (servers.length === 0) return (call, next) => next(call);
  return (call, next) => elicitor.attempt(call, QUESTION, (each) => send(each, next), neededFor);
}
