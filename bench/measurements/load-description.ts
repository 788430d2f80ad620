import { readFileSync } from "node:fs";
import { serveHttp } from "../../test/kit/net.js";
import { toolsOf } from "../data/catalog.js";
import { keepBusy, withConnections } from "../load/generate.js";
import type { Finding } from "../results.js";
import { SMALL_CALL } from "../scenarios.js";
import type { Stage } from "../stage.js";
import { descriptionOf } from "../upstreams/rest.js";

const LIMIT_SECONDS = 60;
const SLICE_SECONDS = 0.5;
const MAX_WAIT_MS = 50;

/** Calls to other servers go on, one at a time, while a large description is fetched, converted and listed. */
export async function loadDescription(stage: Stage): Promise<Finding[]> {
  const { description, warmup } = stage.context.options;
  const bytes = description
    ? readFileSync(description)
    : Buffer.from(JSON.stringify(descriptionOf(toolsOf({ tools: 5000 }))));
  let isServed = false;
  const origin = await serveHttp((_, response) =>
    isServed ? response.end(bytes) : response.writeHead(503).end(),
  );
  const moreServers = { large: { openapi: `${origin}/openapi.json`, url: origin } };
  const rig = await stage.startGateway({ ...SMALL_CALL, moreServers });
  await rig.measure(warmup);

  async function toolCount(): Promise<number> {
    const status = await fetch(`http://127.0.0.1:${rig.port}/admin/api/catalog?server=large&limit=1`);
    return ((await status.json()) as { total: number }).total;
  }
  return withConnections(rig.port, 1, LIMIT_SECONDS, async (pool) => {
    const longestIn = async (seconds: number): Promise<number> =>
      (await keepBusy(rig.host, pool, seconds)).reduce((one, other) => Math.max(one, other));
    await toolCount();
    const before = await longestIn(2);
    isServed = true;
    let [tools, longest, isLast] = [0, 0, false];
    while (!isLast) {
      isLast = tools > 0;
      const [slice, count] = await Promise.all([longestIn(SLICE_SECONDS), toolCount()]);
      [tools, longest] = [count, Math.max(longest, slice)];
    }
    return [
      { what: `tools from ${(bytes.length / 1e6).toFixed(1)} MB`, value: tools, unit: "tools" },
      { what: "longest call in the 2 s before", value: before, unit: "ms" },
      { what: "longest call while it loads", value: longest, unit: "ms", atMost: MAX_WAIT_MS },
    ];
  });
}
