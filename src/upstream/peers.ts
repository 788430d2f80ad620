import type { Limits, ServerConfig } from "../config/config.js";
import type { Outbound } from "../net/outbound.js";
import type { Route } from "../net/route.js";
import type { Clock } from "../protocol/clock.js";
import type { JsonReader } from "../protocol/json-reader.js";
import { Inlet, type Intake } from "../resilience/intake.js";
import type { Log } from "../telemetry/log.js";
import { throttled } from "../telemetry/throttle.js";
import type { Pass } from "./pass.js";
import { Peer } from "./peer.js";
import { HttpClient } from "./transports/http-client.js";
import { HttpSseTransport } from "./transports/http-sse.js";
import type { Processes } from "./transports/process-tree.js";
import { redacting } from "./transports/redacting.js";
import { StdioTransport } from "./transports/stdio.js";
import { StreamableHttpTransport } from "./transports/streamable-http.js";
import type { Receiver, Transport } from "./transports/transport.js";

export interface TransportServices {
  readonly limits: Limits;
  readonly intake: Intake;
  readonly reader: JsonReader;
  readonly clock: Clock;
  readonly outbound: Outbound;
  readonly processes: Processes;
}

/** `callerId` is what `${caller}` stands for. */
export type OpenPeer = (callerId: string, pass: Pass, sse: boolean) => Peer;

/** How to start a conversation with one upstream, over whichever transport it has. */
export function peerOpener(
  { name, timeoutMs, transport: config }: ServerConfig,
  services: TransportServices,
  serverLog: Log,
): OpenPeer {
  const { limits, reader, clock, outbound, processes } = services;
  const inlet = new Inlet(services.intake, name, timeoutMs);
  const peerLog = throttled(serverLog, clock);
  const peerOver = (pass: Pass, open: (receiver: Receiver) => Transport): Peer =>
    new Peer((receiver) => open(pass.mayHoldSecrets ? redacting(receiver, pass) : receiver), clock, peerLog);
  if (config.type === "stdio") {
    const [log, output] = [throttled(serverLog, clock), throttled(serverLog, clock)];
    return (callerId, pass) => {
      const { credential, redact } = pass;
      const setup = {
        config,
        callerId,
        env: credential?.env,
        redact,
        limits,
        inlet,
        reader,
        processes,
        log,
        output,
      };
      return peerOver(pass, (receiver) => new StdioTransport(setup, receiver));
    };
  }
  // Found at the first handshake, where a proxy setting that cannot be used is reported like any failure.
  let route: Route | undefined;
  return (_callerId, pass, sse) => {
    route ??= outbound.routeTo(new URL(config.url), config);
    const setup = {
      client: new HttpClient(config, route, pass, clock),
      limits,
      inlet,
      reader,
      clock,
      redact: pass.redact,
    };
    return peerOver(
      pass,
      (receiver) => new (sse ? HttpSseTransport : StreamableHttpTransport)(setup, receiver),
    );
  };
}
