import { expect, test } from "vitest";
import { openStore } from "../../src/store/open.js";
import { Sealer } from "../../src/store/sealer.js";
import { connect as connectAccount, serverOf, startCredentials } from "../auth/upstream-rig.js";
import {
  answerTo,
  ASK,
  asking,
  CAPABLE,
  converse,
  form,
  questionOn,
  reply,
  retryOf,
  valueIn,
} from "../eras/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { recordingLog } from "../kit/recording-log.js";
import { NEVER, text, tool } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf } from "../upstream/support.js";
import { at, called, startReplicas, startWire } from "./support.js";

const URI = "file:///a";

test.each([
  { era: "modern", transport: "stdio" },
  { era: "legacy", transport: "http" },
] as const)(
  "a caller keeps one $era $transport connection, and all that it says arrives",
  async ({ era, transport }) => {
    const up = await startUpstream(era, transport);
    const big = "é".repeat(4_000_000);
    up.addTool("big", ({ write, message }) => {
      const result = `{"content":[{"type":"text","text":"${big}"}],"n":9007199254740993,"f":1.10}`;
      write(`{"jsonrpc":"2.0","id":${message.id},"result":${result}}`);
      return NEVER;
    });
    up.addTool("talk", (context) => (context.progress(1), context.log("error", "oh"), text("done")));
    up.addTool("hang", () => NEVER);
    const { host, urls } = await startReplicas({ mcpServers: { up: { ...up.config, isolation: "caller" } } });
    const [modern, legacy, bob] = [await host("modern"), await host("legacy"), await host("modern", "bob")];

    await Promise.all([1, 2, 3].flatMap(() => [modern.call("up__echo"), legacy.call("up__echo")]));
    expect(called(up)).toHaveLength(1);
    for (const _ of urls) await bob.call("up__echo");
    expect(called(up)).toHaveLength(2);

    await legacy.result("logging/setLevel", { level: "info" });
    for (const each of [modern, legacy]) {
      for (const url of urls) {
        const _meta = {
          progressToken: "p",
          ...(each === modern && { "io.modelcontextprotocol/logLevel": "info" }),
        };
        const { messages } = await at(url, each).start("tools/call", { name: "up__talk", _meta }).ended;
        expect(messages).toMatchObject([
          { params: { progressToken: "p", progress: 1 } },
          { params: { data: "oh" } },
          { result: text("done") },
        ]);

        const count = callsTo(up).length;
        const message = each.message("tools/call", { name: "up__hang" });
        const running = at(url, each).post(message);
        const context = await arrival(up, count + 1);
        if (each === modern) running.hangUp();
        else
          await at(
            urls.find((other) => other !== url)!,
            each,
          ).notify("notifications/cancelled", { requestId: message.id });
        await until(() => expect(context.cancelled).toBe(true));
      }
    }

    // Bob's connection is on the first replica.
    const message = bob.message("tools/call", { name: "up__big", arguments: { n: "N" } });
    const body = JSON.stringify(message).replace('"N"', "9007199254740995");
    const answer = await at(urls[1]!, bob).post(message, { body }).ended;
    expect(answer.text.includes(`"${big}"}],"n":9007199254740993,"f":1.10`)).toBe(true);
    expect(callsTo(up).at(-1)!.raw).toContain("9007199254740995");
  },
);

