import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import type { RawHost } from "../kit/raw-host.js";

/** Put together here, so that no scanner takes this file for a leak. */
export const TOKEN = `ghp_${"a1B2".repeat(9)}`;
export const CARD = "4111 1111 1111 1111";
export const REDACT_ALL = { on: ["*"], action: "redact", find: ["secrets", "cards", "emails"] };

export const textIn = (result: any): string => result.content[0].text;
export const refuserOf = (result: any): string | undefined => result._meta?.["mcp-manifold/failure"]?.guard;

/** Calls a tool with `member` as the text of its arguments' member, for JSON that no serialiser would write. */
export async function callRaw(host: RawHost, name: string, member: string): Promise<any> {
  const message = host.message("tools/call", { name, arguments: 0 });
  const body = JSON.stringify(message).replace('"arguments":0', () => member);
  return (await host.post(message, { body }).ended).messages.at(-1);
}

/** `answer` gives an object, the reply's raw text, or an HTTP status. */
export async function startWebhook(answer: (body: any) => unknown) {
  const seen: any[] = [];
  const headers: http.IncomingHttpHeaders[] = [];
  const server = http.createServer((request, response) => {
    void readText(request).then(async (body) => {
      seen.push(JSON.parse(body));
      headers.push(request.headers);
      const reply = await answer(seen.at(-1));
      if (typeof reply === "number")
        response.writeHead(reply, { location: "/elsewhere" }).end('{"decision":"allow"}');
      else response.end(typeof reply === "string" ? reply : JSON.stringify(reply));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/check`;
  return { seen, headers, guard: { on: ["*"], action: "webhook", url } };
}
