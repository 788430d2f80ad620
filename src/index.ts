import type { Gateway, GatewayOptions } from "./api/types.js";
import { createGateway as create } from "./gateway/gateway.js";

export type { CustomLayer as Layer, Gateway, GatewayOptions, LayerCall, LayerOutcome } from "./api/types.js";

/** Starts a gateway and its servers. It takes calls through `handler`, or after `listen()`. */
export async function createGateway(options: GatewayOptions): Promise<Gateway> {
  // The command line and the tests use more of it than is promised here.
  const { handler, listen, close } = await create(options);
  return { handler, listen, close: () => close() };
}
