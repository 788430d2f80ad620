// Release 0.1.0 wrote the samples. Alice connected her account to "own", approved "echo" of "pinned", called
// "echo" of "plain", and left a session with a subscription and a log level. Bob ended his session.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { createClient } from "redis";
import { expect, onTestFinished, test } from "vitest";
import embedded from "./release-0.1.0/embedded.json" with { type: "json" };
import shared from "./release-0.1.0/redis.json" with { type: "json" };
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { heard, RawHost } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { callsTo } from "../upstream/support.js";
import { CONFIG, SECRET, startSampleUpstream } from "./release-0.1.0/support.js";

/** Each puts a sample's store in place, and gives the settings that lead to it. */
function restoreFile(dataDir: string): Promise<object> {
  const packed = readFileSync(join(import.meta.dirname, "release-0.1.0/store.mdb.gz"));
  writeFileSync(join(dataDir, "store.mdb"), gunzipSync(packed));
  return Promise.resolve({});
}

async function restoreRedis(): Promise<object> {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const client = await createClient({ url: redis.url }).connect();
  await client.mSet(shared.keys).finally(() => client.destroy());
  return { store: redis.url, secret: SECRET };
}

test.each([
  ["data folder", embedded, restoreFile],
  ["Redis", shared, restoreRedis],
])("the %s of release 0.1.0 opens whole", async (_, { files, sessions, writtenAt }, restore) => {
  const [folder, clock, upstream] = [tempFolder(), new FakeClock(), await startSampleUpstream()];
  const dataDir = join(folder, "data");
  mkdirSync(join(dataDir, "audit"), { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dataDir, name), content);
  clock.shiftDate(Date.parse(writtenAt) - clock.now());
  const awake = gate();
  upstream.intercept = () => awake.opened;
  const settings = { ...CONFIG, ...(await restore(dataDir)) };
  const gateway = await runGateway(settings, { folder, clock, awaitDiscovery: false });
  const hostOf = (name: string, sessionId: string) =>
    Object.assign(new RawHost(gateway.url, "legacy", { key: `${name}-key` }), { sessionId });
  const alice = hostOf("alice", sessions.kept);

  // Only the kept lists can answer yet. They are found by the fingerprint of the server's settings.
  expect(await new RawHost(`${gateway.url}/plain`, "modern", alice.options).toolNames()).toEqual([
    "echo",
    "talk",
  ]);
  awake.open();
  await gateway.discovered;
  expect(await alice.toolNames()).toEqual([
    "plain__echo",
    "plain__talk",
    "pinned__echo",
    "own__echo",
    "own__talk",
  ]);
  await alice.call("pinned__echo");
  await alice.call("own__echo");
  expect(callsTo(upstream).map(({ headers }) => headers.authorization)).toEqual([
    undefined,
    "Bearer token-of-alice",
  ]);

  const stream = await alice.listen();
  await until(() => expect(upstream.subscribers("file:///a")).toBe(1));
  upstream.update("file:///a");
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  const talk = await alice.start("tools/call", { name: "plain__talk" }).ended;
  expect(heard(talk, "message")).toMatchObject([{ params: { data: "loud" } }]);
  expect((await hostOf("bob", sessions.ended).start("ping").ended).status).toBe(404);

  await gateway.stop();
  expect(gateway.logs.filter(({ level }) => level === "error")).toEqual([]);
  const trail = execFileSync(
    process.execPath,
    [CLI, "audit", "-c", gateway.file, "--tool", "echo", "--json"],
    { stdio: "pipe" },
  );
  const calls = String(trail)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(calls.filter(({ method }) => method === "tools/call").map(({ server }) => server)).toEqual([
    "plain",
    "pinned",
    "own",
  ]);
});
