import { describe, expect, test } from "vitest";
import { ERAS } from "../kit/raw-host.js";
import { NEVER, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import {
  answerTo,
  ASK,
  asking,
  converse,
  form,
  lastOf,
  LEGACY_PAIRINGS,
  questionOn,
  retryOf,
  stage,
  valueIn,
} from "./support.js";

const ask = asking([form()]);
const INVALID = { code: -32602, message: expect.stringContaining("Invalid requestState") };

describe.each(ERAS)("requestState for a %s upstream", (era) => {
  test("is refused if altered, another caller's or another request's, and still works for its owner", async () => {
    const { upstream, join } = await stage({ era, tools: { ask, other: ask } });
    const [alice, bob] = [await join("modern"), await join("modern", undefined, "bob")];
    const round = await alice.result("tools/call", ASK);
    const retry = retryOf(ASK, round);
    const altered = round.requestState.replace(/(?<=^.{20})./, (old: string) => (old === "A" ? "B" : "A"));
    const refusals = await Promise.all([
      ...[altered, "", "[]", 7, null].map((requestState) =>
        alice.request("tools/call", { ...retry, requestState }),
      ),
      bob.request("tools/call", retry),
      alice.request("tools/call", { ...retry, name: "up__other" }),
      alice.request("prompts/get", retry),
    ]);
    for (const { error } of refusals) expect(error).toEqual(INVALID);
    expect(upstream.requests("tools/call")).toHaveLength(1);
    expect(valueIn(await alice.result("tools/call", retry))).toEqual([[answerTo(form())]]);
  });

  test("expires", async () => {
    const { clock, join } = await stage({
      era,
      tools: { ask },
      config: { limits: { inputTimeoutMs: 5000 } },
    });
    const host = await join("modern");
    const round = await host.result("tools/call", ASK);
    await clock.advance(5000);
    expect((await host.request("tools/call", retryOf(ASK, round))).error.message).toContain("expired");
  });
});

describe("a parked call", () => {
  test("resumes once, even for two retries at the same time", async () => {
    const { upstream, join } = await stage({ era: "legacy", tools: { ask } });
    const host = await join("modern");
    const retry = retryOf(ASK, await host.result("tools/call", ASK));
    const responses = await Promise.all([1, 2].map(() => host.request("tools/call", retry)));
    expect(responses.flatMap(({ error }) => error ?? [])).toEqual([INVALID]);
    expect(upstream.requests("tools/call")).toHaveLength(1);
  });

  test("outlasts timeoutMs, and asks again for what a retry leaves out", async () => {
    const tools = { ask: asking([form("a"), form("b")]) };
    const { clock, join } = await stage({ era: "legacy", tools, server: { timeoutMs: 1000 } });
    const host = await join("modern");
    const { requestState } = await host.result("tools/call", ASK);
    await clock.advance(60_000);
    const { result, asked } = await converse(host, "tools/call", { ...ASK, requestState });
    expect(asked).toEqual([form("a"), form("b")]);
    expect(valueIn(result)).toEqual([[answerTo(form("a")), answerTo(form("b"))]]);
  });

  test.each(LEGACY_PAIRINGS)(
    "is bounded in number, and cancelled on $transport if a $host host never returns",
    async ({ host: hostEra, transport }) => {
      const config = { limits: { maxParkedCalls: 1, inputTimeoutMs: 5000 } };
      const { upstream, clock, join } = await stage({ era: "legacy", transport, tools: { ask }, config });
      const [alice, bob] = [await join(hostEra), await join(hostEra, undefined, "bob")];
      const cancelled = () => upstream.requests("tools/call").map((each) => each.cancelled);
      const call = alice.start("tools/call", ASK);
      await (hostEra === "modern" ? lastOf(call) : questionOn(call));
      expect((await bob.call(ASK.name)).content[0].text).toContain("maxParkedCalls");
      await until(() => expect(cancelled()).toEqual([false, true]));
      await clock.advance(5000);
      await until(() => expect(cancelled()).toEqual([true, true]));
      expect(valueIn((await converse(bob, "tools/call", ASK)).result)).toEqual([[answerTo(form())]]);
    },
  );

  test("is freed when a retry can no longer answer its question", async () => {
    const { upstream, join } = await stage({ era: "legacy", tools: { ask } });
    const { requestState } = await (await join("modern")).result("tools/call", ASK);
    const { error } = await (await join("modern", {})).request("tools/call", { ...ASK, requestState });
    expect(error.code).toBe(-32021);
    await until(() => expect(upstream.requests("tools/call")[0]!.cancelled).toBe(true));
  });

  test("is cancelled when the host hangs up on its retry", async () => {
    let isAnswered = false;
    const slow = async (context: Context) => ((isAnswered = Boolean(await ask(context))), NEVER);
    const { upstream, join } = await stage({ era: "legacy", tools: { ask: slow } });
    const host = await join("modern");
    const retry = host.start("tools/call", retryOf(ASK, await host.result("tools/call", ASK)));
    await until(() => expect(isAnswered).toBe(true));
    retry.hangUp();
    await until(() => expect(upstream.requests("tools/call")[0]!.cancelled).toBe(true));
  });

  test("is not run again when its process dies", async () => {
    const { upstream, join } = await stage({ era: "legacy", transport: "stdio", tools: { ask } });
    const call = (await join("legacy")).start("tools/call", ASK);
    await questionOn(call);
    upstream.requests("tools/call")[0]!.client.drop();
    expect((await lastOf(call)).result._meta["mcp-manifold/failure"]).toMatchObject({ mayHaveRun: true });
    expect(upstream.requests("tools/call")).toHaveLength(1);
  });

  test("holds at most 100 questions", async () => {
    const tools = { ask: asking(Array.from({ length: 101 }, () => form())) };
    const { join } = await stage({ era: "legacy", transport: "sse", tools });
    const [answers] = valueIn((await converse(await join("modern"), "tools/call", ASK)).result);
    expect(answers.flatMap(({ error }: any) => error?.message ?? [])).toEqual([
      "Over 100 questions are open",
    ]);
  });
});
