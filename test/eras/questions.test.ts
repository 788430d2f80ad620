import { describe, expect, test } from "vitest";
import { ERAS, heard } from "../kit/raw-host.js";
import { RpcError, text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import {
  answerTo,
  ASK,
  asking,
  converse,
  form,
  lastOf,
  PAIRINGS,
  questionOn,
  reply,
  retryOf,
  ROOTS,
  SAMPLE,
  stage,
  valueIn,
  VISIT,
} from "./support.js";

const REQUESTS = { "tools/call": ASK, "prompts/get": ASK, "resources/read": { uri: "up+file:///a" } };

describe.each(PAIRINGS)(
  "a $host host and a $era upstream on $transport",
  ({ host: hostEra, era, transport }) => {
    test("every kind of question is answered for every method, together and in rounds", async () => {
      const rounds = [[form("first"), VISIT, SAMPLE, ROOTS], [form("second")], [SAMPLE, form("third")]];
      const ask = asking(...rounds);
      const { upstream, join } = await stage({ era, transport, tools: { ask }, server: { roots: true } });
      Object.assign(upstream.handlers, { "prompts/get": ask, "resources/read": ask });
      const host = await join(hostEra);
      for (const [method, params] of Object.entries(REQUESTS)) {
        const { result, asked } = await converse(host, method, params);
        expect(asked).toMatchObject(rounds.flat());
        expect(typeof asked[1].params.elicitationId).toBe(hostEra === "legacy" ? "string" : "undefined");
        expect(valueIn(result)).toEqual(rounds.map((round) => round.map(answerTo)));
        expect(upstream.requests(method)).toHaveLength(era === "legacy" ? 1 : rounds.length + 1);
      }
    });

    test("concurrent calls each get the answers to their own questions", async () => {
      const ask = (context: Context) => asking([form(context.params.arguments.n)])(context);
      const { join } = await stage({ era, transport, tools: { ask } });
      const host = await join(hostEra);
      const names = ["a", "b", "c", "d"];
      const calls = names.map((n) => converse(host, "tools/call", { ...ASK, arguments: { n } }));
      expect((await Promise.all(calls)).map(({ result }) => valueIn(result)[0][0].content.name)).toEqual(
        names,
      );
    });
  },
);

describe.each(PAIRINGS.filter(({ transport }) => transport === "http"))(
  "a $host host and a $era upstream",
  ({ host: hostEra, era }) => {
    test.each([
      ["elicitation", form(), {}],
      ["url", VISIT, { elicitation: {} }],
      ["tools", SAMPLE, { sampling: {} }],
    ])("a question fails at once if the host lacks %s", async (needed, question, capabilities) => {
      const ask = async (context: Context) => ({
        ...((await asking([question])(context)) as object),
        isError: true,
      });
      const { join } = await stage({ era, tools: { ask } });
      const { result, error, asked } = await converse(await join(hostEra, capabilities), "tools/call", ASK);
      expect(asked).toEqual([]);
      expect(hostEra === "modern" ? error.code : result.isError).toBe(hostEra === "modern" ? -32021 : true);
      expect(error?.message ?? result.content[0].text).toMatch(
        new RegExp(`needs a host that declares.*${needed}`),
      );
    });
  },
);

describe.each(ERAS)("roots and a %s stdio server", (era) => {
  test.each(ERAS)("a %s host's roots are neither declared nor asked for by default", async (hostEra) => {
    const { upstream, join } = await stage({ era, transport: "stdio", tools: { ask: asking([ROOTS]) } });
    const response = await converse(await join(hostEra), "tools/call", ASK);
    const { client, params } = upstream.requests("tools/call")[0]!;
    const declared = client.capabilities ?? params._meta["io.modelcontextprotocol/clientCapabilities"];
    expect(Object.keys(declared)).toEqual(["elicitation", "sampling"]);
    expect(response.asked).toEqual([]);
    expect(JSON.stringify(response)).toMatch(/declare.*roots/);
  });
});

describe("a legacy host", () => {
  test.each(ERAS)("that answers with an error is heard, with a %s upstream", async (era) => {
    const { upstream, join } = await stage({ era, tools: { ask: asking([SAMPLE]) } });
    const host = await join("legacy");
    const call = host.start("tools/call", ASK);
    await reply(host, await questionOn(call), { error: { code: -1, message: "User said no" } });
    expect((await lastOf(call)).result.content[0].text).toContain("User said no");
    expect(upstream.requests("tools/call")).toHaveLength(1);
  });

  test.each(ERAS)("that cancels has its question taken back, with a %s upstream", async (era) => {
    const { upstream, join } = await stage({ era, tools: { ask: asking([form()]) } });
    const host = await join("legacy");
    const call = host.post(host.message("tools/call", ASK, "mine"));
    const { id } = await questionOn(call);
    await host.notify("notifications/cancelled", { requestId: "mine" });
    expect(await lastOf(call)).toMatchObject({
      method: "notifications/cancelled",
      params: { requestId: id },
    });
    await until(() =>
      expect(upstream.requests("tools/call").map((each) => each.cancelled)).toEqual([era === "legacy"]),
    );
  });

  test.each([
    ["modern", 5000, {}],
    ["legacy", 5000, {}],
    ["legacy", 3000, { timeoutMs: 1000, maxTimeoutMs: 3000 }],
  ] as const)("that never answers a %s upstream gets a failure after %i ms", async (era, ms, server) => {
    const config = { limits: { inputTimeoutMs: 5000 } };
    const { clock, join } = await stage({ era, tools: { ask: asking([form()]) }, config, server });
    const call = (await join("legacy")).start("tools/call", ASK);
    await questionOn(call);
    await clock.advance(ms);
    const { result } = await lastOf(call);
    expect(result?._meta["mcp-manifold/failure"]).toMatchObject({ code: "unanswered", mayHaveRun: true });
    expect(heard(call, "cancelled")).toHaveLength(1);
  });

  test("cannot answer another session's question", async () => {
    const { join } = await stage({ era: "legacy", tools: { ask: asking([form("mine")]) } });
    const alice = await join("legacy");
    const call = alice.start("tools/call", ASK);
    const question = await questionOn(call);
    await reply(await join("legacy", {}, "bob"), question, { result: { action: "decline" } });
    await reply(alice, question);
    expect(valueIn((await lastOf(call)).result)).toEqual([[answerTo(form("mine"))]]);
  });

  test.each([
    ["legacy", 105, undefined],
    ["modern", 99, true],
  ] as const)("answers a %s tool that wants 105 rounds %i times", async (era, count, isError) => {
    const { join } = await stage({
      era,
      tools: { ask: asking(...Array.from({ length: 105 }, () => [ROOTS])) },
    });
    const { result, asked } = await converse(await join("legacy"), "tools/call", ASK);
    expect([asked.length, result.isError]).toEqual([count, isError]);
  });

  test.each(
    (["http", "sse", "stdio"] as const).flatMap((transport) =>
      [true, false].map((says) => ({ transport, says })),
    ),
  )(
    "gets the result when a server on $transport stops waiting (it says so: $says)",
    async ({ transport, says }) => {
      const patience = gate();
      const ask = async (context: Context) => {
        void context.ask(form().method, form().params, "q");
        await patience.opened;
        if (says) context.notify("cancelled", { requestId: "q" });
        return text("went on");
      };
      const { join } = await stage({ era: "legacy", transport, tools: { ask } });
      const call = (await join("legacy")).start("tools/call", ASK);
      const { id } = await questionOn(call);
      patience.open();
      expect((await lastOf(call)).result).toEqual(text("went on"));
      expect(heard(call, "cancelled")).toMatchObject([{ params: { requestId: id } }]);
    },
  );

  test("is not timed out while it answers a question that another of its calls holds", async () => {
    const [first, second] = [gate(), gate()];
    const after = (ready: Promise<void>, name: string) => (context: Context) =>
      ready.then(() => asking([form(name)])(context));
    const tools = { a: after(first.opened, "a"), b: after(second.opened, "b") };
    const { upstream, clock, join } = await stage({
      era: "legacy",
      transport: "stdio",
      tools,
      server: { timeoutMs: 1000 },
    });
    const host = await join("legacy");
    const a = host.start("tools/call", { name: "up__a" });
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
    const b = host.start("tools/call", { name: "up__b" });
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(2));
    // On stdio a question names no call, and here each lands on the other's stream.
    first.open();
    const forA = await questionOn(b);
    second.open();
    const forB = await questionOn(a);
    await reply(host, forA);
    await host.call("up__echo");
    await clock.advance(5000);
    await reply(host, forB);
    expect((await lastOf(b)).result).toEqual(text([[answerTo(form("b"))]]));
    expect((await lastOf(a)).result).toEqual(text([[answerTo(form("a"))]]));
  });
});

