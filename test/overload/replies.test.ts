import { once } from "node:events";
import http from "node:http";
import type { Writable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { MIB, setUp } from "./set-up.js";

const LARGE = "x".repeat(MIB);
const CALLERS = ["a", "b", "c", "d"];

test.each(UPSTREAMS)("replies that together exceed the room all arrive ($era, $transport)", async (kind) => {
  const upstream = await startUpstream(kind.era, kind.transport);
  const waiting: (() => void)[] = [];
  upstream.addTool("large", () => new Promise((resolve) => waiting.push(() => resolve(text(LARGE)))));
  const { url } = await runGateway({
    mcpServers: { up: upstream.config },
    auth: { keys: CALLERS.map((name) => ({ name, key: `${name}-key` })) },
    limits: { maxBufferedBytes: 2 * MIB },
  });
  const answers = CALLERS.map(async (name) =>
    (await connect(url, "modern", { key: `${name}-key` })).call("up__large"),
  );
  await until(() => expect(waiting).toHaveLength(CALLERS.length));
  for (const finish of waiting) finish();
  for (const { content } of await Promise.all(answers)) expect(content[0].text.length).toBe(MIB);
});

test.each(["http", "sse", "stdio"] as const)(
  "over %s, a reply that waits behind an endless one fails by name, and others are served",
  async (transport) => {
    const [upstream, other] = [await startUpstream("legacy", transport), await startUpstream("modern")];
    let channel!: Writable;
    if (transport === "stdio") upstream.listener.on("connection", (socket) => (channel = socket));
    upstream.intercept = ({ method }, response, message) => {
      if (transport === "sse" ? method === "GET" : message?.params?.name === "endless") channel = response;
    };
    let isStalled = false;
    upstream.addTool("endless", async () => {
      // Far more than the kernel holds, so the gateway has read past its limit when this is done.
      await new Promise((done) => channel.write(`data: ${LARGE.repeat(24)}`, done));
      isStalled = true;
      return NEVER;
    });
    for (const each of [upstream, other]) each.addTool("large", () => text(LARGE));
    const clock = new FakeClock();
    const { url } = await runGateway(
      {
        mcpServers: { up: { ...upstream.config, era: "legacy", timeoutMs: 600_000 }, other: other.config },
        auth: { keys: CALLERS.map((name) => ({ name, key: `${name}-key` })) },
        limits: { maxBufferedBytes: 4 * MIB },
      },
      { clock },
    );
    const [first, second] = [
      await connect(url, "modern", { key: "a-key" }),
      await connect(url, "modern", { key: "b-key" }),
    ];
    await second.call("up__echo");
    first.start("tools/call", { name: "up__endless" });
    await until(() => expect(isStalled).toBe(true));

    let answer: any;
    void second.call("up__large").then((result) => (answer = result));
    expect((await second.call("other__large")).content[0].text.length).toBe(MIB);
    await clock.advance(299_999);
    await second.call("other__echo");
    expect(answer).toBeUndefined();
    await until(async () => {
      await clock.advance(1000);
      expect(answer).toBeDefined();
    });
    expect(answer.content[0].text).toMatch(/limits\.maxBufferedBytes.*may have run/);
    expect((await second.call("up__echo")).isError).toBeUndefined();
  },
);

test.each(ERAS)("answers do not pile up for a %s host that reads none", async (era) => {
  const { as, upstream, origin, metric, untilUsed } = await setUp({ maxBufferedBytes: MIB });
  const waiting: (() => void)[] = [];
  upstream.addTool(
    "huge",
    () => new Promise((resolve) => waiting.push(() => resolve(text(LARGE.repeat(24))))),
  );
  const [alice, bob] = [await as("alice", era), await as("bob", era)];
  const message = alice.message("tools/call", { name: "a__huge" });
  const headers = JSON.parse(JSON.stringify(alice.headers(message)));
  const unread = http.request(`${origin}/mcp`, { method: "POST", headers }).end(JSON.stringify(message));
  onTestFinished(() => void unread.on("error", () => {}).destroy());
  await until(() => expect(waiting).toHaveLength(1));
  const answers = [alice.call("a__huge")];
  await until(() => expect(waiting).toHaveLength(2));
  answers.push(bob.call("a__huge"));
  await until(() => expect(waiting).toHaveLength(3));
  waiting[0]!();
  await once(unread, "response");
  await untilUsed("maxCalls", 2);
  expect(await metric("pool_used", "maxBufferedBytes")).toBeGreaterThan(2 * MIB);
  for (const finish of waiting) finish();
  expect((await answers[0]).content[0].text.slice(0, 200)).toMatch(/limits\.maxBufferedBytes.*may have run/);
  expect((await answers[1]).content[0].text.length).toBe(24 * MIB);
});

test("a legacy host's answers count while their call waits for more", async () => {
  const { as, upstream, untilUsed } = await setUp({ maxBufferedBytes: 100_000 }, false, "modern");
  const question = {
    method: "elicitation/create",
    params: { message: "Well?", requestedSchema: { type: "object", properties: {} } },
  };
  upstream.addTool("ask", ({ params }) =>
    params.inputResponses
      ? text("done")
      : { resultType: "input_required", inputRequests: { first: question, second: question } },
  );
  const host = await as("anyone", "legacy");
  const calls = [0, 1].map(() => host.start("tools/call", { name: "a__ask" }));
  const result = { action: "accept", content: { essay: "x".repeat(200_000) } };
  for (const { messages } of calls) await until(() => expect(messages).toHaveLength(2));
  for (const { messages } of calls) await host.post({ jsonrpc: "2.0", id: messages[0].id, result }).ended;
  expect((await calls[1]!.ended).messages.at(-1).result.content[0].text).toContain("limits.maxBufferedBytes");
  await host.post({ jsonrpc: "2.0", id: calls[0]!.messages[1].id, result: { action: "decline" } }).ended;
  expect((await calls[0]!.ended).messages.at(-1).result).toMatchObject(text("done"));
  await untilUsed("maxBufferedBytes", 0);
});

test("a batch's answers count while it waits for the rest", async () => {
  const { as, upstream, metric, untilUsed } = await setUp({ maxBufferedBytes: MIB }, false);
  const waiting: (() => void)[] = [];
  upstream.addTool(
    "huge",
    ({ params }) =>
      new Promise((resolve) => (waiting[params.arguments.index] = () => resolve(text(LARGE.repeat(3))))),
  );
  const host = await as("anyone", "legacy");
  const batch = host.post(
    [0, 1].map((index) => host.message("tools/call", { name: "a__huge", arguments: { index } })),
  );
  await until(() => expect(Object.keys(waiting)).toHaveLength(2));
  waiting[0]!();
  await until(async () => expect(await metric("pool_used", "maxBufferedBytes")).toBeGreaterThan(3 * MIB));
  waiting[1]!();
  const [first, second] = (await batch.ended).messages.map(({ result }) => result.content[0].text);
  expect(first.length).toBe(3 * MIB);
  expect(second.slice(0, 200)).toContain("limits.maxBufferedBytes");
  await untilUsed("maxBufferedBytes", 0);
});
