import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { Controls } from "../../src/gateway/admin/controls.js";
import { Runtime } from "../../src/gateway/runtime.js";
import { HttpHandler } from "../../src/gateway/http-handler.js";
import { listenHttp } from "../../src/gateway/http-server.js";
import { Reloader } from "../../src/gateway/reloader.js";
import { statusOf } from "../../src/gateway/status.js";
import { loadConfig } from "../../src/config/load.js";
import { createLog } from "../../src/telemetry/log.js";
import { KnownSecrets } from "../../src/telemetry/redact.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, writeConfig } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { getMetrics, scrape } from "./scrape.js";

async function startRuntime(settings: object) {
  const file = writeConfig(settings);
  const load = () => loadConfig(file, { env: process.env, port: 0 });
  const { config } = load();
  const [clock, secrets] = [new FakeClock(), new KnownSecrets()];
  const log = createLog({ level: "error", stream: new PassThrough().resume(), redact: secrets.redact });
  const runtime = await Runtime.start(config, { clock, secrets, log, env: {}, layers: [] });
  const reloader = new Reloader(runtime, load, () => {});
  const server = await listenHttp(runtime, new HttpHandler(runtime, new Controls(runtime, reloader)).handle);
  onTestFinished(() => (reloader.close(), server.close(), runtime.close()));
  const first = () => statusOf(runtime).servers[0]!;
  return { runtime, clock, first, host: await connect(server.url, "modern") };
}

test("a server's state follows its failures, and a reset closes its circuits", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools.push({ ...upstream.tools[0], name: "b" }, { ...upstream.tools[0], name: "c" });
  const { runtime, clock, first, host } = await startRuntime({
    mcpServers: { a: { ...upstream.config, breaker: { failures: 2, resetMs: 5000 } } },
  });
  expect(first().state).toBe("starting");
  await runtime.discover();
  expect(first()).toMatchObject({ state: "up", era: "modern", items: { tools: 3 }, circuit: "closed" });

  upstream.intercept = (_request, response, message) =>
    message?.method === "tools/call" && !!response.writeHead(500).end();
  for (const name of ["a__echo", "a__echo"]) await host.call(name);
  expect(first()).toMatchObject({
    state: "degraded",
    openCircuits: ["tools/call echo"],
    lastError: { at: clock.now(), reason: expect.stringContaining("500") },
  });
  for (const name of ["a__b", "a__c"]) await host.call(name);
  expect(first()).toMatchObject({ state: "down", circuit: "open" });
  await clock.advance(5000);
  expect(first()).toMatchObject({ state: "degraded", circuit: "half_open" });

  upstream.intercept = undefined;
  runtime.generation.servers.get("a")!.resetCircuits();
  expect(first()).toMatchObject({ circuit: "closed", openCircuits: [] });
  await host.call("a__echo");
  expect(first()).toMatchObject({ state: "up", calls: { total: 5, byOutcome: { ok: 1 } } });

  await upstream.stop();
  await host.call("a__echo");
  expect(first()).toMatchObject({ state: "down", reason: expect.any(String) });
});

test("a server that refuses the gateway needs credentials, and one that takes callers' is theirs", async () => {
  const upstream = await startUpstream("modern");
  upstream.intercept = (_request, response) => !!response.writeHead(401).end();
  const personal = { ...upstream.config, forwardHeaders: ["x-tenant"] };
  const { runtime } = await startRuntime({ mcpServers: { a: upstream.config, b: personal } });
  await runtime.discover();
  expect(statusOf(runtime).servers.map(({ state }) => state)).toEqual(["needs_credentials", "per_caller"]);
});

test("metrics count calls, queues and sessions, hold no host's words, and drop a removed server", async () => {
  const upstream = await startUpstream("modern");
  const clock = new FakeClock();
  upstream.addTool("slow", () => clock.advance(30).then(() => ({ content: [], isError: true })));
  upstream.addTool("hang", () => NEVER);
  const a = { ...upstream.config, maxConcurrent: 1 };
  const gateway = await runGateway({ mcpServers: { a, gone: upstream.config } }, { clock });
  const host = await connect(gateway.url, "legacy");
  await host.call("a__echo");
  await host.call("a__slow");
  await host.request("tools/call", { name: "invented" });
  await host.request("invented/method");
  await host.toolNames();
  await host.listen();
  for (const _ of [1, 2]) host.start("tools/call", { name: "a__hang" });
  const series = await until(async () => {
    const found = await scrape(gateway.origin);
    expect(found["server_queued_calls{server=a}"]).toBe(1);
    return found;
  });
  expect(series).toMatchObject({
    "server_state{server=gone,state=up}": 1,
    "server_running_calls{server=a}": 1,
    "server_items{server=a,kind=tools}": 3,
    "calls_total{server=a,outcome=ok}": 1,
    "calls_total{server=a,outcome=tool_error}": 1,
    "calls_total{server=,outcome=unknown_name}": 1,
    "call_duration_seconds_bucket{server=a,le=0.025}": 1,
    "call_duration_seconds_bucket{server=a,le=0.05}": 2,
    "call_duration_seconds_bucket{server=a,le=+Inf}": 2,
    "call_duration_seconds_sum{server=a}": 0.03,
    "pool_used{pool=maxCalls}": 2,
    "pool_used{pool=maxSessions}": 1,
    "pool_used{pool=maxStreams}": 1,
    store_available: 1,
  });
  expect(series["cache_hits_total{server=a,cache=lists}"]).toBeGreaterThan(0);
  expect(series.process_resident_memory_bytes).toBeGreaterThan(0);
  expect(Object.keys(series).join()).not.toContain("invented");

  gateway.reconfigure({ mcpServers: { a } });
  const later = await scrape(gateway.origin);
  expect(later).toMatchObject({ "calls_total{server=a,outcome=ok}": 1, "reloads_total{result=applied}": 1 });
  expect(Object.keys(later).join()).not.toContain("gone");

  gateway.reconfigure({ mcpServers: 1 });
  expect(await scrape(gateway.origin)).toMatchObject({ "reloads_total{result=failed}": 1, config_stale: 1 });
});

test("metrics are for admins and monitors once there is auth, and off with none", async () => {
  const auth = { ...AUTH, admins: ["key:alice"], monitors: ["key:bob"] };
  const { origin } = await runGateway({ mcpServers: {}, auth });
  const keys = ["alice-key", "bob-key", "carol-key", "wrong", undefined];
  const answers = await Promise.all(keys.map((key) => getMetrics(origin, key)));
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 403, 401, 401]);
  const open = await runGateway({ mcpServers: {}, auth: "none" });
  expect((await getMetrics(open.origin)).status).toBe(404);
});
