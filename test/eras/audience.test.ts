import { describe, expect, test } from "vitest";
import { heard } from "../kit/raw-host.js";
import { NEVER, text, type Client, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import {
  answerTo,
  ASK,
  asking,
  converse,
  form,
  isQuestion,
  lastOf,
  questionOn,
  reply,
  ROOTS,
  stage,
  valueIn,
} from "./support.js";

const server = { isolation: "shared" };
const LOGS = { _meta: { "io.modelcontextprotocol/logLevel": "debug" } };

function askOutsideCalls(client: Client, question: object): Promise<any> {
  client.push!({ jsonrpc: "2.0", id: "outside", ...question });
  return new Promise((resolve) => client.questions.set("outside", resolve));
}

describe("on a shared connection", () => {
  test.each([
    { transport: "stdio", other: "bob", auth: true, isDelivered: false },
    { transport: "sse", other: "bob", auth: true, isDelivered: false },
    { transport: "http", other: "bob", auth: true, isDelivered: true },
    { transport: "sse", other: "the same session", auth: true, isDelivered: true },
    { transport: "sse", other: "alice", auth: true, isDelivered: false },
    { transport: "sse", other: "alice", auth: false, isDelivered: false },
  ] as const)(
    "on $transport, with a call of $other running and auth $auth, delivery is $isDelivered",
    async ({ transport, other, auth, isDelivered }) => {
      const end = gate();
      const tools = {
        wait: () => end.opened.then(() => text("done")),
        ask: (context: Context) => (context.log("info", "private"), asking([form()])(context)),
      };
      const { upstream, join } = await stage({
        era: "legacy",
        transport,
        tools,
        server,
        config: auth ? {} : { auth: undefined },
      });
      const alice = await join("legacy");
      const waiter = other === "the same session" ? alice : await join("legacy", undefined, other);
      const waiting = waiter.start("tools/call", { name: "up__wait" });
      await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
      const call = alice.start("tools/call", ASK, {
        onMessage: (message) => isQuestion(message) && void reply(alice, message),
      });
      const [[answer]] = valueIn((await lastOf(call)).result);
      const refused = { error: { code: -32603, message: expect.stringContaining("cannot tell") } };
      expect(answer).toEqual(isDelivered ? answerTo(form()) : refused);
      expect(heard(call, "message")).toHaveLength(isDelivered ? 1 : 0);
      end.open();
      expect((await waiting.ended).messages).toMatchObject([{ result: text("done") }]);
    },
  );

  test("a modern stdio server's log is dropped while two callers have calls running", async () => {
    const end = gate();
    const tools = {
      wait: () => end.opened.then(() => text("done")),
      ask: (context: Context) => (context.log("info", "private"), text("")),
    };
    const { upstream, join } = await stage({ era: "modern", transport: "stdio", tools, server });
    const waiting = (await join("modern", {}, "bob")).start("tools/call", { name: "up__wait", ...LOGS });
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
    const alice = await join("modern");
    const logs = async () => heard(await alice.start("tools/call", { ...ASK, ...LOGS }).ended, "message");
    expect(await logs()).toEqual([]);
    end.open();
    expect((await waiting.ended).messages).toHaveLength(1);
    expect(await logs()).toHaveLength(1);
  });

  test("a question is refused for a while after another caller's call was cancelled", async () => {
    const tools = { wait: () => NEVER, ask: asking([form()]) };
    const { upstream, clock, join } = await stage({ era: "legacy", transport: "sse", tools, server });
    const abandoned = (await join("modern", undefined, "bob")).start("tools/call", { name: "up__wait" });
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
    abandoned.hangUp();
    await until(() => expect(upstream.requests("tools/call")[0]!.cancelled).toBe(true));
    const alice = await join("modern");
    expect((await converse(alice, "tools/call", ASK)).asked).toEqual([]);
    await clock.advance(60_000);
    expect((await converse(alice, "tools/call", ASK)).asked).toEqual([form()]);
  });
});

test("a call keeps its own error when another call's question cannot be answered", async () => {
  const end = gate();
  const failed = { ...text("disk full"), isError: true };
  const tools = { fail: () => end.opened.then(() => failed), ask: asking([form()]) };
  const { upstream, join } = await stage({ era: "legacy", transport: "sse", tools });
  const host = await join("legacy", {});
  const failing = host.call("up__fail");
  await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
  await host.call(ASK.name);
  end.open();
  expect(await failing).toEqual(failed);
});

describe.each(["http", "sse", "stdio"] as const)("outside any call, on %s", (transport) => {
  test("a question or a log goes to the connection's owner alone", async () => {
    const { upstream, join } = await stage({ era: "legacy", transport, server: { roots: true } });
    const [alice, bob] = [await join("legacy"), await join("legacy", undefined, "bob")];
    const [hers, his] = [await alice.listen(), await bob.listen()];
    await alice.call("up__echo");
    const { client } = upstream.requests("tools/call")[0]!;
    client.push!({
      jsonrpc: "2.0",
      method: "notifications/message",
      params: { level: "info", data: "hers" },
    });
    const response = askOutsideCalls(client, ROOTS);
    await reply(alice, await questionOn(hers));
    expect((await response).result).toEqual(answerTo(ROOTS));
    expect(heard(hers, "message")).toHaveLength(1);
    upstream.announce("tools");
    await until(() => expect(his.messages).not.toEqual([]));
    expect(his.messages[0].method).toBe("notifications/tools/list_changed");
  });

  test.each([
    ["modern", "caller"],
    ["legacy", "shared"],
  ] as const)("it is refused with a %s host and isolation %s", async (era, isolation) => {
    const { upstream, join } = await stage({ era: "legacy", transport, server: { isolation } });
    const host = await join(era);
    await host.listen();
    await host.call("up__echo");
    const { error } = await askOutsideCalls(upstream.requests("tools/call")[0]!.client, form());
    expect(error.message).toContain("No host is there");
  });
});
