import { expect, test } from "vitest";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { runWithRecord } from "../pins/support.js";
import { hold, modern } from "./fleet.js";

const numbered = (count: number, schema: (index: number) => object) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, schema(index)]));

/** The processor time of the longest turn of the event loop, so that a busy machine adds nothing to it. */
async function longestTurnMs(work: () => Promise<unknown>): Promise<number> {
  let [longest, isRunning] = [0, true];
  let [cpu, time] = [process.cpuUsage(), performance.now()];
  const measure = (): void => {
    // A worker thread's time counts as the process's, so a turn cannot have taken more than the time that passed.
    longest = Math.max(longest, Math.min(process.cpuUsage(cpu).user / 1000, performance.now() - time));
    [cpu, time] = [process.cpuUsage(), performance.now()];
    if (isRunning) setTimeout(measure, 1);
  };
  setTimeout(measure, 1);
  await work();
  isRunning = false;
  measure();
  return longest;
}

test("a tool with two large schemas is mended and pinned without holding up the event loop", async () => {
  const properties = numbered(75_000, (index) => (index === 0 ? { type: "array" } : {}));
  const schema = { type: "object", $id: "urn:large", allOf: [{ required: ["p1"] }], properties };
  const upstream = await modern();
  upstream.tools = [tool("large", { inputSchema: schema, outputSchema: schema })];
  const list = hold(upstream, "tools/list");
  const config = { mcpServers: { a: { ...upstream.config, pin: true, listTimeoutMs: 100_000 } } };
  const { url, approveAll } = await runWithRecord(config, { awaitDiscovery: false });
  const host = await connect(url, "modern");
  await list.reached();

  const longest = await longestTurnMs(async () => {
    list.release();
    expect((await host.result("tools/list")).tools).toEqual([]);
    expect(await approveAll()).toBe(1);
  });

  const { tools } = await host.result("tools/list");
  expect(tools[0].inputSchema.properties.p0).toEqual({ type: "array", items: {} });
  expect(tools[0].inputSchema.required).toEqual(["p1"]);
  expect(Object.keys(tools[0].outputSchema)).toEqual(["type", "allOf", "properties"]);
  expect(longest).toBeLessThan(300);
}, 120_000);
