import { expect, test } from "vitest";
import { SYNC_MS } from "../../src/search/learning/search-learning.js";
import { FakeClock, MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, type Era } from "../kit/raw-host.js";
import { RpcError, text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas, startWire } from "../replicas/support.js";

async function settingsOf() {
  const hr = await startUpstream("modern");
  hr.tools = ["pto", "payslip", "broken"].map((name) => tool(name));
  hr.handlers = {
    pto: () => text("done"),
    payslip: () => text("done"),
    broken: () => new RpcError(-32603, "no"),
  };
  const learns = { search: true, learn: true };
  return {
    auth: { keys: [...AUTH.keys, { name: "dave", key: "dave-key" }] },
    mcpServers: { hr: hr.config },
    access: [
      { who: ["key:alice", "key:bob", "key:carol"], allow: ["*"] },
      { who: ["key:dave"], allow: ["hr/payslip"] },
    ],
    views: { lean: learns, other: learns, plain: { search: true } },
  };
}

async function callerAt({ url }: { url: string }, name: string, view = "lean", era: Era = "modern") {
  const host = await connect(`${url}/${view}`, era, { key: `${name}-key` });
  const find = async (query: string): Promise<string[]> =>
    (await host.call("search_tools", { query })).structuredContent.tools.map((found: any) => found.name);
  const run = (name: string) => host.request("tools/call", { name: "call_tool", arguments: { name } });
  const teach = (query: string, name = "hr__pto") => find(query).then(() => run(name));
  return { host, find, run, teach };
}

test.each(ERAS)(
  "a %s host's words lead to the tool that it ran, for it alone and in that view",
  async (era) => {
    const gateway = await runGateway(await settingsOf());
    const alice = await callerAt(gateway, "alice", "lean", era);
    expect(await alice.find("holidays")).toEqual([]);
    await alice.find("pto");
    await alice.host.call("hr__pto");
    await alice.run("hr__payslip");
    expect(await alice.find("holiday")).toEqual(["hr__pto"]);
    expect(await (await callerAt(gateway, "bob")).find("holiday")).toEqual([]);
    expect(await (await callerAt(gateway, "alice", "other")).find("holiday")).toEqual([]);
  },
);

test("nothing is learned without the setting, or from a call that failed, came late or was another host's", async () => {
  const clock = new FakeClock();
  const gateway = await runGateway(await settingsOf(), { clock });
  const plain = await callerAt(gateway, "alice", "plain");
  await plain.teach("holiday");
  expect(await plain.find("holiday")).toEqual([]);

  const alice = await callerAt(gateway, "alice", "lean", "legacy");
  await alice.teach("holiday", "hr__broken");
  await (await callerAt(gateway, "alice", "lean", "legacy")).run("hr__pto");
  await clock.advance(5 * MINUTE);
  await alice.run("hr__pto");
  expect(await alice.find("holiday")).toEqual([]);
});

test("two searches before two calls each count for their own tool", async () => {
  const alice = await callerAt(await runGateway(await settingsOf()), "alice");
  await alice.find("pto holiday");
  await alice.find("payslip zloty");
  await alice.run("hr__pto");
  await alice.run("hr__payslip");
  expect([await alice.find("holiday"), await alice.find("zloty")]).toEqual([["hr__pto"], ["hr__payslip"]]);
});

test("after a restart, what two callers agree on counts for a third, if the rules allow the tool", async () => {
  const settings = await settingsOf();
  const first = await runGateway(settings);
  await (await callerAt(first, "alice")).teach("holiday zanzibar");
  await (await callerAt(first, "bob")).teach("holiday");
  await first.stop();

  const second = await runGateway(settings, { folder: first.folder });
  const finds = async (name: string, query: string) => (await callerAt(second, name)).find(query);
  expect(await finds("alice", "zanzibar")).toEqual(["hr__pto"]);
  expect(await finds("carol", "holiday")).toEqual(["hr__pto"]);
  expect(await finds("carol", "zanzibar")).toEqual([]);
  expect(await finds("dave", "holiday")).toEqual([]);
  expect(JSON.stringify([first.logs, second.logs])).not.toContain("zanzibar");
});

test("replicas pair a search with a call at another, merge what they learn, and write only later", async () => {
  const clock = new FakeClock();
  const { redis, settings } = await startReplicas(await settingsOf(), 0);
  const wire = await startWire(redis.url);
  const start = () => runGateway({ ...settings, store: wire.url }, { clock });
  const replicas = [await start(), await start()];
  const [here, there] = [await callerAt(replicas[0]!, "alice"), await callerAt(replicas[1]!, "alice")];

  await there.find("first");
  await here.find("zanzibar");
  await until(async () => {
    await there.run("hr__pto");
    expect(await there.find("zanzibar")).toEqual(["hr__pto"]);
  });
  await (await callerAt(replicas[0]!, "alice", "lean", "legacy")).teach("zloty", "hr__payslip");
  expect(wire.sent).not.toMatch(/learned:1:lean:\w/);

  await until(async () => {
    await clock.advance(SYNC_MS);
    for (const { find } of [here, there])
      expect([await find("zanzibar"), await find("zloty")]).toEqual([["hr__pto"], ["hr__payslip"]]);
  });
  expect(wire.sent).toMatch(/learned:1:lean:\w/);
  expect(wire.sent).not.toMatch(/zanzibar|zloti/);
});

test("while the store is down, a view searches and learns, and it saves that afterwards", async () => {
  const clock = new FakeClock();
  const { redis, replicas, settings } = await startReplicas(await settingsOf(), 1, { clock });
  const alice = await callerAt(replicas[0]!, "alice");
  await alice.teach("pto");
  await redis.stop();
  await alice.teach("zanzibar");
  await until(async () => {
    await clock.advance(SYNC_MS);
    expect(JSON.stringify(replicas[0]!.logs)).toContain("could not save or read what search has learned");
  });
  expect(await alice.find("zanzibar")).toEqual(["hr__pto"]);

  await redis.start();
  const there = await callerAt(await runGateway(settings, { clock }), "alice");
  await until(async () => {
    await clock.advance(SYNC_MS);
    expect(await there.find("zanzibar")).toEqual(["hr__pto"]);
  });
});

test("only a search view can learn", async () => {
  await expect(runGateway({ ...(await settingsOf()), views: { lean: { learn: true } } })).rejects.toThrow(
    '"learn" is for a search view',
  );
});
