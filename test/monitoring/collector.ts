import http from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { listenOnLoopback } from "../kit/net.js";

/** A protobuf message's fields, by number. */
function fieldsOf(bytes: Buffer = Buffer.alloc(0)): Record<number, any[] | undefined> {
  const fields: Record<number, any[]> = {};
  let at = 0;
  const varint = (): number => (bytes[at++]! < 128 ? bytes[at - 1]! : bytes[at - 1]! - 128 + 128 * varint());
  while (at < bytes.length) {
    const tag = varint();
    const length = tag % 8 === 2 ? varint() : tag % 8 === 1 ? 8 : 4;
    (fields[tag >> 3] ??= []).push(tag % 8 === 0 ? varint() : bytes.subarray(at, (at += length)));
  }
  return fields;
}

function spanOf(bytes: Buffer) {
  const span = fieldsOf(bytes);
  const attributes = (span[9] ?? []).map(fieldsOf).map((pair) => {
    const value = fieldsOf(pair[2]![0]);
    return [String(pair[1]![0]), value[3]?.[0] ?? String(value[1]?.[0])];
  });
  const [traceId, spanId, parentId] = [1, 2, 4].map((field) => span[field]?.[0].toString("hex"));
  return {
    traceId,
    spanId,
    parentId,
    name: String(span[5]![0]),
    kind: { 2: "server", 3: "client" }[span[6]![0] as number],
    isError: fieldsOf(span[15]?.[0])[3]?.[0] === 2,
    attributes: Object.fromEntries(attributes),
  };
}

export async function startCollector() {
  const spans: ReturnType<typeof spanOf>[] = [];
  const posts: { url: string; headers: http.IncomingHttpHeaders; text: string }[] = [];
  const server = http.createServer((request, response) => {
    void buffer(request).then((body) => {
      posts.push({ url: request.url!, headers: request.headers, text: body.toString("latin1") });
      const scopes = fieldsOf(body)[1]!.flatMap((resource) => fieldsOf(resource)[2]!);
      spans.push(...scopes.flatMap((scope) => fieldsOf(scope)[2]!).map(spanOf));
      response.end();
    });
  });
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await listenOnLoopback(server)}` };
  return { spans, posts, env, stop };
}
