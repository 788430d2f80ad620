import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/util/clock.js";
import { openStore } from "../../src/store/open.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { recordingLog } from "../kit/recording-log.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { at } from "../replicas/support.js";

const SESSIONS = 5000;

/** Over connections that are kept, since there are thousands. */
async function startAndEnd(host: RawHost): Promise<void> {
  const { "mcp-session-id": _, ...headers } = JSON.parse(JSON.stringify(host.headers()));
  const body = JSON.stringify(
    host.message("initialize", { protocolVersion: host.version, capabilities: {} }),
  );
  const started = await fetch(host.url, { method: "POST", headers, body });
  await started.text();
  const id = { "mcp-session-id": started.headers.get("mcp-session-id")! };
  expect((await fetch(host.url, { method: "DELETE", headers: { ...headers, ...id } })).status).toBe(200);
}

test.for(["embedded", "Redis"])(
  "a host that ends sessions in a loop fills only its own room (%s)",
  { timeout: 120_000 },
  async (kind) => {
    const redis = kind === "Redis" ? await startRedis() : undefined;
    onTestFinished(() => redis?.close());
    const up = await startUpstream("modern");
    const settings = { auth: AUTH, mcpServers: { up: up.config }, store: redis?.url, secret: "s".repeat(32) };
    const first = await runGateway(settings);
    const alice = await connect(first.url, "legacy", { key: "alice-key" });
    const bob = await connect(first.url, "legacy", { key: "bob-key" });
    await alice.result("resources/subscribe", { uri: "up+file:///a" });
    await bob.post(undefined, { method: "DELETE" }).ended;
    for (let done = 0; done < SESSIONS; done += 50)
      await Promise.all(Array.from({ length: 50 }, () => startAndEnd(alice)));
    await first.stop();

    const dataDir = join(first.folder, "data");
    const store = await openStore({ dataDir, url: redis?.url, clock: systemClock, log: recordingLog() });
    const { length } = await store.entries("session:");
    await store.close();
    expect(length).toBeGreaterThan(3500);
    expect(length).toBeLessThan(4500);
    const { url } = await runGateway(settings, { folder: first.folder });
    expect((await at(url, bob).start("ping").ended).status).toBe(404);
    await until(() => expect(up.subscribers("file:///a")).toBe(0));
    await at(url, alice).listen();
    await until(() => expect(up.subscribers("file:///a")).toBe(1));
  },
);
