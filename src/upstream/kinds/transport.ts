import type { Credential } from "../../auth/credential.js";
import type { Limits, ServerConfig } from "../../config/config.js";
import type { Outbound } from "../../net/outbound.js";
import { peekMessage } from "../../protocol/peek.js";
import type { Json } from "../../json/json.js";
import type { JsonReader } from "../../json/reader.js";
import { JsonError } from "../../json/scanner.js";
import { whyMessageTooLarge } from "../../protocol/bounds.js";
import { readMessage, type Message } from "../../protocol/jsonrpc.js";
import { failure, type Failure } from "../../protocol/outcome.js";
import { lengthOf, type Pieces } from "../../json/pieces.js";
import type { Backpressure } from "../../resilience/backpressure.js";
import type { ByteQuota } from "../../resilience/byte-quota.js";
import type { Log } from "../../telemetry/log.js";
import type { Clock } from "../../util/clock.js";
import type { Processes } from "./stdio/process-tree.js";

/** Moves JSON-RPC messages to and from one upstream, knowing nothing of what they mean. */
export interface Transport {
  /** Whether each request has a stream of its own, which is what makes hanging up a cancellation. */
  readonly streamPerRequest: boolean;
  /** Whether nothing ties its requests together, so that the upstream cannot ask a question in one. */
  readonly isStateless?: boolean;
  /** Of its process, if it has one. */
  readonly pid?: number | undefined;
  request(id: number, message: Json, headers?: Record<string, string>): Delivery;
  /** Sends a notification or a response, and settles when that is done or has failed. */
  send(message: Json): Promise<void>;
  /** The legacy handshake has settled on a version. */
  agree?(version: string): void;
  /** Opens the way for messages that belong to no request, where that is a step of its own. */
  listen?(): Promise<void>;
  close(): Promise<void>;
}

export interface TransportServices {
  readonly limits: Limits;
  readonly upstreamBytes: ByteQuota;
  readonly reader: JsonReader;
  readonly clock: Clock;
  readonly outbound: Outbound;
  readonly processes: Processes;
}

/** What all transports to one server share. */
export interface TransportContext extends Omit<TransportServices, "upstreamBytes"> {
  readonly server: ServerConfig;
  /** Limits the bytes held of the server's unfinished messages. */
  readonly backpressure: Backpressure;
  /** The server's own log. */
  readonly log: Log;
}

/** A session's credentials as they stand now. */
export interface TransportCredentials {
  /** Whether they are one caller's, so that nothing fetched with them may be shared. */
  readonly isPerCaller: boolean;
  readonly headers: Readonly<Record<string, string>>;
  readonly credential: Credential | undefined;
  /** Hides them in text that came from the server. */
  readonly redact: (text: string) => string;
}

/** `callerId` is what `${caller}` stands for. What it throws is reported as a failure to connect. */
export type OpenTransport = (
  receiver: Receiver,
  credentials: TransportCredentials,
  callerId: string,
) => Transport;

export interface Delivery {
  /** False only while the upstream provably has not seen the request. */
  readonly sent: boolean;
  /** Stops listening for the answer. */
  abandon(): void;
}

export interface Receiver {
  /** `requestId` is that of the request on whose stream the message came. */
  receive(message: Message, requestId?: number, status?: number): void;
  fail(requestId: number, failure: Failure): void;
  /** A message could not be read, and nothing says whose it was. */
  dropped(failure: Failure): void;
  /** The stream of messages that belong to no request has opened, or has broken. */
  listening(open: boolean, failure?: Failure): void;
  /** A large message will be received when `work` ends. Others may pass it, but `closed` does not. */
  expect(work: Promise<void>): void;
  /** The transport has ended by itself. */
  closed(failure: Failure): void;
}

const MAX_BATCH = 100;

export type ReadSetup = Pick<TransportContext, "reader" | "backpressure">;
/** One message or a batch of them, or why there are none. */
export type Messages = Message[] | Failure;

/** Gives `use` the messages in some bytes. For large ones that is later, and there is a promise of it. */
export function readMessages(
  bytes: Pieces,
  { reader, backpressure }: ReadSetup,
  use: (messages: Messages) => void,
): Promise<void> | undefined {
  let json: Json | Failure | Promise<Json>;
  try {
    json = reader.readAnySize(bytes);
  } catch (error) {
    json = unreadable(error);
  }
  if (!(json instanceof Promise)) {
    use("kind" in json ? json : messagesIn(json));
    return undefined;
  }
  backpressure.holdUntil(lengthOf(bytes), json);
  return json.then(messagesIn, unreadable).then(use);
}

function messagesIn(json: Json): Messages {
  const batch = json.isArray ? json.items(MAX_BATCH + 1) : [json];
  if (batch.length > MAX_BATCH)
    return failure("too_large", `its reply is a batch of more than ${MAX_BATCH} messages`, { sent: true });
  for (const each of batch) {
    const problem = whyMessageTooLarge(each);
    if (problem) return failure("too_large", `its reply cannot be read (${problem})`, { sent: true });
  }
  return batch.map(readMessage);
}

function unreadable(error: unknown): Failure {
  const code = error instanceof JsonError && error.problem === "depth" ? "too_large" : "broken_reply";
  return failure(code, `its reply cannot be read (${(error as Error).message})`, { sent: true });
}

export function tooLarge({ maxResponseBytes }: Limits): Failure {
  const reason = `its reply is larger than limits.maxResponseBytes (${maxResponseBytes})`;
  return failure("too_large", reason, { sent: true });
}

/** Whose reply an unreadable message was. */
export function answeredId(message: Pieces): number | undefined {
  const { id, isRequest } = peekMessage(message);
  return isRequest ? undefined : id?.number;
}

/** Reports a message that was too large to keep, on a channel that all requests share. */
export function receiveSkipped(ends: Pieces, reason: Failure, receiver: Receiver): void {
  const id = answeredId(ends);
  if (id === undefined) receiver.dropped(reason);
  else receiver.fail(id, reason);
}

/** Hands over what arrived on a channel that all requests share. `junk` gets what was not meant as a message. */
export function receiveShared(
  bytes: Pieces,
  setup: ReadSetup,
  receiver: Receiver,
  junk?: (bytes: Pieces) => void,
): void {
  const reading = readMessages(bytes, setup, (messages) => {
    if (Array.isArray(messages)) {
      for (const message of messages) receiver.receive(message);
      if (messages.every((message) => message.kind === "invalid")) junk?.(bytes);
      return;
    }
    const id = answeredId(bytes);
    if (id === undefined) junk?.(bytes);
    else receiver.fail(id, messages);
  });
  if (reading) receiver.expect(reading);
}
