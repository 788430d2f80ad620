import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { listenOnLoopback } from "./net.js";
import { vitest } from "./runner.js";

export interface CollectorAnswer {
  readonly status: number;
  readonly headers?: Record<string, string>;
  readonly body?: string;
}

/** Takes audit entries, as OTLP logs or JSON lines. */
export async function startCollector(tls?: { cert: string; key: string }) {
  const server = tls ? https.createServer(tls) : http.createServer();
  const collector = {
    url: `${tls ? "https" : "http"}://127.0.0.1:${await listenOnLoopback(server)}`,
    requests: [] as { path: string; headers: http.IncomingHttpHeaders; body: string }[],
    /** Those of the requests that got a 200, each with its `id`. */
    entries: [] as Record<string, any>[],
    answer: (_body: string): CollectorAnswer | "hang" | "reset" => ({ status: 200 }),
    close: async (): Promise<void> => {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
  server.on("request", async (request: http.IncomingMessage, response: http.ServerResponse) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const answer = collector.answer(body);
    collector.requests.push({ path: request.url!, headers: request.headers, body });
    if (answer === "hang") return;
    if (answer === "reset") return void response.destroy();
    if (answer.status === 200) collector.entries.push(...entriesIn(body, request.headers["content-type"]));
    response.writeHead(answer.status, answer.headers).end(answer.body ?? "{}");
  });
  vitest?.onTestFinished(collector.close);
  return collector;
}

function entriesIn(body: string, type: string | undefined): object[] {
  if (type === "application/x-ndjson")
    return body
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  return JSON.parse(body).resourceLogs[0].scopeLogs[0].logRecords.map((record: any) => ({
    ...JSON.parse(record.body.stringValue),
    id: record.attributes[0].value.stringValue,
  }));
}
