import { createClient } from "redis";
import { expect, test } from "vitest";
import { answerTo, ASK, asking, CAPABLE, form, retryOf, valueIn } from "../eras/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { GatewayProcess } from "../kit/gateway-process.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER, text, tool } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf } from "../upstream/support.js";
import { at, called, logged, startReplicas, startWire } from "./support.js";

const URI = "file:///a";
const ALICE = { key: "alice-key" };
const [DOWN, UP] = ["The store is unavailable", "Connected to the store"];

test("an owner that stops fails no call, whether running, parked or new, and subscriptions move on", async () => {
  const up = await startUpstream("legacy", "stdio");
  const held = gate();
  up.addTool("slow", () => held.opened.then(() => text("done")));
  up.addTool("ask", asking([form()]));
  const { host, urls, replicas } = await startReplicas({
    mcpServers: { up: { ...up.config, era: "legacy" } },
  });
  const alice = await host("modern", "alice", CAPABLE);
  const parked = await alice.result("tools/call", ASK);
  urls.shift();
  const stream = await alice.listen([`up+${URI}`]);
  const slow = alice.call("up__slow");
  await arrival(up, 2);

  const stopped = replicas[0]!.stop();
  let isOver = false;
  const load = [1, 2, 3].map(async () => {
    let count = 0;
    for (; !isOver; count++) expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    return count;
  });
  await until(() => expect(called(up)[1]!.subscriptions).toContain(URI));
  held.open();
  expect(textOf(await slow)).toBe("done");
  const count = callsTo(up).length;
  await until(() => expect(callsTo(up).length).toBeGreaterThan(count + 50));
  expect(valueIn(await alice.result("tools/call", retryOf(ASK, parked)))).toEqual([[answerTo(form())]]);
  await stopped;
  isOver = true;
  const sent = (await Promise.all(load)).reduce((sum, each) => sum + each);
  expect(callsTo(up)).toHaveLength(sent + 2);
  await until(() => expect(called(up).map(({ closed }) => closed)).toEqual([true, false]));
  up.update(URI);
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
});

test.each(["SIGKILL", "SIGSTOP"] as const)(
  "after %s of an owner, only the call that it held fails",
  async (signal) => {
    const [up, clock] = [await startUpstream("legacy"), new FakeClock()];
    up.addTool("hang", () => NEVER);
    up.handlers["tools/list"] = ({ client }) => ({
      tools: client === called(up)[0] ? [...up.tools, tool("mine")] : up.tools,
    });
    const { host, settings, redis, urls } = await startReplicas({ mcpServers: { up: up.config } }, 2, {
      clock,
    });
    const owner = await new GatewayProcess(settings, { folder: tempFolder() }).start();
    const [alice, bob] = [await host("legacy"), await host("legacy", "bob")];
    await at(owner.url, alice).call("up__echo");
    await bob.call("up__echo");
    up.announce("tools", called(up)[0]);
    for (const url of urls)
      await until(async () => expect(await at(url, alice).toolNames()).toContain("up__mine"));
    let result: any;
    void at(urls[0]!, alice)
      .call("up__hang")
      .then((given) => (result = given));
    await arrival(up, 3);

    owner.child.signal(signal);
    await advanceUntil(clock, 1000, () => expect(result).toBeDefined());
    expect(textOf(result)).toMatch(/may have run/);
    if (signal === "SIGSTOP") await expireLeases(redis.url, "key:alice");
    for (const each of [alice, alice, bob, bob])
      expect(failureOf(await each.call("up__echo"))).toBeUndefined();
    expect(called(up)).toHaveLength(3);
    expect(callsTo(up).filter(({ params }) => params.name === "hang")).toHaveLength(1);
    for (const url of urls)
      await until(async () => expect(await at(url, alice).toolNames()).not.toContain("up__mine"));
  },
);

/** Redis keeps its own time, which the fake clock does not move. */
async function expireLeases(url: string, callerId: string): Promise<void> {
  const redis = await createClient({ url }).connect();
  await redis.del(await redis.keys(`*place:*${callerId}`));
  redis.destroy();
}

