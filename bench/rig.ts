import { mkdtempSync } from "node:fs";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { Child } from "../test/kit/child.js";
import { cpuMicroseconds, type Cores } from "../test/kit/machine.js";
import { freePort } from "../test/kit/net.js";
import { figuresOf, type Figures } from "./figures.js";
import type { Channel } from "./load/connection.js";
import { keepBusy, withConnections } from "./load/generate.js";
import { Host, perform } from "./load/host.js";
import { StdioChannel } from "./load/stdio-channel.js";
import type { Workload } from "./scenarios.js";
import type { Subject } from "./servers/subject.js";
import type { WatchedUpstream } from "./upstreams/http.js";

export interface RigSettings {
  /** The node binary and its flags. */
  readonly node: readonly string[];
  readonly cores: Cores;
  /** A temporary folder. */
  readonly scratch: string;
  readonly upstreams: readonly WatchedUpstream[];
  readonly issuer?: string | undefined;
  readonly tokens?: readonly string[] | undefined;
  /** Gives tokens in place of those, once the server listens at this origin. */
  readonly signIn?: ((origin: string) => Promise<string[]>) | undefined;
  readonly store?: string | undefined;
}

/** A server under load. */
export interface Measurable {
  measure(seconds: number): Promise<Figures>;
  stop(): Promise<unknown>;
}

/** A new server process, with upstreams behind it and a host in front. */
export interface Rig extends Measurable {
  readonly server: Child;
  readonly host: Host;
  readonly port: number;
  readonly upstreams: readonly WatchedUpstream[];
  /** From starting the process until the host had shaken hands and, where lists are merged, had the full list. */
  readonly startMs: number;
  /** Sends at least this many requests. */
  send(requests: number): Promise<void>;
  /** Asks for the list and checks it. */
  list(): Promise<void>;
}

export async function startRig(subject: Subject, workload: Workload, settings: RigSettings): Promise<Rig> {
  const { node, cores, scratch, upstreams, issuer, tokens, signIn, store } = settings;
  const port = await freePort();
  const folder = mkdtempSync(join(scratch, subject.name));
  const args = subject.prepare({ port, folder, upstreams, workload, cores, issuer, store });
  let host = new Host(subject, workload, port, tokens);
  const connections = Math.min(workload.connections, subject.maxConnections ?? Infinity);
  const startedAt = performance.now();
  // taskset becomes the command, so the process id is the server's own.
  const command = ["taskset", "--cpu-list", cores.server, ...(subject.program ?? node), ...args];
  const server = new Child(subject.name, command, { speaksStdio: workload.hostOnStdio });
  const stdio = workload.hostOnStdio && new StdioChannel(server.process.stdin, server.process.stdout);

  function explain(cause: Error): never {
    throw new Error(`${cause.message}\n\n${server.output}`.trimEnd(), { cause });
  }

  function withChannels<T>(
    count: number,
    seconds: number,
    work: (channels: Channel[]) => Promise<T>,
  ): Promise<T> {
    return (
      stdio ? work(Array<Channel>(count).fill(stdio)) : withConnections(port, count, seconds, work)
    ).catch(explain);
  }

  async function measure(seconds: number): Promise<Figures> {
    const [cpuBefore, before] = [cpuMicroseconds(server.pid), performance.now()];
    const latencies = await withChannels(connections, seconds, (channels) =>
      keepBusy(host, channels, seconds),
    );
    return figuresOf(latencies, cpuMicroseconds(server.pid) - cpuBefore, performance.now() - before);
  }

  try {
    if (!stdio) await server.until("listen", () => isListening(port), { limitMs: 60_000, pollMs: 5 });
    const ownTokens = await signIn?.(`http://127.0.0.1:${port}`);
    if (ownTokens && !workload.keepsJwts) host = new Host(subject, workload, port, ownTokens);
    await withChannels(1, 0, ([channel]) => host.open(channel as Channel));
  } catch (error) {
    await server.stop();
    throw error;
  }
  return {
    server,
    host,
    port,
    upstreams,
    startMs: performance.now() - startedAt,
    measure,
    send: async (requests) => {
      await withChannels(connections, 60, (channels) => keepBusy(host, channels, 0, requests));
    },
    list: async () => {
      await withChannels(1, 0, ([channel]) => perform(channel as Channel, host.list()));
    },
    stop: () => server.stop(),
  };
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
