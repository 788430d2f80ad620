import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Homes } from "../../src/sandbox/homes.js";
import { GatewayProcess } from "../../test/kit/gateway-process.js";
import { startRedis } from "../../test/kit/redis.js";
import { signedIn } from "../../test/kit/visitor.js";
import { range, times } from "../../test/kit/wait.js";
import { exposedName, serversOf, TOOLS } from "../data/catalog.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";
import { callTool, PAGE_MS, timed } from "./interactive.js";

const FLEET = { ...SMALL_CALL, servers: 2000 / TOOLS.length };
const SERVERS = serversOf(FLEET);
/** The one server that is not pinned. Its calls wait for an approver. */
const GUARDED = SERVERS[0]!;
const [CALLERS, FAILURES_EACH, KEYS_EACH, HOMES_EACH] = [300, 200, 3, 3];
const KEYS = range(CALLERS).map((index) => ({
  name: `caller-${index}`,
  key: randomUUID(),
  groups: [`team-${index % 30}`],
}));
const REPEATS = 20;

/** What each page asks for, and a text that shows the answer to be whole. Usage has its own measurement. */
const REQUESTS: readonly (readonly [what: string, path: string, holds: string])[] = [
  ["Upstreams, the status", "/admin/api/status", SERVERS.at(-1)!],
  ["Upstreams, the traffic", "/admin/api/traffic", SERVERS.at(-1)!],
  ["Catalog", "/admin/api/catalog?limit=50", '"total":2000'],
  [
    "Catalog, searched as a caller",
    "/admin/api/catalog?limit=50&q=invoice&as=key:caller-299",
    '"total":200,',
  ],
  ["Calls", "/admin/api/calls", '"hasMore":true,'],
  ["Calls of one caller", "/admin/api/calls?caller=key:caller-7", '"hasMore":true,'],
  ["Calls, a search that finds none", "/admin/api/calls?name=no-such-name", '"hasSavedFailures":true'],
  ["Changes", "/admin/api/changes?limit=20", `"pending":${2000 - TOOLS.length},`],
  ["Homes", "/admin/api/homes", '"isComplete":true'],
  ["People", "/admin/people", `of ${CALLERS * KEYS_EACH}`],
  ["Approvals", "/admin/api/approvals", "key:caller-299"],
  ["Connect", "/me", "Claude Code"],
  ["Your sign-ins", "/me/sign-ins", "Never used"],
  ["Your accounts", "/accounts", "Your accounts"],
];

/** Each of 300 callers has all the failures that are kept, a waiting call, keys and homes. */
export async function consolePages(stage: Stage, replicas: 1 | 2): Promise<Finding[]> {
  const folder = mkdtempSync(join(stage.context.scratch, "crowd"));
  const gateways = await startGateways(stage, replicas, folder);
  const { origin } = gateways[0]!;
  const call = (index: number, name: string): Promise<string> =>
    callTool(
      gateways[index % replicas]!.url,
      name,
      {},
      { authorization: `Bearer ${KEYS[index % CALLERS]!.key}` },
    );

  // An unknown name is repeated in its error, so each failure has a text of its own that compresses badly.
  await times(CALLERS * FAILURES_EACH, (index) => call(index, randomBytes(100).toString("hex")));
  await times(CALLERS, (index) => call(index, exposedName(GUARDED, TOOLS[0]!.name)), CALLERS);
  const homes = new Homes(join(folder, "replica-0"));
  await times(CALLERS, async (index) => {
    const visitor = await signedIn(origin, KEYS[index]!.key);
    for (const serial of range(KEYS_EACH)) await visitor.makeKey({ name: `key ${serial}` });
    for (const server of SERVERS.slice(0, HOMES_EACH)) homes.open(server, `key:${KEYS[index]!.name}`);
  });
  // So that all of it comes from the store.
  for (const gateway of gateways) await gateway.child.stop().then(() => gateway.start());

  const admin = await signedIn(origin, KEYS[0]!.key);
  const findings: Finding[] = [];
  for (const [what, path, holds] of REQUESTS) {
    const attempt = async (): Promise<void> => {
      const { text } = await admin.get(path);
      if (!text.includes(holds)) throw new Error(`${path} lacks ${holds}: ${text.slice(0, 300)}`);
    };
    findings.push(...(await timed(what, attempt, PAGE_MS, REPEATS)));
  }
  return findings;
}

async function startGateways(stage: Stage, count: number, folder: string): Promise<GatewayProcess[]> {
  const redis = count > 1 ? await startRedis({ config: { appendonly: "no" } }) : undefined;
  stage.defer(() => redis?.close());
  const servers = (await stage.upstreams(FLEET)).map(
    ({ name, port }) => [name, { url: `http://127.0.0.1:${port}/mcp`, pin: name !== GUARDED }] as const,
  );
  const config = {
    mcpServers: Object.fromEntries(servers),
    auth: { keys: KEYS, admins: ["key:caller-0"], personalKeys: { who: ["*"] } },
    access: KEYS.map(({ name }) => ({ who: [`key:${name}`], allow: ["*"], deny: ["*/delete_*"] })),
    guards: [{ on: [`${GUARDED}/*`], action: "approve", by: ["group:team-0"] }],
    store: redis?.url,
    secret: redis && randomUUID(),
  };
  const gateways = range(count).map(
    (index) => new GatewayProcess(config, { folder, name: `replica-${index}` }),
  );
  stage.defer(() => Promise.all(gateways.map(({ child }) => child.stop())));
  return Promise.all(gateways.map((gateway) => gateway.start()));
}
