// The floor: it buffers each message and sends it by undici's `dispatch`. It understands nothing.
// node lean-relay.js PORT NAME=PORT...   relays /NAME to that port.
import http, { type OutgoingHttpHeaders } from "node:http";
import { Pool, type Dispatcher } from "undici";

const [listenPort, ...routes] = process.argv.slice(2);
const pools = new Map(
  routes
    .map((route) => route.split("="))
    .map(([name, port]) => [`/${name}`, new Pool(`http://127.0.0.1:${port}`)]),
);

function answering(response: http.ServerResponse): Dispatcher.DispatchHandler {
  const chunks: Buffer[] = [];
  return {
    onRequestStart() {},
    onResponseStart: (_, status, headers) => void response.writeHead(status, headers as OutgoingHttpHeaders),
    onResponseData: (_, chunk) => void chunks.push(chunk),
    onResponseEnd: () => void response.end(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)),
    onResponseError: () => void response.destroy(),
  };
}

http
  .createServer((request, response) => {
    const pool = pools.get(request.url ?? "");
    // Anything else is the readiness check.
    if (!pool) return void response.end();
    const { method = "POST", rawHeaders: headers } = request;
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => {
      const body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      pool.dispatch({ path: "/mcp", method, headers, body }, answering(response));
    });
  })
  .listen(Number(listenPort), "127.0.0.1");
