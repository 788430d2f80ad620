import { expect, test } from "vitest";
import { connect, ERAS, type RawHost } from "../kit/raw-host.js";
import {
  ASK,
  asking,
  CAPABLE,
  converse,
  form,
  lastOf,
  questionOn,
  reply,
  stage,
  valueIn,
  type Question,
} from "./support.js";

const titled = (...values: string[]) => values.map((value) => ({ const: value, title: value.toUpperCase() }));
const CHOICES: Question = {
  method: "elicitation/create",
  params: {
    message: "Choose",
    requestedSchema: {
      type: "object",
      properties: {
        size: { type: "string", oneOf: titled("s", "l"), default: "l" },
        tags: { type: "array", title: "Tags", items: { anyOf: titled("a", "b") }, default: ["b"] },
        days: { type: "array", items: { type: "string", enum: ["mon"] } },
        extras: { type: "array", items: { type: "string", enum: ["ice"] } },
        "tags.1": { type: "string" },
      },
      required: ["size", "days"],
    },
  },
};
const sampling = (content: unknown, rest: object = {}): Question => ({
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content }], maxTokens: 1, ...rest },
});
const WORDS = { type: "text", text: "Hi" };
const AUDIO = { type: "audio", data: "AAAA", mimeType: "audio/wav" };

async function hostAsked(question: Question, version: string, era: RawHost["era"] = "legacy") {
  const { gateway } = await stage({ era, tools: { ask: asking([question]) } });
  return connect(gateway.url, "legacy", { version, capabilities: CAPABLE, key: "alice-key" });
}

test.each(ERAS)("a %s server's choices take the forms of 2025-06-18, and its answer its own", async (era) => {
  const host = await hostAsked(CHOICES, "2025-06-18", era);
  const call = host.start("tools/call", ASK);
  const question = await questionOn(call);
  expect(question.params.requestedSchema).toEqual({
    type: "object",
    properties: {
      size: { type: "string", enum: ["s", "l"], enumNames: ["S", "L"], default: "l" },
      "tags.1_": { type: "boolean", title: "Tags: A", default: false },
      "tags.2": { type: "boolean", title: "Tags: B", default: true },
      "days.1": { type: "boolean", title: "days: mon", default: false },
      "extras.1": { type: "boolean", title: "extras: ice", default: false },
      "tags.1": { type: "string" },
    },
    required: ["size"],
  });
  const content = { size: "s", "tags.1_": true, "tags.2": false, "extras.1": false, "tags.1": "mine" };
  await reply(host, question, { result: { action: "accept", content } });
  expect(valueIn((await lastOf(call)).result)).toEqual([
    [{ action: "accept", content: { size: "s", tags: ["a"], days: [], "tags.1": "mine" } }],
  ]);
});

test("a declined form stays declined, with no content", async () => {
  const host = await hostAsked(CHOICES, "2025-06-18");
  const call = host.start("tools/call", ASK);
  await reply(host, await questionOn(call), { result: { action: "decline" } });
  expect(valueIn((await lastOf(call)).result)).toEqual([[{ action: "decline" }]]);
});

test.each([CHOICES, sampling([WORDS, AUDIO])])("2025-11-25 gets $method as it was written", async (each) => {
  const { asked } = await converse(await hostAsked(each, "2025-11-25"), "tools/call", ASK);
  expect(asked[0].params).toEqual(each.params);
});

test("a message of several blocks is several messages before 2025-11-25", async () => {
  const host = await hostAsked(sampling([WORDS, AUDIO]), "2025-03-26");
  expect((await converse(host, "tools/call", ASK)).asked[0].params.messages).toEqual([
    { role: "user", content: WORDS },
    { role: "user", content: AUDIO },
  ]);
});

test("2024-11-05 is not asked to sample audio, and the server is told why", async () => {
  const host = await hostAsked(sampling(AUDIO), "2024-11-05");
  const { asked, result } = await converse(host, "tools/call", ASK);
  expect(asked).toEqual([]);
  expect(valueIn(result)).toMatchObject([
    [{ error: { code: -32602, message: expect.stringContaining("no audio") } }],
  ]);
});

test("a server's task and progress token, which the gateway would not serve, stop at it", async () => {
  const { method, params } = form();
  const question = { method, params: { ...params, task: {}, _meta: { progressToken: 1, "a.b/c": 2 } } };
  const { asked } = await converse(await hostAsked(question, "2025-11-25"), "tools/call", ASK);
  expect(asked[0].params).toEqual({ ...params, _meta: { "a.b/c": 2 } });
});

test.each(ERAS)(
  "a server's own context is asked of a %s host only at that server's endpoint",
  async (era) => {
    const tools = { ask: asking([sampling(WORDS, { includeContext: "thisServer" })]) };
    const { join } = await stage({ era: "modern", tools });
    const merged = await converse(await join(era), "tools/call", ASK);
    expect(merged.asked[0].params.includeContext).toBe("none");
    const own = await converse(await join(era, CAPABLE, "alice", "/up"), "tools/call", { name: "ask" });
    expect(own.asked[0].params.includeContext).toBe("thisServer");
  },
);

const LONG = "x".repeat(10_000);
const OPTIONS = { type: "array", items: { enum: Array.from({ length: 2000 }, (_, index) => `${index}`) } };
const choosing = (properties: object): Question => ({
  method: "elicitation/create",
  params: { message: "Choose", requestedSchema: { type: "object", properties } },
});

test.each([
  ["a field's name", choosing({ [LONG]: OPTIONS })],
  ["a field's title", choosing({ a: { ...OPTIONS, title: LONG } })],
  ["a field's description", choosing({ a: { ...OPTIONS, description: LONG } })],
  ["a message", sampling([], { messages: [{ role: LONG, content: Array(2000).fill(WORDS) }] })],
])("%s is not repeated for each part without bound", async (_, question) => {
  const { asked, result } = await converse(await hostAsked(question, "2025-06-18"), "tools/call", ASK);
  expect(asked.length).toBe(0);
  expect(valueIn(result)).toMatchObject([[{ error: { message: expect.stringContaining("too large") } }]]);
});