test("a shared server has one process in all, and its cap holds across replicas", async () => {
  const up = await startUpstream("legacy", "stdio");
  const held = gate();
  up.addTool("slow", () => held.opened.then(() => text("done")));
  const { host, replicas } = await startReplicas({
    mcpServers: { up: { ...up.config, isolation: "shared", maxConcurrent: 1, era: "legacy" } },
  });
  const [alice, bob] = [await host("modern"), await host("legacy", "bob")];
  const calls = [1, 2, 3].flatMap(() => [alice.call("up__slow"), bob.call("up__slow")]);
  await arrival(up, 1);
  // A subscription takes no slot, and follows each replica's calls to the owner.
  for (const { url } of replicas) await at(url, alice).listen([`up+${URI}`]);
  expect(callsTo(up)).toHaveLength(1);
  held.open();
  expect((await Promise.all(calls)).map(textOf)).toEqual(Array(6).fill("done"));
  expect(up.clients).toHaveLength(1);

  up.tools.push(tool("new"));
  up.announce("tools");
  for (const { url } of replicas)
    await until(async () => expect(await at(url, bob).toolNames()).toContain("up__new"));
});

test("a list that diverged is its owner's on every replica, a later one too", async () => {
  const up = await startUpstream("legacy");
  up.handlers["tools/list"] = ({ client }) => ({
    tools: called(up).includes(client) ? [tool("echo"), tool("mine")] : [tool("echo")],
  });
  const { host, urls, settings } = await startReplicas({ mcpServers: { up: up.config } });
  const [alice, bob] = [await host("legacy"), await host("legacy", "bob")];
  await alice.call("up__echo");
  const stream = await at(urls[1]!, alice).listen();
  up.announce("tools", called(up)[0]);
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
  urls.push((await runGateway(settings)).url);
  for (const url of urls) {
    await until(async () => expect(await at(url, alice).toolNames()).toEqual(["up__echo", "up__mine"]));
    expect(await at(url, bob).toolNames()).toEqual(["up__echo"]);
    expect(textOf(await at(url, alice).call("up__mine"))).toContain("mine");
  }
});

test("a session's subscriptions, log level, questions and end are the same on every replica", async () => {
  const up = await startUpstream("legacy");
  const { host, urls } = await startReplicas({ mcpServers: { up: { ...up.config, isolation: "session" } } });
  const alice = await host("legacy", "alice", CAPABLE);
  await alice.call("up__echo");
  const client = called(up)[0]!;
  const stream = await alice.listen([`up+${URI}`, "up+file:///b"]);
  await alice.result("logging/setLevel", { level: "error" });
  await alice.result("resources/unsubscribe", { uri: "up+file:///b" });
  await until(() => expect([...client.subscriptions]).toEqual([URI]));
  up.update(URI);
  for (const level of ["info", "error"])
    client.push!({ jsonrpc: "2.0", method: "notifications/message", params: { level, data: level } });
  await until(() => expect(heard(stream, "message")).toMatchObject([{ params: { data: "error" } }]));
  expect(heard(stream, "resources/updated")).toMatchObject([{ params: { uri: `up+${URI}` } }]);

  const answered = new Promise<any>((resolve) => client.questions.set("q", resolve));
  client.push!({ jsonrpc: "2.0", id: "q", ...form() });
  await reply(at(urls[2]!, alice), await questionOn(stream));
  expect((await answered).result).toEqual(answerTo(form()));

  await at(urls[2]!, alice).post(undefined, { method: "DELETE" }).ended;
  await stream.ended;
  for (const _ of urls) expect((await alice.start("ping").ended).status).toBe(404);
  await until(() => expect(client.closed).toBe(true));
});

test.each(ERAS)("hosts of both eras answer a %s server's questions through other replicas", async (era) => {
  const up = await startUpstream(era);
  const rounds = [[form("a"), form("b")], [form("c")]];
  up.addTool("ask", asking(...rounds));
  const { host, urls } = await startReplicas({ mcpServers: { up: up.config } });
  for (const hostEra of ERAS) {
    const alice = await host(hostEra, "alice", CAPABLE);
    for (const _ of urls) {
      const { result } = await converse(alice, "tools/call", ASK);
      expect(valueIn(result)).toEqual(rounds.map((round) => round.map(answerTo)));
      await alice.toolNames();
    }
  }
  expect(callsTo(up)).toHaveLength(era === "legacy" ? 6 : 18);
  if (era === "modern") return;
  const alice = await host("modern", "alice", CAPABLE);
  const retry = retryOf(ASK, await alice.result("tools/call", ASK));
  await alice.result("tools/call", retry);
  expect((await alice.request("tools/call", retry)).error.message).toContain("used already");
});

