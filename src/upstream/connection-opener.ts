import type { ServerConfig } from "../config/config.js";
import { Backpressure } from "../resilience/backpressure.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { SessionCredentials } from "./session-credentials.js";
import { JsonRpcConnection } from "./json-rpc-connection.js";
import { redacting } from "./redacting.js";
import type { TransportServices } from "./kinds/transport.js";

/** `callerId` is what `${caller}` stands for. */
export type OpenConnection = (
  callerId: string,
  credentials: SessionCredentials,
  useFallback: boolean,
) => JsonRpcConnection;

/** How to open a connection to one upstream, over whichever transport it has. */
export function connectionOpener(
  server: ServerConfig,
  { upstreamBytes, limits, reader, clock, outbound, processes }: TransportServices,
  log: Log,
): OpenConnection {
  const { name, timeoutMs, transport } = server;
  const backpressure = new Backpressure(upstreamBytes, clock, name, timeoutMs);
  const context = { server, limits, reader, clock, outbound, processes, backpressure, log };
  const openOwn = transport.opener(context);
  const openFallback = transport.fallback?.opener(context) ?? openOwn;
  const connectionLog = throttled(log, clock);
  return (callerId, credentials, useFallback) => {
    const open = useFallback ? openFallback : openOwn;
    return new JsonRpcConnection(
      (receiver) =>
        open(
          credentials.mayHoldSecrets ? redacting(receiver, credentials, backpressure) : receiver,
          credentials,
          callerId,
        ),
      clock,
      connectionLog,
    );
  };
}
