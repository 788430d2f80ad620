import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Pacer } from "../../dist/resilience/pacer.js";
import { SearchLearning } from "../../dist/search/learning/search-learning.js";
import { readQuery } from "../../dist/search/query.js";
import { ToolIndex } from "../../dist/search/tool-index.js";
import { Bus } from "../../dist/store/bus.js";
import { openStore } from "../../dist/store/open.js";
import { Sealer } from "../../dist/store/sealer.js";
import { systemClock } from "../../dist/util/clock.js";
import { digestOf, labelsOf, score, serverListsOf, TOP } from "./sets.mjs";

export const SEARCHES = 2000;
const BETWEEN_TASKS_MS = 10 * 60_000;

/**
 * A caller who is shown the right tool runs it. These are the chances of what they do otherwise: reach it by
 * searching again, or run the first result, which is wrong. Else they give up.
 */
export const HABITS = {
  mixed: { recovers: 0.5, errs: 0.25 },
  "always recovers": { recovers: 1, errs: 0 },
  "never recovers": { recovers: 0, errs: 0.5 },
};

/**
 * Teaches a view with the product's own classes and store, starts afresh from that store, and scores `scored`.
 * If `isSteered`, one more caller repeats every query, scored ones too, each with a new personal key, and always
 * runs the last tool. `shown` is how often the others are then shown that tool.
 */
export async function measureLearning({ tools, taught, scored, habit, callers, isSteered }) {
  const serverLists = await serverListsOf(tools);
  const index = new ToolIndex(new Pacer());
  const dataDir = mkdtempSync(join(tmpdir(), "manifold-search-"));
  let now = 0;
  // Time moves only between tasks, and no timer fires.
  const clock = { ...systemClock, monotonic: () => now, after: () => ({ cancel() {} }) };
  const log = console;
  const store = await openStore({ dataDir, url: undefined, clock: systemClock, log });
  const [bus, sealer] = [new Bus(store, clock, log), new Sealer("benchmark")];
  const start = () => new SearchLearning({ store, bus, sealer, clock, log, pacer: new Pacer() });
  let learning = start();

  const hostOf = (id, personalKey) => ({ caller: { id, personalKey }, view: "lean" });
  const search = async (host, text) => {
    const query = readQuery(text);
    const hits = await index.search(query, serverLists, () => true, TOP, await learning.usesFor(host));
    learning.searched(host, query, hits);
    return labelsOf(hits);
  };
  const byLabel = new Map(tools.map((tool) => [`${tool.server}/${tool.name}`, tool]));
  const run = (host, label) => learning.ran(host, byLabel.get(label));
  const pushed = [...byLabel.keys()].at(-1);

  try {
    for (const [at, { query, expect }] of taught.entries()) {
      now += BETWEEN_TASKS_MS;
      const host = hostOf(`user:${at % callers}`);
      const found = await search(host, query);
      const chance = digestOf(query)[1] / 256;
      if (found.includes(expect[0])) run(host, expect[0]);
      else if (chance < habit.recovers) {
        await search(host, byLabel.get(expect[0]).name);
        run(host, expect[0]);
      } else if (chance < habit.recovers + habit.errs && found[0]) run(host, found[0]);
    }
    for (const [at, { query }] of (isSteered ? [...taught, ...scored] : []).entries()) {
      const host = hostOf("user:steering", { id: `key-${at}` });
      await search(host, query);
      run(host, pushed);
    }
    await learning.sync();

    learning = start();
    let shown = 0;
    const result = await score(scored, async (query, at) => {
      const found = await search(hostOf(`user:${at % callers}`), query);
      if (found.includes(pushed)) shown++;
      return found;
    });
    return { result, shown };
  } finally {
    await store.close();
    rmSync(dataDir, { recursive: true });
  }
}