test("task ids, cached reads and rate limits hold on every replica", async () => {
  const up = await startUpstream("modern", "stdio");
  const tasks = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const task = { taskId: "t1", status: "working" };
  up.addTool("start", () => ({ resultType: "task", ...task }));
  up.handlers["tasks/get"] = () => task;
  let content = "old";
  up.handlers["resources/read"] = () => ({ contents: [{ uri: URI, text: content }], ...up.hints });
  const { host, urls } = await startReplicas({
    mcpServers: { up: up.config },
    rateLimits: [{ who: ["*"], on: ["up/echo"], calls: 2, perMs: 3_600_000 }],
  });
  const alice = await host("modern", "alice", tasks);
  const { taskId } = await alice.call("up__start");
  for (const _ of urls) expect(await alice.result("tasks/get", { taskId })).toMatchObject({ taskId });
  expect(new Set(up.requests("tasks/get").map(({ client }) => client))).toEqual(new Set(called(up)));

  const stream = await at(urls[2]!, alice).listen([`up+${URI}`]);
  const read = async () => (await alice.result("resources/read", { uri: `up+${URI}` })).contents[0].text;
  for (const _ of [...urls, ...urls]) expect(await read()).toBe("old");
  expect(up.requests("resources/read").length).toBeLessThanOrEqual(3);
  content = "new";
  up.update(URI);
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  for (const _ of urls) expect(await read()).toBe("new");

  const codes = [];
  for (const _ of urls) codes.push(failureOf(await alice.call("up__echo"))?.code);
  expect(codes).toEqual([undefined, undefined, "rate_limited"]);
});

test("a grant works on every replica, and is refreshed once", async () => {
  const [crm, clock] = [await startOAuthUpstream(), new FakeClock()];
  const { host, redis, settings, urls } = await startReplicas({ mcpServers: { crm: crm.config } }, 3, {
    clock,
  });
  const store = await openStore({ dataDir: "", url: redis.url, clock, log: recordingLog() });
  const { credentials } = await startCredentials({ store, clock, sealer: new Sealer(settings.secret) });
  await connectAccount(credentials, serverOf(crm.config), "alice");
  await store.close();
  const alice = await host("modern");
  for (const _ of urls) expect(failureOf(await alice.call("crm__echo"))).toBeUndefined();

  crm.authorizationServer.accessTokens.clear();
  let results: any[] | undefined;
  void Promise.all([...urls, ...urls].map(() => alice.call("crm__echo"))).then((all) => (results = all));
  await advanceUntil(clock, 20, () => expect(results).toBeDefined());
  expect(results!.map(failureOf)).toEqual(Array(6).fill(undefined));
  expect(crm.authorizationServer.refreshes).toBe(1);
});

test("a call to a stateless server sends Redis nothing", async () => {
  const up = await startUpstream("modern");
  const { redis, settings } = await startReplicas({ mcpServers: { up: up.config } }, 1);
  const wire = await startWire(redis.url);
  const { url } = await runGateway({ ...settings, store: wire.url });
  const [modern, legacy] = [
    await connect(url, "modern", { key: "alice-key" }),
    await connect(url, "legacy", { key: "alice-key" }),
  ];
  wire.sent = "";
  for (const each of [modern, legacy]) expect(textOf(await each.call("up__echo"))).toContain("echo");
  await legacy.result("logging/setLevel", { level: "info" });
  expect(wire.sent.replaceAll("*1\r\n$4\r\nPING\r\n", "").split("session-lock")[0]).toMatch(
    /^\*7\r\n\$4\r\nEVAL\r\n[^*]*$/,
  );
});
