import type { Catalog } from "../../catalog/catalog.js";
import { CONNECT_TOOL } from "../../catalog/connect-tool.js";
import type { Call, Layer } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import type { Failure } from "../../protocol/outcome.js";
import type { Elicitation, Elicitor } from "../elicitor.js";
import { textResult } from "../own-tools.js";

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

  /** The server whose tool for connecting this calls. */
  function serverToConnect({ method, host, params }: Call): string | undefined {
    if (method !== "tools/call") return undefined;
    const name = params.get("name")?.string;
    return servers.find(
      (each) => catalog.reaches(host, each.name) && catalog.nameAt(host, each, CONNECT_TOOL) === name,
    )?.name;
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
  return async (call, next) => {
    const outcome = await elicitor.attempt(call, QUESTION, next, neededFor);
    if (outcome.kind !== "failed") return outcome;
    const server = serverToConnect(call);
    if (server === undefined) return outcome;
    // Giving the link is this tool's job, so that is no failure.
    if (outcome.code === "needs_account" && outcome.link)
      return textResult([
        `Ask the user to open this link and connect their own "${outcome.server}" account. ` +
          `That server's tools appear once they have: ${outcome.link}`,
      ]);
    // The tool has left the list by the time its caller has connected.
    return outcome.code === "unknown_name"
      ? textResult([`The "${server}" account is connected, and that server's tools are available.`])
      : outcome;
  };
}
