import { Json } from "../../json/json.js";
import type { Message } from "../../protocol/jsonrpc.js";
import { Reservation } from "../../resilience/byte-quota.js";
import type { Reply, GatewayService } from "../service.js";
import { serveLegacy } from "./adapter.js";
import type { LegacyHost } from "./session.js";

/** Serves a batch, which 2025-03-26 allows: its messages run side by side, and their answers go back as one. */
export async function serveBatch(
  service: GatewayService,
  session: LegacyHost,
  batch: readonly Message[],
  reply: Reply,
): Promise<void> {
  const answers: (Json | undefined)[] = [];
  const reservation = new Reservation(service.activity.bytes, session.host.caller.id);
  // An answer that waits for the others is as unread as one that has been sent.
  const keep = (answer: Json | undefined, index: number): void => {
    reservation.resize(reservation.size + (answer?.byteLength ?? 0));
    answers[index] = answer;
  };
  await Promise.all(
    batch.map((message, index) =>
      serveLegacy(service, session, message, {
        send: (interim) => reply.send(interim),
        end: (answer) => keep(answer, index),
        stream: () => false,
        onHangUp: undefined,
      }),
    ),
  ).finally(() => reservation.release());
  const given = answers.filter((answer) => answer !== undefined);
  if (given.length > 0) reply.end(Json.array(given));
  else reply.end(undefined, batch.some(({ kind }) => kind === "request") ? 200 : 202);
}
