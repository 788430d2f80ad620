import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Archive } from "../../src/catalog/archive.js";
import { DESCRIPTION_CODEC } from "../../src/catalog/loaders.js";
import { Leases } from "../../src/cluster/leases.js";
import { SessionRecords } from "../../src/downstream/legacy/session-records.js";
import { Json } from "../../src/json/json.js";
import { openStore } from "../../src/store/open.js";
import { Sealer } from "../../src/store/sealer.js";
import type { AuditEntry } from "../../src/telemetry/audit-line.js";
import { RepeatedRefusals } from "../../src/telemetry/audit.js";
import { DAY, FakeClock, MINUTE } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { recordingLog } from "../kit/recording-log.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { scrape } from "../monitoring/scrape.js";
import { around } from "./edge.js";

const TENANCY = { isInUse: () => true, lost() {} };

async function stored() {
  const clock = new FakeClock();
  const store = await openStore({ dataDir: tempFolder(), url: undefined, clock, log: recordingLog() });
  onTestFinished(() => store.close());
  // The store goes by the time alone, and its sweep would otherwise run for each minute of a month.
  let skipped = 0;
  const now = clock.now.bind(clock);
  clock.now = () => now() + skipped;
  return { clock, store, sealer: new Sealer("a secret"), skip: (ms: number) => void (skipped += ms) };
}

async function serving(config: object = {}) {
  const [upstream, clock] = [await startUpstream("modern"), new FakeClock()];
  return { clock, ...(await runGateway({ mcpServers: { up: upstream.config }, ...config }, { clock })) };
}

test.each([
  [{ logs: "info" }, 30],
  [{ ended: true }, 7],
] as const)("a session's %j is kept for %i days", async (change, days) => {
  const { clock, store, sealer, skip } = await stored();
  const records = new SessionRecords(store, sealer);
  await records.write("id", "key:alice", change);
  skip(days * DAY - MINUTE);
  const [before, after] = await around(clock, MINUTE, () => records.read("id"));
  expect(before).toMatchObject(change);
  expect(after).toEqual({});
});

test.each([
  [15 * DAY, 15 * DAY],
  [15 * DAY + 1, 30 * DAY],
])("a list that is confirmed after %i ms is kept for %i more", async (confirmedMs, keptMs) => {
  const services = await stored();
  const set = vi.spyOn(services.store, "set");
  const open = () => new Archive("up", DESCRIPTION_CODEC, services);
  const archive = open();
  for (const ms of [confirmedMs, keptMs - MINUTE]) {
    archive.keep(0, Json.EMPTY);
    await set.mock.results.at(-1)!.value;
    services.skip(ms);
  }
  expect(await around(services.clock, MINUTE, async () => (await open().restore()).length)).toEqual([1, 0]);
});

test("a lease is renewed every 5 seconds, and lasts 15 without", async () => {
  const { clock, store } = await stored();
  const leases = new Leases(store, "first", clock);
  await leases.ownerOf("place", TENANCY);
  const take = store.lease.bind(store);
  const renew = vi.spyOn(store, "lease").mockReturnValue(NEVER);
  expect(await around(clock, 5000, () => renew.mock.calls.length)).toEqual([0, 1]);
  expect(
    await around(clock, 10_000, async () => [leases.holds("place"), await take("place", "second", 1)]),
  ).toEqual([
    [true, "first"],
    [false, "second"],
  ]);
});

test("an idle session is freed after 30 minutes", async () => {
  const { clock, url, origin } = await serving();
  await connect(url, "legacy");
  const held = async () => (await scrape(origin))["pool_used{pool=maxSessions}"];
  expect(await around(clock, 30 * MINUTE, held)).toEqual([1, 0]);
});

test("traffic covers 10 minutes", async () => {
  const { clock, url, origin } = await serving();
  await (await connect(url, "modern")).call("up__echo");
  const shows = async () => (await (await fetch(`${origin}/admin/api/traffic`)).text()).includes('"calls":1');
  expect(await around(clock, 10 * MINUTE, shows)).toEqual([true, false]);
});

test("an audit line is written after 250 ms", async () => {
  const dir = join(tempFolder(), "audit");
  const { clock, url, origin } = await serving({ audit: { dir } });
  const written = () =>
    readdirSync(dir)
      .map((name) => readFileSync(join(dir, name), "utf8"))
      .join("");
  await (await connect(url, "modern")).call("up__echo");
  await clock.advance(249);
  await scrape(origin);
  expect(written()).toBe("");
  await clock.advance(1);
  await until(() => expect(written()).toContain("echo"));
});

test("repeats of a refusal are written at the end of the minute", async () => {
  const [clock, write] = [new FakeClock(), vi.fn()];
  const entries = new RepeatedRefusals(clock, write);
  for (let count = 0; count < 3; count++)
    entries.add({ name: "/mcp", outcome: "unauthorized" } as AuditEntry);
  expect(await around(clock, MINUTE, () => write.mock.calls.length)).toEqual([1, 2]);
});
