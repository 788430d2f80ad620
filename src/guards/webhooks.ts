import { isDeepStrictEqual } from "node:util";
import type { Limits } from "../config/config.js";
import { Json } from "../json/json.js";
import { requestBuffered } from "../net/buffered-request.js";
import type { Outbound } from "../net/outbound.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { Clock } from "../util/clock.js";
import type { Guard } from "./config.js";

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
      return answerIn(await this.#post(guard, body, cancellation), guard, key, body.get(key));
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
      const request = { url, method: "POST", headers, body: body.toBuffer() };
      const route = outbound.routeTo(url, endpoint);
      const reply = await requestBuffered(route, request, stop.signal, limits.maxResponseBytes);
      const { status } = reply.response;
      if (status < 200 || status > 299) throw new Error(`it answered HTTP ${status}`);
      return Json.parse(reply.body, limits.maxDepth);
    } finally {
      isOver = true;
      timer.cancel();
    }
  }
}

function answerIn(reply: Json, guard: Guard, key: string, sent: Json | undefined): WebhookAnswer {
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
  const isEcho = sent !== undefined && isDeepStrictEqual(replacement.decode(), sent.decode());
  return isEcho ? { verdict: "allowed" } : { verdict: "replaced", replacement };
}
