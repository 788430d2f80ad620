import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { open } from "lmdb";
import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { modern } from "./fleet.js";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;
const EDITS = 20;

async function memoryInUse(): Promise<number> {
  for (let round = 0; round < 3; round++) await new Promise(setImmediate).then(() => collect());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

async function storedLists(folder: string): Promise<string[]> {
  const store = open({ path: join(folder, "data", "store.mdb"), readOnly: true });
  const rows = store.openDB<{ key: string }>({ name: "rows", encoding: "json", keyEncoding: "binary" });
  const keys = [...rows.getRange()].map(({ value }) => value.key);
  await store.close();
  return keys.filter((key) => /^lists:.*:tools$/.test(key));
}

test("a server that is edited again and again leaves no lists in memory or in the store", async () => {
  const [up, clock] = [await modern(), new FakeClock()];
  up.tools = Array.from({ length: 500 }, (_, index) =>
    tool(`t${index}`, { description: "word ".repeat(80) }),
  );
  const configFor = (edit: number) => ({
    mcpServers: { up: { ...up.config, headers: { "x-edit": `${edit}` } } },
    access: [{ who: ["*"], allow: ["*"], deny: ["up/t0"] }],
    views: { lean: { search: true } },
  });
  const gateway = await runGateway(configFor(0), { clock });
  const { url, origin, folder, reconfigure } = gateway;
  const post = async (path: string, method: string, params?: object) => {
    const host = await connect(url + path, "modern");
    const message = host.message(method, params);
    const headers = Object.entries(host.headers(message)).filter(([, value]) => value) as [string, string][];
    return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(message) })).text();
  };
  const edit = async (from: number, to: number) => {
    for (let index = from; index < to; index++) {
      reconfigure(configFor(index));
      expect(await post("", "tools/list")).toContain("up__t499");
      await post("/lean", "tools/call", { name: "search_tools", arguments: { query: "word" } });
      await clock.advance(3000);
      up.received.length = 0;
    }
    // Lists are held until their definitions have been recorded, which this waits for.
    await (await fetch(`${origin}/admin/api/changes`)).text();
  };
  await edit(1, 6);
  const before = await memoryInUse();
  await edit(6, 6 + EDITS);
  // Each version's lists, rows and index take over 1 MB.
  await until(async () => expect(((await memoryInUse()) - before) / EDITS).toBeLessThan(200_000));
  await gateway.stop({ drain: false });
  expect(await storedLists(folder)).toHaveLength(1);
}, 60_000);

test("an edited server is not answered for by the reads of the one before", async () => {
  const [old, next] = [await modern(), await modern()];
  const { url, reconfigure } = await runGateway({ mcpServers: { up: old.config } });
  const host = await connect(url, "modern");
  await host.result("resources/read", { uri: "up+file:///x" });
  reconfigure({ mcpServers: { up: next.config } });
  await host.result("resources/read", { uri: "up+file:///x" });
  expect(next.requests("resources/read")).toHaveLength(1);
});
