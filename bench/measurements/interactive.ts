import { VERSIONS } from "../../test/kit/messages.js";
import { exposedName, serversOf, TOOLS, type Tool } from "../data/catalog.js";
import { median } from "../figures.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";

const FLEET = { ...SMALL_CALL, servers: 100 };
const TOOL_COUNT = FLEET.servers * TOOLS.length;
const REPEATS = 200;
const SEARCH_MS = 10;
export const PAGE_MS = 200;
const [CALLERS, HOSTS_EACH] = [300, 5];
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": VERSIONS.modern,
  "io.modelcontextprotocol/clientCapabilities": {},
};

/** One request at a time, as a person or a model makes them. `attempt` throws if its reply is wrong. */
export async function timed(
  what: string,
  attempt: (index: number) => Promise<void>,
  atMost?: number,
  repeats = REPEATS,
): Promise<Finding[]> {
  const durations: number[] = [];
  for (let index = 0; index <= repeats; index++) {
    const start = performance.now();
    await attempt(index);
    durations.push(performance.now() - start);
  }
  return [
    { what: `${what}, the first time`, value: durations.shift() as number, unit: "ms" },
    { what: `${what}, median after that`, value: median(durations), unit: "ms", atMost },
  ];
}

export async function callTool(
  url: string,
  name: string,
  args: object,
  moreHeaders?: object,
): Promise<string> {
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
    ...(await people(stage)),
    ...(await people(stage, "alone")),
  ];
}

/** People, when every caller has signed in with several hosts. */
async function people(stage: Stage, redis?: "alone"): Promise<Finding[]> {
  const { port } = await stage.startGateway({ ...SMALL_CALL, callers: CALLERS, oauthServer: true, redis });
  const origin = `http://127.0.0.1:${port}`;
  const { identity } = stage.context;
  for (let hosts = 1; hosts < HOSTS_EACH; hosts++) await identity.signIn(origin, CALLERS);
  // A host's token does not open the admin API, and the provider's does.
  const [token] = await identity.tokens(1);
  const expected = CALLERS * HOSTS_EACH;
  async function attempt(): Promise<void> {
    const headers = { authorization: `Bearer ${token}` };
    const { total } = (await (await fetch(`${origin}/admin/api/sign-ins`, { headers })).json()) as {
      total?: number;
    };
    if (total !== expected) throw new Error(`sign-ins gave ${total}, not ${expected}`);
  }
  return timed(`a page of ${expected} sign-ins${redis ? " in Redis" : ""}`, attempt, PAGE_MS);
}
