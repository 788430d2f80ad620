import type { Limits, ServerConfig } from "../config/config.js";
import type { Outbound } from "../net/outbound.js";
import type { Route } from "../net/route.js";
import type { Clock } from "../util/clock.js";
import type { JsonReader } from "../json/reader.js";
import { Backpressure } from "../resilience/backpressure.js";
import type { ByteQuota } from "../resilience/byte-quota.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { SessionCredentials } from "./session-credentials.js";
import { JsonRpcConnection } from "./json-rpc-connection.js";
import { HttpClient } from "./kinds/http/client.js";
import { HttpSseTransport } from "./kinds/http-sse/transport.js";
import type { Processes } from "./kinds/stdio/process-tree.js";
import { redacting } from "./redacting.js";
import { StdioTransport } from "./kinds/stdio/transport.js";
import { StreamableHttpTransport } from "./kinds/streamable-http/transport.js";
import type { Receiver, Transport } from "./kinds/transport.js";

export interface TransportServices {
  readonly limits: Limits;
  readonly upstreamBytes: ByteQuota;
  readonly reader: JsonReader;
  readonly clock: Clock;
  readonly outbound: Outbound;
  readonly processes: Processes;
}

/** `callerId` is what `${caller}` stands for. */
export type OpenConnection = (
  callerId: string,
  credentials: SessionCredentials,
  sse: boolean,
) => JsonRpcConnection;

/** How to start a conversation with one upstream, over whichever transport it has. */
export function connectionOpener(
  { name, timeoutMs, transport: config }: ServerConfig,
  services: TransportServices,
  serverLog: Log,
): OpenConnection {
  const { limits, reader, clock, outbound, processes } = services;
  const backpressure = new Backpressure(services.upstreamBytes, services.clock, name, timeoutMs);
  const connectionLog = throttled(serverLog, clock);
  const connectionOver = (
    credentials: SessionCredentials,
    open: (receiver: Receiver) => Transport,
  ): JsonRpcConnection =>
    new JsonRpcConnection(
      (receiver) => open(credentials.mayHoldSecrets ? redacting(receiver, credentials) : receiver),
      clock,
      connectionLog,
    );
  if (config.type === "stdio") {
    const [log, output] = [throttled(serverLog, clock), throttled(serverLog, clock)];
    return (callerId, credentials) => {
      const { credential, redact } = credentials;
      const setup = {
        config,
        callerId,
        env: credential?.env,
        redact,
        limits,
        backpressure,
        reader,
        processes,
        log,
        output,
      };
      return connectionOver(credentials, (receiver) => new StdioTransport(setup, receiver));
    };
  }
  // Found at the first handshake, where a proxy setting that cannot be used is reported like any failure.
  let route: Route | undefined;
  return (_callerId, credentials, sse) => {
    route ??= outbound.routeTo(new URL(config.url), config);
    const setup = {
      client: new HttpClient(config, route, credentials, clock),
      limits,
      backpressure,
      reader,
      clock,
      redact: credentials.redact,
    };
    return connectionOver(
      credentials,
      (receiver) => new (sse ? HttpSseTransport : StreamableHttpTransport)(setup, receiver),
    );
  };
}
