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

/** One request at a time, as a person or a model makes them. `attempt` throws if its reply is wrong. */
async function timed(
  what: string,
  attempt: (index: number) => Promise<void>,
  atMost?: number,
): Promise<Finding[]> {
  const times: number[] = [];
  for (let index = 0; index <= REPEATS; index++) {
    const start = performance.now();
    await attempt(index);
    times.push(performance.now() - start);
  }
  return [
    { what: `${what}, the first time`, value: times.shift() as number, unit: "ms" },
    { what: `${what}, median after that`, value: median(times), unit: "ms", atMost },
  ];
}

export async function search(stage: Stage): Promise<Finding[]> {
  const { port } = await stage.startGateway({ ...FLEET, searchView: true });
  const servers = serversOf(FLEET);
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": VERSIONS.modern,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const headers = {
    "content-type": "application/json",
    "mcp-protocol-version": VERSIONS.modern,
    "mcp-method": "tools/call",
    "mcp-name": "search_tools",
  };
  async function attempt(id: number): Promise<void> {
    const { name } = TOOLS[(id * 7) % TOOLS.length] as Tool;
    const query = `${name.replace("_", " a ")} in ${servers[id % 10]}`;
    const params = { name: "search_tools", arguments: { query }, _meta };
    const body = JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params });
    const text = await (
      await fetch(`http://127.0.0.1:${port}/mcp/lean`, { method: "POST", headers, body })
    ).text();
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
    timed(what, async () => {
      const found = count(
        (await (await fetch(`http://127.0.0.1:${port}/admin/api/${path}`)).json()) as object,
      );
      if (found !== expected) throw new Error(`${path} gave ${String(found)}, not ${expected}`);
    });
  return [
    ...(await get("the status of 100 servers", "status", ({ servers }) => servers?.length, FLEET.servers)),
    ...(await get("a page of 10,000 tools", "catalog", ({ total }) => total, TOOL_COUNT)),
  ];
}
