import type http from "node:http";
import { echo } from "../../test/kit/messages.js";
import type { Tool } from "../data/catalog.js";

/** A description with one GET operation for each tool. */
export function descriptionOf(tools: readonly Tool[]): object {
  const parameters = [
    { name: "query", in: "query", required: true, schema: { type: "string" } },
    { name: "limit", in: "query", schema: { type: "integer" } },
  ];
  const responses = { 200: { description: "What was found", content: { "text/plain": {} } } };
  const paths = tools.map(({ name, description }) => [
    `/${name}`,
    { get: { operationId: name, description, parameters, responses } },
  ]);
  return { openapi: "3.0.3", info: { title: "Bench", version: "1" }, paths: Object.fromEntries(paths) };
}

/** A REST API that does what the MCP upstream's tools do. */
export function answerRest(
  server: string,
  tools: readonly Tool[],
  request: http.IncomingMessage,
  response: http.ServerResponse,
): void {
  const [path = "", search] = (request.url ?? "").split("?");
  if (path === "/openapi.json") return void response.end(JSON.stringify(descriptionOf(tools)));
  const text = echo(server, path.slice(1), new URLSearchParams(search).get("query") ?? undefined);
  response.writeHead(200, { "content-type": "text/plain", "content-length": text.length }).end(text);
}
