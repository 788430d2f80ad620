import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Namespaces } from "../../dist/catalog/namespaces.js";
import { ServerList } from "../../dist/catalog/server-list.js";
import { TOOLS } from "../../dist/protocol/mcp.js";
import { Pacer } from "../../dist/resilience/pacer.js";

export const TOP = 5;

/** A query's half follows from its text alone, so a query that is repeated is never in both. */
export function readSet(folder, name) {
  const { tools, queries } = JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
  const half = (parity) => queries.filter(({ query }) => digestOf(query)[0] % 2 === parity);
  return { tools, tuning: half(0), heldOut: half(1) };
}

export function digestOf(text) {
  return createHash("sha256").update(text).digest();
}

export async function serverListsOf(tools) {
  const [serverLists, pacer] = [[], new Pacer()];
  for (const name of new Set(tools.map(({ server }) => server))) {
    const config = { name, prefix: true, tools: new Map(), excludeTools: [], readOnlyTools: [] };
    const namespaces = new Namespaces([config], 64);
    const setup = { list: TOOLS, config, namespaces, log: { warn() {} }, pacer };
    const own = tools.flatMap(({ server, ...tool }) => (server === name ? [tool] : []));
    const serverList = await ServerList.build(setup, [Buffer.from(JSON.stringify(own))]);
    serverLists.push({ server: name, serverList });
  }
  return serverLists;
}

/** As the sets' labels name a tool. */
export function labelsOf(hits) {
  return hits.map(({ server, entry }) => `${server}/${entry.name}`);
}

/** `find` gives the labels of the best tools for a query. */
export async function score(queries, find) {
  let [first, top] = [0, 0];
  for (const [at, { query, expect }] of queries.entries()) {
    const rank = (await find(query, at)).findIndex((label) => expect.includes(label));
    if (rank === 0) first++;
    if (rank >= 0) top++;
  }
  const percent = (count) => `${((100 * count) / queries.length).toFixed(1)}%`;
  return `top five ${percent(top)} (${top} of ${queries.length}), first ${percent(first)}`;
}
