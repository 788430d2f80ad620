import { readFile, stat } from "node:fs/promises";
import { whyUnreadable } from "../../../config/reader/files.js";
import { joined } from "../../../json/pieces.js";
import type { HttpEndpoint } from "../../../net/config.js";
import type { HttpResponse } from "../../../net/response.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { HttpClient } from "../http/client.js";
import type { HttpRequest } from "../http/request.js";
import { readBody, statusFailure } from "../http/response.js";
import { tooLarge, type TransportContext } from "../transport.js";

export type SentHeaders = { readonly headers: Readonly<Record<string, string>> };

/** `version` is an ETag, or a file's size and time. There are no bytes if it is the one that was asked about. */
export interface DescriptionCopy {
  readonly bytes: Buffer | undefined;
  readonly version: string | undefined;
}

export async function readDescriptionFile(
  path: string,
  known: string | undefined,
  { limits }: TransportContext,
): Promise<DescriptionCopy | Failure> {
  try {
    const status = await stat(path);
    if (!status.isFile()) return failure("unreachable", "it is not a file");
    if (status.size > limits.maxResponseBytes) return tooLarge(limits);
    const version = `${status.size} ${status.ctimeMs} ${status.ino}`;
    return { bytes: version === known ? undefined : await readFile(path), version };
  } catch (error) {
    return failure("unreachable", `the file ${whyUnreadable(error)}`);
  }
}

export async function fetchDescription(
  endpoint: HttpEndpoint,
  credentials: SentHeaders,
  known: string | undefined,
  context: TransportContext,
): Promise<DescriptionCopy | Failure> {
  const { outbound, clock } = context;
  const client = new HttpClient(
    endpoint,
    outbound.routeTo(new URL(endpoint.url), endpoint),
    credentials,
    clock,
  );
  const headers = {
    accept: "application/json, application/yaml, */*;q=0.8",
    ...(known && { "if-none-match": known }),
  };
  const reply = await exchangeWhole(client, { method: "GET", headers }, context);
  if ("kind" in reply) return reply;
  const { response, bytes } = reply;
  if (response.status === 304 && known) return { bytes: undefined, version: known };
  return response.status === 200 ? { bytes, version: response.header("etag") } : statusFailure(response);
}

/** A request of the gateway's own, which gets the server's `connectTimeoutMs`. */
export function exchangeWhole(
  client: HttpClient,
  request: HttpRequest,
  context: TransportContext,
): Promise<{ response: HttpResponse; bytes: Buffer } | Failure> {
  const { connectTimeoutMs } = context.server;
  return new Promise((resolve) => {
    const timer = context.clock.after(connectTimeoutMs, () => {
      resolve(failure("unreachable", `it did not answer within connectTimeoutMs (${connectTimeoutMs})`));
      pending.abort();
    });
    const end: typeof resolve = (outcome) => {
      timer.cancel();
      resolve(outcome);
    };
    const pending = client.send(request, {
      open(response) {
        if (response.status !== 200 || request.method === "HEAD")
          return end({ response, bytes: Buffer.alloc(0) });
        readBody(response, context, (body) => end("kind" in body ? body : { response, bytes: joined(body) }));
      },
      fail: end,
    });
  });
}
