import type { Readable } from "node:stream";
import type { HttpResponse } from "../../../net/response.js";
import { EventStreamReader } from "../../../net/event-stream.js";
import { failure, type Failure } from "../../../protocol/outcome.js";
import { gather, type Pieces } from "../../../json/pieces.js";
import { UNCOUNTED_BYTES } from "../../../resilience/backpressure.js";
import type { HttpSetup } from "./setup.js";
import { tooLarge } from "../transport.js";

export function isEventStream(response: HttpResponse): boolean {
  return response.status === 200 && /^text\/event-stream/i.test(response.header("content-type") ?? "");
}

export function incompleteReply(): Failure {
  return failure("broken_reply", "the connection broke before the reply was complete", { sent: true });
}

type ReadLimits = Pick<HttpSetup, "limits" | "backpressure">;

export function readBody(
  response: HttpResponse,
  readLimits: ReadLimits,
  done: (bytes: Pieces | Failure) => void,
): void {
  if (response.isCompressed) return readLargeBody(response.stream(), readLimits, done);
  const chunks: Buffer[] = [];
  let length = 0;
  let count = 0;
  response.read({
    data(chunk) {
      length += chunk.length;
      gather(chunks, chunk, ++count);
      if (length <= Math.min(UNCOUNTED_BYTES, readLimits.limits.maxResponseBytes)) return;
      const body = response.stream();
      for (const each of chunks.splice(0)) body.push(each);
      readLargeBody(body, readLimits, done);
    },
    end: (isComplete) => done(isComplete ? chunks : incompleteReply()),
  });
}

function readLargeBody(
  body: Readable,
  { limits, backpressure }: ReadLimits,
  done: (bytes: Pieces | Failure) => void,
): void {
  const chunks: Buffer[] = [];
  let length = 0;
  let count = 0;
  let problem: Failure | undefined;
  const drop = (reason: Failure): void => {
    problem = reason;
    body.destroy();
  };
  body.on("data", (chunk: Buffer) => {
    if (backpressure.defers(body, chunk, drop)) return;
    length += chunk.length;
    gather(chunks, chunk, ++count);
    if (length > limits.maxResponseBytes) {
      problem = tooLarge(limits);
      body.destroy();
    } else {
      backpressure.hold(body, length);
    }
  });
  // The response can outlive a large reply, and must not keep its chunks.
  body.on("end", () => done(problem ?? chunks.splice(0)));
  body.on("close", () => {
    if (!body.readableEnded) done(problem ?? incompleteReply());
  });
}

export interface StreamHandlers {
  event(type: string, data: Pieces): void;
  /** Takes the two ends of an event that was not kept. Without it, such an event ends the stream. */
  skipped?: (ends: Pieces, reason: Failure) => void;
  /** `problem` is set if the stream was ended from this side. */
  end(reader: EventStreamReader, problem: Failure | undefined): void;
}

export function readEvents(
  response: HttpResponse,
  { limits, backpressure }: ReadLimits,
  handlers: StreamHandlers,
): void {
  let problem: Failure | undefined;
  let quotaFailure: Failure | undefined;
  let body: Readable | undefined;
  const reader = new EventStreamReader(limits.maxResponseBytes, {
    event(type, data) {
      // An empty event only carries an id, or keeps the connection alive.
      if (data.length > 0 && !problem) handlers.event(type, data);
    },
    skipped(ends) {
      handlers.skipped?.(ends, quotaFailure ?? tooLarge(limits));
      quotaFailure = undefined;
    },
    overlong() {
      if (handlers.skipped) return;
      problem = quotaFailure ?? tooLarge(limits);
      body?.destroy();
      response.abort();
    },
  });
  const readAsStream = (rest?: Buffer): void => {
    const stream = (body = response.stream());
    const drop = (reason: Failure): void => {
      quotaFailure = reason;
      reader.skip();
    };
    backpressure.read(stream, reader, drop);
    if (rest) {
      stream.pause().push(rest);
      setImmediate(() => stream.resume());
    }
    stream.on("close", () => {
      // A connection can break while events that came before still wait for their turn.
      const unread = stream.readableAborted && !problem ? (stream.pause().read() as Buffer | null) : null;
      if (unread) reader.push(unread);
      handlers.end(reader, problem);
    });
  };
  if (response.isCompressed) return readAsStream();
  // Only a flood or a large event has to be slowed, and so needs a stream.
  response.read({
    data(chunk) {
      const rest = reader.held + chunk.length > UNCOUNTED_BYTES ? chunk : reader.take(chunk);
      if (rest && !problem) readAsStream(rest);
    },
    end: () => handlers.end(reader, problem),
  });
}

/** Whether the status says more than any JSON-RPC error under it could. */
export function isAboutAccess(status: number | undefined): boolean {
  return status === 401 || status === 403 || status === 429;
}

/** What a response that holds no answer amounts to. */
export function statusFailure(response: HttpResponse, detail?: string): Failure {
  const said = `HTTP ${response.status}`;
  const plain = failureSaying(response, said);
  if (!detail) return plain;
  return { ...failureSaying(response, `${said}: ${detail.slice(0, 500)}`), unquoted: plain.reason };
}

function failureSaying(response: HttpResponse, said: string): Failure {
  const { status } = response;
  if (status === 401 || status === 403) {
    return failure("needs_credentials", `it needs credentials that it accepts (${said})`, {
      status,
      challenge: response.header("www-authenticate"),
    });
  }
  if (status === 429) {
    const seconds = Number(response.header("retry-after"));
    const retryAfterMs = seconds >= 0 ? seconds * 1000 : undefined;
    return failure("throttled", `it is limiting the rate of calls (${said})`, { status, retryAfterMs });
  }
  if (status === 407) return failure("unreachable", `the proxy needs credentials (${said})`, { status });
  if (status >= 400 && status < 500)
    return failure("rejected", `it refused the request (${said})`, { status });
  const what = status >= 500 ? "it failed" : "its reply holds no answer";
  return failure("broken_reply", `${what} (${said})`, { status, sent: true });
}
