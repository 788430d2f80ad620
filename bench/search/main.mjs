import { cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { Pacer } from "../../dist/resilience/pacer.js";
import { readQuery } from "../../dist/search/query.js";
import { ToolIndex } from "../../dist/search/tool-index.js";
import { fixedTools } from "../../dist/search/view/fixed-tools.js";
import { bm25 } from "./bm25.mjs";
import { HABITS, measureLearning, SEARCHES } from "./learning.mjs";
import { digestOf, labelsOf, readSet, score, serverListsOf, TOP } from "./sets.mjs";

const FLEET_TOOLS = 10_000;
const CROWD = 300;

const { values: options, positionals } = parseArgs({
  options: { tuning: { type: "boolean" }, speed: { type: "boolean" } },
  allowPositionals: true,
});
if (positionals.length !== 1) {
  console.error("usage: npm run bench:search -- FOLDER [--tuning | --speed]\nSee bench/search/README.md.");
  process.exit(2);
}
const [toolE, live] = ["toole", "livemcpbench"].map((name) => readSet(positionals[0], name));

if (options.speed) {
  console.log(`Node ${process.version} on ${cpus()[0]?.model}, load ${loadavg()[0].toFixed(1)}`);
  for (const servers of [10, 500]) await measureSpeed(servers);
} else {
  console.log(options.tuning ? "The tuning halves" : "The held-out halves");
  await measureCold("ToolE", toolE);
  await measureCold("LiveMCPBench", live);
  await measureLearned();
  measureListSize();
}

async function searchOver(tools) {
  const [serverLists, index] = [await serverListsOf(tools), new ToolIndex(new Pacer())];
  return async (query) => labelsOf(await index.search(readQuery(query), serverLists, () => true, TOP));
}

async function measureCold(name, { tools, tuning, heldOut }) {
  const queries = options.tuning ? tuning : heldOut;
  console.log(`${name}, ${tools.length} tools`);
  console.log(`  stemmed BM25: ${await score(queries, bm25(tools))}`);
  console.log(`  Manifold: ${await score(queries, await searchOver(tools))}`);
}

async function measureLearned() {
  const { tools, tuning, heldOut } = toolE;
  // The file's order is not left to decide which tools are taught.
  const shuffled = tuning.toSorted((a, b) =>
    digestOf(b.query).subarray(2).compare(digestOf(a.query).subarray(2)),
  );
  const [taught, scored] = [shuffled.slice(0, SEARCHES), options.tuning ? shuffled.slice(SEARCHES) : heldOut];
  const measure = async (title, scenario) => {
    const { result, shown } = await measureLearning({
      tools,
      taught,
      scored,
      habit: HABITS.mixed,
      ...scenario,
    });
    console.log(`  ${title}: ${result}; the last tool is shown ${shown} times`);
  };
  console.log(`ToolE after ${SEARCHES} other searches`);
  for (const [name, habit] of Object.entries(HABITS))
    await measure(`one caller, ${name}`, { callers: 1, habit });
  await measure(`${CROWD} callers, mixed`, { callers: CROWD });
  await measure(`${CROWD} callers, mixed, and one who steers`, { callers: CROWD, isSteered: true });
}

function measureListSize() {
  const servers = [...new Set(live.tools.map(({ server }) => server))];
  const full = Buffer.byteLength(JSON.stringify(live.tools.map((tool) => ({ ...tool, server: undefined }))));
  const lean = Buffer.byteLength(`[${fixedTools(servers).join(",")}]`);
  console.log(`LiveMCPBench's tools take ${full} bytes, and a search view's ${lean}`);
}

/** LiveMCPBench's tools over and over, so that every word is as common as it is among them. */
async function measureSpeed(servers) {
  const search = await searchOver(
    Array.from({ length: FLEET_TOOLS }, (_, number) => {
      const tool = live.tools[number % live.tools.length];
      const server = `server-${Math.floor((number * servers) / FLEET_TOOLS)}`;
      return { ...tool, server, name: `${tool.name}_${number}` };
    }),
  );
  const time = async (query) => {
    const start = performance.now();
    await search(query);
    return performance.now() - start;
  };
  const building = await time("first");
  const times = [];
  for (let round = 0; round < 10; round++) for (const { query } of live.tuning) times.push(await time(query));
  times.sort((a, b) => a - b);
  const [median, p99] = [0.5, 0.99].map((share) => times[Math.floor(times.length * share)].toFixed(2));
  console.log(
    `${FLEET_TOOLS} tools on ${servers} servers: median ${median} ms, p99 ${p99} ms; ` +
      `the first search, which indexes, ${building.toFixed(0)} ms`,
  );
}
