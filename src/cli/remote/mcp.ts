import { Json } from "../../json/json.js";
import { request } from "../../protocol/jsonrpc.js";
import type { ListKind } from "../../protocol/mcp.js";
import { headersFor, ownParams } from "../../upstream/modern/request.js";
import type { GatewayClient } from "./client.js";

export class RpcError extends Error {}

/** Asks as a modern host would, and gives the result. */
export async function ask(
  gateway: GatewayClient,
  method: string,
  params: object,
  headers: Record<string, string> = {},
): Promise<Json> {
  const reply = await gateway.send(
    gateway.endpoint,
    { accept: "application/json, text/event-stream", ...headersFor(method), ...headers },
    request(1, method, ownParams(params)).toString(),
    method === "tools/call" ? 0 : undefined,
  );
  // The gateway writes each event's data on one line, and the answer last.
  const lastData = (): string =>
    reply.text
      .split("\n")
      .findLast((line) => line.startsWith("data:"))
      ?.slice(5) ?? "";
  let message: Json;
  try {
    message = Json.parse(
      Buffer.from(reply.type.includes("event-stream") ? lastData() : reply.text),
      Infinity,
    );
  } catch {
    throw gateway.notAGateway(reply);
  }
  const result = message.get("result");
  if (result) return result;
  const problem = message.get("error")?.get("message")?.string;
  throw problem === undefined ? gateway.notAGateway(reply) : new RpcError(problem);
}

/** Every page of a list, the servers that wait for the caller's account, and others whose part is stale or missing. */
export async function listAll(
  gateway: GatewayClient,
  list: ListKind,
): Promise<{ items: Json[]; unconnected: string[]; unavailable: string[] }> {
  const pages: Json[] = [];
  do pages.push(await ask(gateway, list.method, { cursor: pages.at(-1)?.get("nextCursor") }));
  while (pages.at(-1)!.get("nextCursor"));
  const lacking = pages[0]!.get("_meta")?.get("mcp-manifold/unavailable")?.items() ?? [];
  const needsAccount = (each: Json): boolean => each.get("code")?.string === "needs_account";
  const serverOf = (each: Json): string | [] => each.get("server")?.string ?? [];
  return {
    items: pages.flatMap((page) => page.get(list.field)?.items() ?? []),
    unconnected: lacking.filter(needsAccount).flatMap(serverOf),
    unavailable: lacking.filter((each) => !needsAccount(each)).flatMap(serverOf),
  };
}
