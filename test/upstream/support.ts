import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, type GatewayOptions } from "../kit/gateway.js";
import { connect, type Era } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS, type Transport, type Upstream } from "../kit/upstream.js";

export interface Kind {
  era: Era;
  transport: Transport;
}

export const MODERN: Kind = { era: "modern", transport: "http" };
export const LEGACY: Kind = { era: "legacy", transport: "http" };
export const OVER_STDIO = UPSTREAMS.filter(({ transport }) => transport === "stdio");
export const OVER_HTTP = UPSTREAMS.filter(({ transport }) => transport !== "stdio");
export const STREAMABLE = [MODERN, LEGACY];
export const STATEFUL = UPSTREAMS.filter(({ era, transport }) => era === "legacy" || transport === "stdio");

interface Options extends GatewayOptions {
  /** Added to the server's entry. */
  server?: object;
  limits?: object;
  prepare?: (upstream: Upstream) => unknown;
}

/** A gateway on a fake clock with one server, "up", and two callers. */
export async function serve(entry: object, { server, limits, ...options }: Options = {}) {
  const clock = new FakeClock();
  const config = { auth: AUTH, limits, mcpServers: { up: { ...entry, ...server } } };
  const gateway = await runGateway(config, { clock, ...options });
  const alice = await connect(gateway.url, "modern", { key: "alice-key" });
  const bob = await connect(gateway.url, "modern", { key: "bob-key" });
  return { clock, gateway, alice, bob };
}

export async function front({ era, transport }: Kind, options: Options = {}) {
  const upstream = await startUpstream(era, transport);
  await options.prepare?.(upstream);
  return { upstream, ...(await serve(upstream.config, options)) };
}

export const failureOf = (result: any) => result._meta?.["mcp-manifold/failure"];
export const callsTo = (upstream: Upstream) => upstream.requests("tools/call");
export const messagesOf = ({ logs }: { logs: any[] }): string[] => logs.map(({ message }) => message);

export async function arrival(upstream: Upstream, count: number, method = "tools/call") {
  await until(() => expect(upstream.requests(method)).toHaveLength(count));
  return upstream.requests(method).at(-1)!;
}

/** A zombie has ended, though nobody has collected it yet. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
