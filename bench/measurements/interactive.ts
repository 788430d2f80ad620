import { randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { GatewayProcess } from "../../test/kit/gateway-process.js";
import { VERSIONS } from "../../test/kit/messages.js";
import { startRedis } from "../../test/kit/redis.js";
import { range, times } from "../../test/kit/wait.js";
import { exposedName, serversOf, TOOLS, type Tool } from "../data/catalog.js";
import { median } from "../figures.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";

const FLEET = { ...SMALL_CALL, servers: 100 };
const TOOL_COUNT = FLEET.servers * TOOLS.length;
const REPEATS = 200;
const SEARCH_MS = 10;
const PAGE_MS = 200;
const [CALLERS, FAILURES_EACH, HOSTS_EACH] = [300, 200, 5];
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": VERSIONS.modern,
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** One request at a time, as a person or a model makes them. `attempt` throws if its reply is wrong. */
export async function timed(
  what: string,
  attempt: (index: number) => Promise<void>,
  atMost?: number,
): Promise<Finding[]> {
  const durations: number[] = [];
  for (let index = 0; index <= REPEATS; index++) {
    const start = performance.now();
    await attempt(index);
    durations.push(performance.now() - start);
  }
  return [
    { what: `${what}, the first time`, value: durations.shift() as number, unit: "ms" },
    { what: `${what}, median after that`, value: median(durations), unit: "ms", atMost },
  ];
}

async function callTool(url: string, name: string, args: object, moreHeaders?: object): Promise<string> {
  const headers = {
    "content-type": "application/json",
    "mcp-protocol-version": VERSIONS.modern,
    "mcp-method": "tools/call",
    "mcp-name": name,
    ...moreHeaders,
  };
  const params = { name, arguments: args, _meta: MODERN_META };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return (await fetch(url, { method: "POST", headers, body })).text();
}

export async function search(stage: Stage): Promise<Finding[]> {
  const { port } = await stage.startGateway({ ...FLEET, searchView: true });
  const servers = serversOf(FLEET);
  async function attempt(id: number): Promise<void> {
    const { name } = TOOLS[(id * 7) % TOOLS.length] as Tool;
    const query = `${name.replace("_", " a ")} in ${servers[id % 10]}`;
    const text = await callTool(`http://127.0.0.1:${port}/mcp/lean`, "search_tools", { query });
    if (!text.includes(`${exposedName("", name)}"`))
      throw new Error(`"${query}" did not find ${name}: ${text.slice(0, 300)}`);
  }
  return timed("a search of 10,000 tools over HTTP", attempt, SEARCH_MS);
}

export async function consoleApi(stage: Stage): Promise<Finding[]> {
  const { port } = await stage.startGateway(FLEET);
  const get = (
    what: string,
    path: string,
    count: (body: { servers?: unknown[]; total?: number }) => unknown,
    expected: number,
  ): Promise<Finding[]> =>
    timed(
      what,
      async () => {
        const found = count(
          (await (await fetch(`http://127.0.0.1:${port}/admin/api/${path}`)).json()) as object,
        );
        if (found !== expected) throw new Error(`${path} gave ${String(found)}, not ${expected}`);
      },
      PAGE_MS,
    );
  return [
    ...(await get("the status of 100 servers", "status", ({ servers }) => servers?.length, FLEET.servers)),
    ...(await get("a page of 10,000 tools", "catalog", ({ total }) => total, TOOL_COUNT)),
    ...(await callsOfCrowd(stage, 1)),
    ...(await callsOfCrowd(stage, 2)),
    ...(await people(stage)),
    ...(await people(stage, "alone")),
  ];
}

/** People, when every caller has signed in with several hosts. */
async function people(stage: Stage, redis?: "alone"): Promise<Finding[]> {
  const { port } = await stage.startGateway({ ...SMALL_CALL, callers: CALLERS, oauthServer: true, redis });
  const origin = `http://127.0.0.1:${port}`;
  let tokens: string[] = [];
  for (let hosts = 1; hosts < HOSTS_EACH; hosts++)
    tokens = await stage.context.identity.signIn(origin, CALLERS);
  const expected = CALLERS * HOSTS_EACH;
  async function attempt(): Promise<void> {
    const headers = { authorization: `Bearer ${tokens[0]}` };
    const { total } = (await (await fetch(`${origin}/admin/api/sign-ins`, { headers })).json()) as {
      total?: number;
    };
    if (total !== expected) throw new Error(`sign-ins gave ${total}, not ${expected}`);
  }
  return timed(`a page of ${expected} sign-ins${redis ? " in Redis" : ""}`, attempt, PAGE_MS);
}

/** Calls and Upstreams when every caller has all the failures that are kept, each with a text of its own. */
async function callsOfCrowd(stage: Stage, count: 1 | 2): Promise<Finding[]> {
  const redis = count > 1 ? await startRedis({ config: { appendonly: "no" } }) : undefined;
  stage.defer(() => redis?.close());
  const keys = range(CALLERS).map((index) => ({ name: `caller-${index}`, key: randomUUID() }));
  const upstreams = await stage.upstreams(FLEET);
  const config = {
    mcpServers: Object.fromEntries(
      upstreams.map(({ name, port }) => [name, { url: `http://127.0.0.1:${port}/mcp` }]),
    ),
    auth: { keys, admins: ["key:caller-0"] },
    store: redis?.url,
    secret: redis && randomUUID(),
  };
  const folder = mkdtempSync(join(stage.context.scratch, "crowd"));
  const gateways = range(count).map(
    (index) => new GatewayProcess(config, { folder, name: `replica-${index}` }),
  );
  stage.defer(() => Promise.all(gateways.map(({ child }) => child.stop())));
  await Promise.all(gateways.map((gateway) => gateway.start()));
  const as = (index: number): Record<string, string> => ({
    authorization: `Bearer ${keys[index % CALLERS]!.key}`,
  });
  await times(CALLERS * FAILURES_EACH, (index) =>
    callTool(gateways[index % count]!.url, randomUUID(), {}, as(index)),
  );
  // So that every failure comes from the store.
  for (const gateway of gateways) await gateway.child.stop().then(() => gateway.start());

  const findings: Finding[] = [];
  for (const [what, path, expected] of [
    ["the last calls", "calls", 100],
    ["one caller's failures", "calls?caller=key:caller-7&limit=1000", FAILURES_EACH],
    ["a search of calls that finds none", "calls?name=absent", 0],
    ["the status", "status", FLEET.servers],
    ["the traffic", "traffic", FLEET.servers],
  ] as const) {
    const attempt = async (): Promise<void> => {
      const response = await fetch(`${gateways[0]!.origin}/admin/api/${path}`, { headers: as(0) });
      const { calls, servers } = (await response.json()) as { calls?: object; servers: object };
      const found = Object.keys(calls ?? servers).length;
      if (found !== expected) throw new Error(`${path} gave ${found}, not ${expected}`);
    };
    findings.push(
      ...(await timed(
        `${what}, with ${CALLERS} callers on ${count === 1 ? "one node" : "two replicas"}`,
        attempt,
        PAGE_MS,
      )),
    );
  }
  return findings;
}
