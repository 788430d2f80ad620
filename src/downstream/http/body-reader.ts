import type { IncomingMessage, ServerResponse } from "node:http";
import type { Limits } from "../../config/config.js";
import type { Clock, Timer } from "../../util/clock.js";
import type { Failure } from "../../protocol/outcome.js";
import { gather, type Pieces } from "../../json/pieces.js";
import { Bag } from "../../util/bag.js";
import { tooLargeMessage } from "../messages.js";
import type { Admission } from "./admission.js";
import { refuse } from "./request-guard.js";
import { sendBusy, sendJson } from "./reply.js";

const JSON_TYPE = /^application\/json\s*(?:;|$)/i;
const TICK_MS = 10_000;
/** After these, a body must have come at an average of 16 KiB a second. */
const GRACE_TICKS = 2;
const MIN_BYTES_PER_TICK = 160 * 1024;

/** Reads request bodies within the limits on size and speed. One timer watches them all. */
export class BodyReader {
  readonly #checks = new Bag<() => void>();
  #ticker: Timer;

  constructor(
    private readonly limits: Limits,
    private readonly clock: Clock,
  ) {
    this.#ticker = clock.after(TICK_MS, () => this.#tick());
  }

  /** Either `use` is given the body, and must release the admission, or the request is answered here. */
  read(
    request: IncomingMessage,
    response: ServerResponse,
    admission: Admission,
    use: (body: Pieces) => void,
  ): void {
    const { headers } = request;
    if (
      !JSON_TYPE.test(headers["content-type"] ?? "") ||
      (headers["content-encoding"] ?? "identity") !== "identity"
    )
      return refuse(response, 415, "The body must be application/json, not compressed");
    if (request.readableEnded) {
      const body = bodyReadEarlier(request);
      if (typeof body === "string")
        refuse(response, 500, `${body}. Mount the gateway before the body parser`);
      else if (this.#fits(body.length, request, response, admission)) use([body]);
      return;
    }
    // The host may have gone while its token was being checked.
    if (
      request.destroyed ||
      !this.#fits(Number(headers["content-length"] ?? 0), request, response, admission)
    )
      return;

    let chunks: Buffer[] | undefined = [];
    let length = 0;
    let count = 0;
    let ticks = 0;
    const stop = (): Buffer[] | undefined => {
      const read = chunks;
      chunks = undefined;
      this.#checks.remove(entry);
      return read;
    };
    const abandon = (): void => {
      if (stop()) admission.release();
    };
    const entry = this.#checks.add(() => {
      if (length >= (++ticks - GRACE_TICKS) * MIN_BYTES_PER_TICK) return;
      abandon();
      response.shouldKeepAlive = false;
      refuse(response, 408, "The request's body came too slowly");
    });
    request.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      if (this.#fits((length += chunk.length), request, response, admission)) gather(chunks, chunk, ++count);
      else abandon();
    });
    request.on("end", () => chunks && use(stop()!));
    request.on("close", abandon);
  }

  close(): void {
    this.#ticker.cancel();
  }

  /** If not, the request has been answered. */
  #fits(length: number, request: IncomingMessage, response: ServerResponse, admission: Admission): boolean {
    const isTooLarge = length > this.limits.maxRequestBytes;
    const refusal: Failure | undefined = isTooLarge
      ? undefined
      : admission.reserveBody(length, request.headers);
    if (isTooLarge) sendJson(response, 413, tooLargeMessage(this.limits));
    if (refusal) sendBusy(response, refusal);
    return !isTooLarge && !refusal;
  }

  #tick(): void {
    for (const check of this.#checks.members()) check();
    this.#ticker = this.clock.after(TICK_MS, () => this.#tick());
  }
}

/** What a parser in front of the gateway, such as `express.json()`, left of the body, or why it is unusable. */
function bodyReadEarlier({ body }: IncomingMessage & { body?: unknown }): Buffer | string {
  if (body === undefined) return "The body was read before it reached the gateway";
  if (Buffer.isBuffer(body) || typeof body === "string") return Buffer.from(body);
  let isRounded = false;
  try {
    const text = JSON.stringify(body, (_key, value: unknown) => {
      isRounded ||= typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
      return value;
    });
    return isRounded ? "A large number was rounded before it reached the gateway" : Buffer.from(text);
  } catch {
    return "The body was parsed before it reached the gateway, and cannot be written as JSON again";
  }
}
