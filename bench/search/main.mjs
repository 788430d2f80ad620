import { readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { Namespaces } from "../../dist/catalog/namespaces.js";
import { ServerList } from "../../dist/catalog/server-list.js";
import { ToolIndex } from "../../dist/search/tool-index.js";
import { Pacer } from "../../dist/resilience/pacer.js";
import { TOOLS } from "../../dist/protocol/mcp.js";
import { listThroughGateway } from "./gateway-lists.mjs";
import { FAMILIAR, listRealTools, UNFAMILIAR } from "./real-tools.mjs";

const TOP = 5;
const TARGET_SHARE = 0.9;
const TARGET_SAVING = 0.95;
const TARGET_MS = 10;
const FLEET_TOOLS = 10_000;
const allowAll = () => true;

const { values: options } = parseArgs({ options: { tuning: { type: "boolean" } } });
const familiar = await listRealTools(FAMILIAR);
const everyTool = [...familiar.values()].flat();
const tuning = readQueries("tuning.txt", familiar);
console.log(`Node ${process.version} on ${cpus()[0]?.model}, load ${loadavg()[0].toFixed(1)}`);
console.log("The queries are model-labelled.\n");

await measureRanking("tuning.txt", familiar, { showsMisses: true });
if (!options.tuning) {
  await measureRanking("held-out.txt", familiar, { showsMisses: false });
  await measureRanking("unfamiliar.txt", await listRealTools(UNFAMILIAR), { showsMisses: false });
}
for (const servers of [10, 500]) await measureSpeed(servers);
await measureListSize();

function readQueries(file, lists) {
  const lines = readFileSync(new URL(`queries/${file}`, import.meta.url), "utf8").split(/\r?\n/);
  const known = new Set(
    [...lists].flatMap(([server, tools]) => tools.map(({ name }) => `${server}/${name}`)),
  );
  return lines
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const [query, labels] = line.split(" | ");
      const answers = labels.split(" ");
      const unknown = answers.find((answer) => !known.has(answer));
      if (unknown) throw new Error(`no server lists ${unknown}`);
      return { query, answers };
    });
}

async function serverListsOf(toolsByServer) {
  const serverLists = [];
  for (const [name, tools] of toolsByServer) {
    const config = { name, prefix: true, tools: new Map(), excludeTools: [], readOnlyTools: [] };
    const setup = {
      list: TOOLS,
      config,
      namespaces: new Namespaces([config], 64),
      log: console,
      pacer: new Pacer(),
    };
    serverLists.push({
      server: name,
      serverList: await ServerList.build(setup, [Buffer.from(JSON.stringify(tools))]),
    });
  }
  return serverLists;
}

async function measureRanking(file, lists, { showsMisses }) {
  const queries = readQueries(file, lists);
  const tools = [...lists.values()].flat();
  const serverLists = await serverListsOf(lists);
  const index = new ToolIndex();
  let [first, top, bytes] = [0, 0, 0];
  for (const { query, answers } of queries) {
    const found = await index.search(query, serverLists, allowAll, TOP);
    const names = found.map(({ server, entry }) => `${server}/${entry.name}`);
    const rank = names.findIndex((name) => answers.includes(name));
    if (rank === 0) first++;
    if (rank >= 0) top++;
    else if (showsMisses) console.log(`  missed "${query}": ${names.join(" ")}`);
    for (const { entry } of found) bytes += entry.definition.toBuffer().length;
  }
  const share = (count) => `${count}/${queries.length} (${((100 * count) / queries.length).toFixed(1)}%)`;
  const size = (100 * bytes) / queries.length / Buffer.byteLength(JSON.stringify(tools));
  console.log(
    `${file}, ${tools.length} tools of ${lists.size} servers: ` +
      `top five ${share(top)}, ${verdict(top / queries.length >= TARGET_SHARE)}; ` +
      `first ${share(first)}; five results are ${size.toFixed(1)}% of the list's bytes`,
  );
}

/** The real tools over and over, so that every word is as common as it is among them. */
async function measureSpeed(servers) {
  const size = FLEET_TOOLS / servers;
  const toolAt = (number) => {
    const tool = everyTool[number % everyTool.length];
    return { ...tool, name: `${tool.name}_${number}` };
  };
  const serverLists = await serverListsOf(
    Array.from({ length: servers }, (_, server) => [
      `server-${server}`,
      Array.from({ length: size }, (_, tool) => toolAt(server * size + tool)),
    ]),
  );
  const index = new ToolIndex();
  const time = async (query) => {
    const start = performance.now();
    await index.search(query, serverLists, allowAll, TOP);
    return performance.now() - start;
  };
  const building = await time("first");
  const times = [];
  for (let round = 0; round < 5; round++) for (const { query } of tuning) times.push(await time(query));
  times.sort((a, b) => a - b);
  const [median, p99] = [0.5, 0.99].map((share) => times[Math.floor(times.length * share)]);
  console.log(
    `${FLEET_TOOLS} tools on ${servers} servers: median ${median.toFixed(2)} ms, p99 ${p99.toFixed(2)} ms, ` +
      `${verdict(p99 < TARGET_MS)}; the first search, which indexes, ${building.toFixed(0)} ms`,
  );
}

async function measureListSize() {
  const { full, lean } = await listThroughGateway();
  const [fullBytes, leanBytes] = [full, lean].map((tools) => Buffer.byteLength(JSON.stringify(tools)));
  const saving = 1 - leanBytes / fullBytes;
  console.log(
    `tools/list through a gateway: ${full.length} tools in ${fullBytes} bytes; with search, ${lean.length} in ` +
      `${leanBytes} bytes, ${(100 * saving).toFixed(1)}% smaller, ${verdict(saving >= TARGET_SAVING)}`,
  );
}

function verdict(isMet) {
  return isMet ? "target met" : "TARGET MISSED";
}
