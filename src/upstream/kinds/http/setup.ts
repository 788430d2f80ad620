import type { Limits } from "../../../config/config.js";
import { ignore } from "../../../protocol/call.js";
import type { Clock } from "../../../util/clock.js";
import type { JsonReader } from "../../../json/reader.js";
import type { Backpressure } from "../../../resilience/backpressure.js";
import type { HttpClient } from "./client.js";
import type { HttpRequest } from "./request.js";

export interface HttpSetup {
  readonly client: HttpClient;
  readonly limits: Limits;
  readonly backpressure: Backpressure;
  readonly reader: JsonReader;
  readonly clock: Clock;
  /** Hides the credential that this connection carries. */
  readonly redact: (text: string) => string;
}

const ONE_WAY_TIMEOUT_MS = 10_000;

/** Sends a request whose response does not matter, and settles once it has arrived or been given up. */
export function sendOneWay({ client, clock }: HttpSetup, request: HttpRequest): Promise<void> {
  return new Promise((resolve) => {
    const timer = clock.after(ONE_WAY_TIMEOUT_MS, () => {
      exchange.abort();
      resolve();
    });
    const exchange = client.send(request, {
      open(response) {
        response.read({ data: ignore, end: () => timer.cancel() });
        resolve();
      },
      fail() {
        timer.cancel();
        resolve();
      },
    });
  });
}
