import { isDeepStrictEqual } from "node:util";
import type { Limits } from "../config/config.js";
import { ByteWriter } from "../json/byte-writer.js";
import { Json } from "../json/json.js";
import { joinedInTurns, MAX_INLINE_SCAN_BYTES, type JsonJob } from "../json/off-thread.js";
import { JsonReader } from "../json/reader.js";
import { requestBuffered } from "../net/buffered-request.js";
import type { Outbound } from "../net/outbound.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { Clock } from "../util/clock.js";
import { MAX_INLINE_BYTES } from "../util/worker-pool.js";
import type { Guard } from "./config.js";
import { runInTurn } from "./off-thread.js";

const MAX_MESSAGE_LENGTH = 2_000;

export interface WebhookServices {
  readonly outbound: Outbound;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly log: Log;
}

export type WebhookAnswer =
  | { readonly verdict: "allowed" }
  | { readonly verdict: "replaced"; readonly replacement: Json }
  | { readonly verdict: "denied" | "failed"; readonly why: string };

/** Asks guards' webhooks about calls and results. */
export class Webhooks {
  readonly #problems: ReturnType<typeof throttled>;

  constructor(private readonly services: WebhookServices) {
    this.#problems = throttled(services.log, services.clock);
  }

  /** Posts `body`, of which the webhook may replace the member `key`. Never rejects. */
  async ask(
    guard: Guard<"webhook">,
    body: Json,
    key: "arguments" | "result",
    cancellation: Cancellation,
  ): Promise<WebhookAnswer> {
    try {
      return await answerIn(await this.#post(guard, body, cancellation), guard, key, body.get(key));
    } catch (error) {
      const problem = `a guard's webhook failed: ${(error as Error).message}`;
      if (!cancellation.reason) this.#problems.warn(problem, { guard: guard.name });
      return { verdict: "failed", why: "the service that checks it gave no usable answer" };
    }
  }

  async #post(
    { endpoint, timeoutMs }: Guard<"webhook">,
    body: Json,
    cancellation: Cancellation,
  ): Promise<Json> {
    const { outbound, clock, limits } = this.services;
    const url = new URL(endpoint.url);
    const headers = { "user-agent": "mcp-manifold", ...endpoint.headers, "content-type": "application/json" };
    const stop = new AbortController();
    const timer = clock.after(timeoutMs, () => stop.abort(new Error(`no answer in ${timeoutMs} ms`)));
    let isOver = false;
    cancellation.onCancel(() => isOver || stop.abort());
    try {
      const request = { url, method: "POST", headers, body: await bytesOf(body) };
      const route = outbound.routeTo(url, endpoint);
      const reply = await requestBuffered(route, request, stop.signal, limits.maxResponseBytes);
      const { status } = reply.response;
      if (status < 200 || status > 299) throw new Error(`it answered HTTP ${status}`);
      return await new JsonReader(limits.maxDepth, false).readAnySize([reply.body]);
    } finally {
      isOver = true;
      timer.cancel();
    }
  }
}

async function answerIn(
  reply: Json,
  guard: Guard,
  key: string,
  sent: Json | undefined,
): Promise<WebhookAnswer> {
  const decision = reply.get("decision")?.string;
  if (decision === "deny") {
    const message = reply.get("message")?.string?.slice(0, MAX_MESSAGE_LENGTH);
    return { verdict: "denied", why: message || (guard.message ?? "the service that checks it said no") };
  }
  if (decision !== "allow") throw new Error('its answer has no "decision" of "allow" or "deny"');
  const replacement = reply.get(key);
  if (replacement === undefined || replacement.isNull) return { verdict: "allowed" };
  if (!replacement.isObject) throw new Error(`"${key}" in its answer is not an object`);
  // One that only repeats what it was sent must not round a large number.
  const isEcho = sent !== undefined && (await isSame(guard, replacement, sent));
  return isEcho ? { verdict: "allowed" } : { verdict: "replaced", replacement };
}

function bytesOf(json: Json): Buffer | Promise<Buffer> {
  if (json.byteLength <= MAX_INLINE_SCAN_BYTES) return json.toBuffer();
  return joinedInTurns(json.writeTo(new ByteWriter()).toPieces());
}

function isSame(guard: Guard, one: Json, other: Json): boolean | Promise<boolean> {
  const pair = Json.array([one, other]);
  if (pair.byteLength <= MAX_INLINE_BYTES) return isPairEqual({ bytes: pair.toBuffer() });
  return runInTurn(guard.name, "guards/webhooks.js", isPairEqual, pair, {});
}

/** @public The worker thread imports it by name. */
export function isPairEqual({ bytes }: JsonJob<object>): boolean {
  const [one, other] = Json.fromBytes(bytes).decode() as unknown[];
  return isDeepStrictEqual(one, other);
}
