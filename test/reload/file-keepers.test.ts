import { expect, test } from "vitest";
import {
  answerTo,
  ASK,
  asking,
  CAPABLE,
  form,
  lastOf,
  questionOn,
  reply,
  retryOf,
  valueIn,
} from "../eras/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, type Era } from "../kit/raw-host.js";
import { NEVER, text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { at, startReplicas } from "../replicas/support.js";
import { arrival, callsTo } from "../upstream/support.js";

const SHARED = { isolation: "shared" };
const PER_CALLER = { env: { FILE: "${caller}.json" } };

/** Its tools say which revision of its entry their process has. */
async function startKeeper(settings: { env?: object; [key: string]: unknown }) {
  const up = await startUpstream("legacy", "stdio");
  const held = gate();
  up.handlers["tools/call"] = ({ client }) => text(client.process!.env.REVISION);
  up.addTool("slow", () => held.opened.then(() => text("done")));
  up.addTool("hang", () => NEVER);
  up.addTool("ask", asking([form()]));
  const configAt = (REVISION: number) => ({
    auth: AUTH,
    mcpServers: { up: { ...up.config, era: "legacy", ...settings, env: { ...settings.env, REVISION } } },
  });
  return { up, held, configAt };
}

/** The clock stands still, so nothing here can rest on a process being ended for taking too long. */
async function serveKeeper(settings: Parameters<typeof startKeeper>[0]) {
  const { up, held, configAt } = await startKeeper(settings);
  const clock = new FakeClock();
  const gateway = await runGateway(configAt(0), { clock });
  const join = (name: string, era: Era = "modern", path = "") =>
    connect(gateway.url + path, era, { key: `${name}-key`, capabilities: CAPABLE });
  const edit = (revision: number, rest = {}) => gateway.reconfigure({ ...configAt(revision), ...rest });
  return { up, held, clock, join, edit };
}

test("after an edit, one caller's long call does not hold up another's process", async () => {
  const { up, join, edit } = await serveKeeper(PER_CALLER);
  const [alice, bob] = [await join("alice"), await join("bob")];
  await bob.call("up__echo");
  alice.start("tools/call", { name: "up__hang" });
  await arrival(up, 2);
  edit(1);
  expect(textOf(await bob.call("up__echo"))).toBe("1");
});

test("a call that was queued at an edit runs in the new process, and does not end it", async () => {
  const { up, held, join, edit } = await serveKeeper({ ...PER_CALLER, maxConcurrent: 1 });
  const alice = await join("alice");
  const slow = alice.call("up__slow");
  await arrival(up, 1);
  const queued = alice.call("up__echo");
  await alice.toolNames();
  edit(1);
  const later = alice.call("up__echo");
  await alice.toolNames();
  held.open();
  expect([await slow, await queued, await later].map(textOf)).toEqual(["done", "1", "1"]);
  expect(callsTo(up)[2]!.client).toBe(callsTo(up)[1]!.client);
});

test("a call that was queued at an edit meets the new rules", async () => {
  const { up, held, join, edit } = await serveKeeper({ ...SHARED, maxConcurrent: 1 });
  const [alice, bob] = [await join("alice"), await join("bob")];
  alice.start("tools/call", { name: "up__slow" });
  await arrival(up, 1);
  const queued = bob.request("tools/call", { name: "up__echo" });
  await bob.toolNames();
  edit(1, { access: [{ who: ["key:alice"], allow: ["*"] }] });
  held.open();
  expect((await queued).error?.message).toMatch(/Unknown tool/);
  expect(callsTo(up)).toHaveLength(1);
});

test("a call that is still finding its route long after an edit does not fail", async () => {
  const { up, held, clock, join, edit } = await serveKeeper(SHARED);
  const alice = await join("alice");
  up.tools.push(tool("new"));
  up.handlers["tools/list"] = (context) => held.opened.then(() => up.answer(context));
  const call = alice.call("up__new");
  await arrival(up, 2, "tools/list");
  edit(1);
  await alice.request("ping");
  await clock.advance(1000);
  held.open();
  expect(textOf(await call)).toBe("1");
});

test.each(["", "/up"])(
  "a shared process gets its answers at /mcp%s while its successors wait",
  async (path) => {
    const { join, edit } = await serveKeeper(SHARED);
    const ask = path ? { name: "ask" } : ASK;
    const [alice, bob] = [await join("alice", "modern", path), await join("bob", "legacy", path)];
    const call = bob.start("tools/call", ask);
    const question = await questionOn(call);
    edit(1);
    edit(2);
    const waiting = alice.result("tools/call", ask);
    await reply(bob, question);
    expect(valueIn((await lastOf(call)).result)).toEqual([[answerTo(form())]]);
    expect(valueIn(await alice.result("tools/call", retryOf(ask, await waiting)))).toEqual([
      [answerTo(form())],
    ]);
  },
);

test("a call that is queued on another replica at an edit there is placed again", async () => {
  const { up, held, configAt } = await startKeeper({ ...SHARED, maxConcurrent: 1 });
  const { host, urls, replicas, settings } = await startReplicas(configAt(0), 2);
  const elsewhere = at(urls[1]!, await host("modern"));
  const slow = elsewhere.call("up__slow");
  await arrival(up, 1);
  const queued = elsewhere.call("up__echo");
  // It follows the second call to the owner.
  await elsewhere.listen(["up+file:///a"]);
  replicas[0]!.reconfigure({ ...settings, ...configAt(1) });
  held.open();
  expect([await slow, await queued].map(textOf)).toEqual(["done", "1"]);
  await until(() => expect(up.clients.filter(({ closed }) => !closed)).toHaveLength(1));
});

test("a tool that is starting its task at an edit gets its result", async () => {
  const { up, held, configAt } = await startKeeper(SHARED);
  const create = () => held.opened.then(() => ({ task: { taskId: "t", status: "working" } }));
  up.addTool("task", create, { execution: { taskSupport: "required" } });
  up.handlers["tasks/result"] = () => text("done");
  const gateway = await runGateway(configAt(0));
  const call = (await connect(gateway.url, "modern", { key: "alice-key" })).call("up__task");
  await arrival(up, 1);
  gateway.reconfigure(configAt(1));
  held.open();
  expect(textOf(await call)).toBe("done");
});

test("a list and a description that wait for a process through a second edit are whole", async () => {
  const { up, held, join, edit } = await serveKeeper(SHARED);
  const alice = await join("alice");
  up.instructions = "Be brief.";
  const slow = alice.call("up__slow");
  await arrival(up, 1);
  edit(1);
  const [names, description] = [alice.toolNames(), alice.result("server/discover")];
  await alice.request("ping");
  edit(2);
  held.open();
  await slow;
  expect(await names).toContain("up__echo");
  expect((await description).instructions).toContain(up.instructions);
});