test("without Redis, stateless calls and lists work and the rest fails clearly; then each owner goes on", async () => {
  const [web, up] = [await startUpstream("modern"), await startUpstream("legacy", "stdio")];
  web.tools.push(tool("limited"), tool("secret"));
  const { host, urls, redis, replicas } = await startReplicas({
    mcpServers: { web: web.config, up: { ...up.config, era: "legacy" } },
    access: [{ who: ["*"], allow: ["*"], deny: ["web/secret"] }],
    rateLimits: [{ who: ["*"], on: ["web/limited"], calls: 100, perMs: 60_000 }],
  });
  const [alice, draining] = [await host("legacy"), await host("legacy", "bob")];
  for (const _ of urls) await Promise.all([draining.result("ping"), alice.call("up__echo")]);
  const stream = await alice.listen([`up+${URI}`]);

  await redis.stop();
  for (const replica of replicas) await until(() => expect(logged(replica, DOWN)).toBeGreaterThan(0));
  for (const url of urls) {
    const here = at(url, alice);
    expect(failureOf(await here.call("web__echo"))).toBeUndefined();
    expect(await here.toolNames()).toEqual(["web__echo", "web__limited", "up__echo"]);
    for (const name of ["web__limited", "up__echo"])
      expect(failureOf(await here.call(name))).toMatchObject({ code: "store_unavailable" });
    expect((await here.request("tools/call", { name: "web__secret" })).error.code).toBe(-32602);
    expect(
      (await at(url, await connect(url, "modern", { key: "wrong" })).start("tools/list").ended).status,
    ).toBe(401);
  }
  expect((await at(urls[1]!, draining).post(undefined, { method: "DELETE" }).ended).status).toBe(503);

  await redis.start();
  await Promise.all(
    urls.map((url) =>
      until(async () => expect(failureOf(await at(url, alice).call("up__echo"))).toBeUndefined()),
    ),
  );
  expect(called(up)).toMatchObject([{ closed: false }]);
  for (const url of urls)
    await until(async () => expect((await at(url, draining).start("ping").ended).status).toBe(404));
  await until(() => {
    up.update(URI);
    expect(heard(stream, "resources/updated")).not.toEqual([]);
  });
});

test("an owner that alone loses Redis takes no calls, and then gives way and catches up", async () => {
  const up = await startUpstream("legacy", "stdio");
  const { host, redis, settings } = await startReplicas(
    { mcpServers: { up: { ...up.config, era: "legacy" } } },
    1,
  );
  const wire = await startWire(redis.url);
  const owner = await runGateway({ ...settings, store: wire.url });
  const [alice, draining] = [await connect(owner.url, "modern", ALICE), await host("legacy", "bob")];
  await alice.call("up__echo");
  await at(owner.url, draining).result("ping");

  wire.cut();
  await until(() => expect(logged(owner, DOWN)).toBeGreaterThan(0));
  await until(async () => expect(failureOf(await (await host("modern")).call("up__echo"))).toBeUndefined());
  expect(failureOf(await alice.call("up__echo"))).toMatchObject({ code: "store_unavailable" });
  await draining.post(undefined, { method: "DELETE" }).ended;

  wire.isCut = false;
  await until(() => expect(logged(owner, UP)).toBe(2));
  await until(() => expect(called(up).map(({ closed }) => closed)).toEqual([true, false]));
  await until(async () => expect((await at(owner.url, draining).start("ping").ended).status).toBe(404));
});

test("a call that is parked on another replica outlasts the removal of its server", async () => {
  const up = await startUpstream("legacy");
  up.addTool("ask", asking([form()]));
  const { host, replicas, settings } = await startReplicas({ mcpServers: { up: up.config } }, 2);
  const alice = await host("modern", "alice", CAPABLE);
  const parked = await alice.result("tools/call", ASK);
  for (const replica of replicas) replica.reconfigure({ ...settings, mcpServers: {} });
  expect(valueIn(await alice.result("tools/call", retryOf(ASK, parked)))).toEqual([[answerTo(form())]]);
});
