import net from "node:net";
import { onTestFinished } from "vitest";
import { AUTH, runGateway, type GatewayOptions } from "../kit/gateway.js";
import { listenOnLoopback } from "../kit/net.js";
import { connect, RawHost, type Era } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import type { Client } from "../kit/scripted-server.js";
import type { Upstream } from "../kit/upstream.js";

/** Replicas in this process, on a Redis of their own. */
export async function startReplicas(config: object, count = 3, options: GatewayOptions = {}) {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const settings = { auth: AUTH, store: redis.url, secret: "s".repeat(40), ...config };
  const replicas: Awaited<ReturnType<typeof runGateway>>[] = [];
  while (replicas.length < count) replicas.push(await runGateway(settings, options));
  const urls = replicas.map(({ url }) => url);
  const host = async (era: Era, name = "alice", capabilities: object = {}) =>
    inTurn(await connect(urls[0]!, era, { key: `${name}-key`, capabilities }), urls);
  return { redis, settings, replicas, urls, host };
}

/** Sends each request to the next of `urls`, starting with the first. */
function inTurn(host: RawHost, urls: string[]): RawHost {
  let turn = 0;
  return Object.defineProperty(host, "url", { get: () => urls[turn++ % urls.length] });
}

/** The same host, with all its requests going to one replica. */
export function at(url: string, { era, options, sessionId }: RawHost): RawHost {
  return Object.assign(new RawHost(url, era, options), { sessionId });
}

/** The processes or sessions that have been called. */
export function called(upstream: Upstream): Client[] {
  return [...new Set(upstream.requests("tools/call").map(({ client }) => client))];
}

/** A way to Redis that shows what is sent, and can be cut. */
export async function startWire(redisUrl: string) {
  const sockets = new Set<net.Socket>();
  const wire = { url: "", sent: "", isCut: false, cut };
  function cut(): void {
    wire.isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  const server = net.createServer({ noDelay: true }, (near) => {
    if (wire.isCut) return void near.destroy();
    const far = net.connect({ port: Number(new URL(redisUrl).port), host: "127.0.0.1", noDelay: true });
    near
      .on("data", (data) => (wire.sent += data.toString()))
      .pipe(far)
      .pipe(near);
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
  });
  onTestFinished(() => void (cut(), server.close()));
  wire.url = `redis://127.0.0.1:${await listenOnLoopback(server)}`;
  return wire;
}

export const logged = ({ logs }: { logs: any[] }, message: string): number =>
  logs.filter((line) => line.message.includes(message)).length;