test("a modern host's answer to a withdrawn question is dropped, and it gets the result", async () => {
  const [patience, withdrawal] = [gate(), gate()];
  const ask = async (context: Context) => {
    let isAnswered = false;
    void context.ask(form().method, form().params, "q").then(() => (isAnswered = true));
    await patience.opened;
    context.notify("cancelled", { requestId: "q" });
    await context.ask("ping");
    withdrawal.open();
    await context.ask(form().method, form("next").params);
    return text({ isAnswered });
  };
  const host = await (await stage({ era: "legacy", transport: "stdio", tools: { ask } })).join("modern");
  const round = await host.result("tools/call", ASK);
  patience.open();
  await withdrawal.opened;
  expect(valueIn((await converse(host, "tools/call", retryOf(ASK, round))).result)).toEqual({
    isAnswered: false,
  });
});

describe("URL elicitation", () => {
  const visit = { ...VISIT.params, elicitationId: "visit-1" };
  const required = new RpcError(-32042, "Sign in first", { elicitations: [visit] });
  const done = {
    jsonrpc: "2.0",
    method: "notifications/elicitation/complete",
    params: { elicitationId: "visit-1" },
  };

  test("-32042 and its completion reach a legacy host, and no other", async () => {
    const { upstream, join } = await stage({
      era: "legacy",
      tools: { ask: () => required },
      server: { isolation: "shared" },
    });
    const [alice, bob] = [await join("legacy"), await join("legacy", undefined, "bob")];
    const [hers, his] = [await alice.listen(), await bob.listen()];
    expect((await alice.request("tools/call", ASK)).error).toEqual(required);
    upstream.requests("tools/call")[0]!.client.push!(done);
    upstream.announce("tools");
    await until(() => expect(hers.messages).toContainEqual(done));
    await until(() => expect(heard(his, "tools/list_changed")).not.toEqual([]));
    expect(heard(his, "elicitation/complete")).toEqual([]);
  });

  test("-32042 is a question to a modern host, whose retry waits for the completion", async () => {
    let isSignedIn = false;
    const { upstream, join } = await stage({
      era: "legacy",
      tools: { ask: () => (isSignedIn ? text("in") : required) },
    });
    const conversation = converse(await join("modern"), "tools/call", ASK);
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(2));
    const { client, response } = upstream.requests("tools/call")[1]!;
    await until(() => expect(response!.writableFinished).toBe(true));
    isSignedIn = true;
    // Word that overtakes the error is for an id that is known from the first try.
    client.push!(done);
    expect(await conversation).toMatchObject({ asked: [VISIT], result: text("in") });
  });

  test("a modern host that declines, or cannot open URLs, is told so and nothing is repeated", async () => {
    const { upstream, join } = await stage({ era: "legacy", tools: { ask: () => required } });
    const host = await join("modern");
    const [key] = Object.keys((await host.result("tools/call", ASK)).inputRequests);
    const declined = await host.result("tools/call", {
      ...ASK,
      inputResponses: { [key!]: { action: "decline" } },
    });
    expect(declined).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("declined") }],
    });
    expect(upstream.requests("tools/call")).toHaveLength(1);
    expect((await (await join("modern", {})).request("tools/call", ASK)).error.code).toBe(-32021);
  });

  test("a refusal goes to a modern upstream whatever key it chose", async () => {
    const ask = ({ params }: Context) =>
      params.inputResponses
        ? text("noted")
        : { resultType: "input_required", inputRequests: { "url-required-1": VISIT }, requestState: "s" };
    const host = await (await stage({ era: "modern", tools: { ask } })).join("modern");
    const { requestState } = await host.result("tools/call", ASK);
    const inputResponses = { "url-required-1": { action: "decline" } };
    expect(await host.result("tools/call", { ...ASK, requestState, inputResponses })).toMatchObject(
      text("noted"),
    );
  });

  test("a legacy host hears of completion when a modern upstream stops asking", async () => {
    const host = await (await stage({ era: "modern", tools: { ask: asking([VISIT]) } })).join("legacy");
    const call = host.start("tools/call", ASK);
    const question = await questionOn(call);
    await reply(host, question);
    const { elicitationId } = question.params;
    expect(heard(await call.ended, "elicitation/complete")).toMatchObject([{ params: { elicitationId } }]);
  });
});
