import { GATEWAY } from "../protocol/caller.js";
import { failure, type Failure } from "../protocol/outcome.js";
import type { Connection } from "./connection.js";
import { hasLegacySide } from "./handshake.js";
import type { LinkContext } from "./link.js";
import { discover } from "./modern/adapter.js";
import { Pass } from "./pass.js";
import type { Peer } from "./peer.js";

/** Why a connection does not work at this moment, if it does not. */
export async function probeConnection(connection: Connection): Promise<Failure | undefined> {
  if (connection.adapter) await connection.verify(connection.adapter);
  const opened = await connection.open();
  return "peer" in opened ? connection.outage : opened;
}

/** For a server that the gateway has no credential of its own for. Being turned away shows that it is there. */
export async function knock({ openPeer, config }: LinkContext): Promise<Failure | undefined> {
  let peer: Peer;
  try {
    peer = openPeer(GATEWAY.id, new Pass(undefined, GATEWAY, {}), false);
  } catch (error) {
    return failure("unreachable", `it cannot be reached (${(error as Error).message})`);
  }
  const outcome = await discover(peer, config);
  void peer.close();
  return outcome.kind === "failed" && (outcome.status ?? 500) >= 500 ? outcome : undefined;
}

/** Asks on a connection of its own, since one that has spoken an era cannot change it. */
export async function probeLegacySide(context: LinkContext, pass: Pass): Promise<boolean | undefined> {
  if (await pass.renew()) return undefined;
  let peer: Peer | undefined;
  try {
    peer = context.openPeer(GATEWAY.id, pass, false);
    return await hasLegacySide(peer, context);
  } catch {
    // The call that follows meets the same fault, and reports it.
    return undefined;
  } finally {
    void peer?.close();
  }
}
