import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { times } from "../kit/wait.js";
import { failureOf, type Kind } from "../upstream/support.js";

const NAMES = ["alice", "bob", "carol", "dave", "erin"] as const;
const KEYS = { keys: NAMES.map((name) => ({ name, key: `${name}-key` })), admins: ["key:erin"] };

/** Tools a to d do as their argument says, and any request that holds "bad" draws a 500. */
export async function obedientUpstream({ era, transport }: Kind): Promise<Upstream> {
  const upstream = await startUpstream(era, transport);
  for (const name of "abcd")
    upstream.addTool(name, ({ params }) => (params.arguments.act === "hang" ? NEVER : text("ok")));
  upstream.prompts.push({ name: "greet" });
  upstream.intercept = (_request, response, message) =>
    JSON.stringify(message?.params ?? {}).includes("bad") && !!response.writeHead(500).end();
  return upstream;
}

async function hostsAt(url: string) {
  const hosts = NAMES.map(async (name) => [name, await connect(url, "modern", { key: `${name}-key` })]);
  return Object.fromEntries(await Promise.all(hosts)) as Record<(typeof NAMES)[number], RawHost>;
}

/** Five callers of one server, "up", on a fake clock. */
export async function crowd(entry: object) {
  const clock = new FakeClock();
  const gateway = await runGateway({ auth: KEYS, mcpServers: { up: entry } }, { clock });
  async function status(): Promise<any> {
    const headers = { authorization: "Bearer erin-key" };
    return ((await (await fetch(`${gateway.origin}/admin/api/status`, { headers })).json()) as any)
      .servers[0];
  }
  return { clock, gateway, status, ...(await hostsAt(gateway.url)) };
}

export async function codeOf(host: RawHost, name: string, act = "work"): Promise<string> {
  return failureOf(await host.call(`up__${name}`, { act }))?.code ?? "ok";
}

export function repeat<T>(count: number, work: (index: number) => Promise<T>): Promise<T[]> {
  return times(count, work, 1);
}
