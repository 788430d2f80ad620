import { Json } from "../../json/json.js";
import type { Message } from "../../protocol/jsonrpc.js";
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
  const { bytes } = service.activity;
  const callerId = session.host.caller.id;
  let held = 0;
  // An answer that waits for the others is as unread as one that has been sent.
  const keep = (answer: Json | undefined, index: number): void => {
    const length = answer?.byteLength ?? 0;
    bytes.hold(callerId, length);
    held += length;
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
  ).finally(() => bytes.giveBack(callerId, held));
  const given = answers.filter((answer) => answer !== undefined);
  if (given.length > 0) reply.end(Json.row(given));
  else reply.end(undefined, batch.some(({ kind }) => kind === "request") ? 200 : 202);
}
