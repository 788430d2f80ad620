import { buffer } from "node:stream/consumers";
import { Exchange } from "./exchange.js";
import type { HttpResponse } from "./response.js";
import type { Route } from "./route.js";

export interface BufferedRequest {
  readonly url: URL;
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer | undefined;
}

export interface BufferedResponse {
  readonly response: HttpResponse;
  readonly body: Buffer;
  readonly remoteAddress: string | undefined;
}

/** Sends one request, follows no redirect, and reads the reply to its end. An abort rejects with its reason. */
export function requestBuffered(
  route: Route,
  { url, method, headers, body }: BufferedRequest,
  signal: AbortSignal | undefined,
  maxBytes = Infinity,
): Promise<BufferedResponse> {
  async function* bounded(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let size = 0;
    for await (const chunk of chunks) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`the answer of ${url.host} is over ${maxBytes} bytes`);
      yield chunk;
    }
  }
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const list = Object.entries({ ...headers, ...(body && { "content-length": `${body.length}` }) }).flat();
    const request = { method, path: url.pathname + url.search, headers: list, body, connection: undefined };
    const exchange: Exchange = new Exchange(route, request, {
      onResponse(response) {
        const { remoteAddress } = exchange;
        buffer(bounded(response.stream())).then(
          (all) => resolve({ response, body: all, remoteAddress }),
          reject,
        );
      },
      onError: reject,
    });
    signal?.addEventListener("abort", () => {
      reject(signal.reason as Error);
      exchange.abort();
    });
  });
}
