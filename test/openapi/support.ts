import type http from "node:http";
import { buffer } from "node:stream/consumers";
import { convertDescription } from "../../src/upstream/kinds/openapi/convert/description.js";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import { serveHttp } from "../kit/net.js";
import { connect } from "../kit/raw-host.js";

export interface Seen {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

export function described(paths: object, rest: object = {}): object {
  return { openapi: "3.0.3", info: { title: "Test", version: "1" }, paths, ...rest };
}

export const query = (name: string, rest: object = {}) => ({ name, in: "query", ...rest });
export const jsonBody = (schema: object) => ({ content: { "application/json": { schema } } });

/** A REST API that serves its description at /openapi.json, and records what else it is asked. */
export async function startApi(description: object | string) {
  const api = {
    description,
    origin: "",
    seen: [] as Seen[],
    fetches: [] as Seen[],
    reply: (response: http.ServerResponse, _seen: Seen): unknown =>
      response.writeHead(200, { "content-type": "application/json" }).end("{}"),
  };
  api.origin = await serveHttp(async (request, response) => {
    const { method = "", url = "", headers } = request;
    const seen = { method, url, headers, body: await buffer(request) };
    if (url === "/openapi.json") {
      api.fetches.push(seen);
      response.end(typeof api.description === "string" ? api.description : JSON.stringify(api.description));
    } else if (method === "HEAD" && url.endsWith("/")) {
      response.writeHead(404).end();
    } else {
      api.seen.push(seen);
      api.reply(response, seen);
    }
  });
  return api;
}

/** A gateway whose one server, with no prefix, is such an API. */
export async function serveApi(description: object | string, entry: object = {}, options?: GatewayOptions) {
  const api = await startApi(description);
  const server = { openapi: `${api.origin}/openapi.json`, prefix: false, ...entry };
  const gateway = await runGateway({ mcpServers: { api: server } }, options);
  const host = await connect(gateway.url, "modern");
  /** What the API got for a call. */
  const sent = async (name: string, args: object = {}): Promise<Seen> => {
    const result = await host.call(name, args);
    if (result.isError) throw new Error(result.content[0].text);
    return api.seen.at(-1)!;
  };
  return { api, gateway, host, sent };
}

/** The converter alone. It throws why a description cannot be used. */
export function convert(description: object | string | Buffer, task: object = {}) {
  const isWritten = typeof description === "string" || Buffer.isBuffer(description);
  const conversion = convertDescription({
    bytes: Buffer.from(isWritten ? description : JSON.stringify(description)),
    descriptionUrl: "https://api.test/docs/openapi.json",
    baseUrl: undefined,
    filter: { includeTags: undefined, excludeTags: undefined, includeMethods: undefined },
    configuredHeaders: [],
    maxListBytes: 64 * 1024 * 1024,
    ...task,
  });
  if (typeof conversion === "string") throw new Error(conversion);
  return { ...conversion, tools: JSON.parse(Buffer.from(conversion.tools).toString()) as any[] };
}
