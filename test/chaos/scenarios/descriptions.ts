import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { KEYS } from "../../kit/keep-alive-host.js";
import { echo } from "../../kit/messages.js";
import type { Stage } from "../../kit/stage.js";
import { CallCounter, integrity } from "../call-counter.js";
import { Host } from "../host.js";
import { underLoad } from "../load.js";
import { none, some, type Figure } from "../report.js";
import { entriesOf, readRuns, UpstreamProcess } from "../upstream.js";

const CYCLES = 4;
const MANY_OPERATIONS = 5000;
/** Longer than the two seconds after which a file is read again. */
const NOTICED_MS = 3000;
const EFFECT_LIMIT_MS = 30_000;
const POLL_MS = 100;

/** Its operation "echo" is at a path that names the revision. */
function description(revision: number, others = 0): string {
  const parameters = ["query", "workMs"].map((name) => ({ name, in: "query" }));
  const paths = Object.fromEntries([
    [`/v${revision}`, { post: { operationId: "echo", parameters } }],
    ...Array.from({ length: others }, (_, index) => [`/other/${index}`, { get: { parameters } }]),
  ]);
  return JSON.stringify({ openapi: "3.1.0", info: { title: "Chaos", version: "1" }, paths });
}

/** A REST API's description changes, grows and breaks while it and an MCP server are called. */
export async function descriptions(stage: Stage): Promise<Figure[]> {
  const neighbour = await UpstreamProcess.launch(stage, "modern");
  const runs: string[] = [];
  let lastPath = "";
  const api = http.createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, "http://api");
    const query = searchParams.get("query");
    if (query === null) return void response.end();
    runs.push(query);
    lastPath = pathname;
    response.setHeader("content-type", "text/plain");
    setTimeout(() => response.end(echo("api", "echo", query)), Number(searchParams.get("workMs")));
  });
  await once(api.listen(0, "127.0.0.1"), "listening");
  stage.defer(() => api.close().closeAllConnections());
  const save = (text: string): string => stage.write("api.json", text);
  const url = `http://127.0.0.1:${(api.address() as AddressInfo).port}`;
  const gateway = await stage.startGateway("gateway", {
    auth: { keys: KEYS },
    mcpServers: { api: { openapi: save(description(0)), url }, ...entriesOf([neighbour]) },
  });
  const hosts = await Host.crowd(gateway.port, 12);
  const counter = new CallCounter();
  const ineffective: string[] = [];
  let [revision, changes] = [0, 0];

  async function revise(others: number): Promise<void> {
    save(description(++revision, others));
    changes++;
    const hasTakenEffect = (): boolean => lastPath === `/v${revision}`;
    for (let ms = 0; ms < EFFECT_LIMIT_MS && !hasTakenEffect(); ms += POLL_MS) await delay(POLL_MS);
    if (!hasTakenEffect()) ineffective.push(`revision ${revision}`);
  }

  async function spoil(text: string): Promise<void> {
    save(text);
    changes++;
    await delay(NOTICED_MS);
  }

  await underLoad(
    stage,
    [{ hosts, servers: ["api", "modern"], workMs: 10, record: (each) => counter.add(each) }],
    async () => {
      for (let cycle = 0; cycle < stage.scaled(CYCLES, 1); cycle++) {
        await revise(MANY_OPERATIONS);
        await spoil(description(revision).slice(0, 80));
        await spoil("[".repeat(1_000_000));
        await revise(0);
      }
    },
  );

  return [
    { name: "Changes to the description", value: changes },
    some("Calls", counter.calls),
    none("Failed calls", counter.misses),
    none("Changes that did not take effect", ineffective),
    ...integrity([...runs, ...readRuns(stage)], counter),
  ];
}
