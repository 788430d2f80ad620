import { once } from "node:events";
import net from "node:net";
import { onTestFinished } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, type GatewayOptions } from "../kit/gateway.js";
import type { RawHost } from "../kit/raw-host.js";
import { text, type Context } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

/** A gateway on a fake clock, with one upstream, `up`. Its tool `hold` answers when the test says so. */
export async function setUp(settings: object = {}, options: GatewayOptions = {}) {
  const upstream = await startUpstream("modern");
  const held: { call: Context; answer(value: unknown): void }[] = [];
  upstream.addTool(
    "hold",
    (call) => new Promise((resolve) => held.push({ call, answer: (value) => resolve(text(value)) })),
  );
  const clock = new FakeClock();
  const config = { mcpServers: { up: upstream.config }, ...settings };
  const gateway = await runGateway(config, { clock, ...options });
  return { upstream, held, clock, config, gateway, url: gateway.url };
}

/** The bytes of the request that opens a host's stream. */
export function streamRequest(host: RawHost, uris: string[]): string {
  const message = host.message("subscriptions/listen", { notifications: { resourceSubscriptions: uris } });
  const [method, body] = host.era === "modern" ? ["POST", JSON.stringify(message)] : ["GET", ""];
  const headers = Object.entries({
    ...host.headers(message),
    host: "localhost",
    "content-length": body.length,
  })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}: ${value}\r\n`);
  return `${method} /mcp HTTP/1.1\r\n${headers.join("")}\r\n${body}`;
}

/** Sends `bytes`, and reads no further than the start of the response. */
export async function stall(port: number, bytes: string): Promise<net.Socket> {
  const socket = net.connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(bytes);
  await once(socket, "readable");
  return socket;
}
