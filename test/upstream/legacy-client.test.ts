import type { ServerResponse } from "node:http";
import { describe, expect, test } from "vitest";
import { ASK, asking, form, questionOn, reply, SAMPLE, stage, valueIn, VISIT } from "../eras/support.js";
import { textOf } from "../kit/messages.js";
import { heard } from "../kit/raw-host.js";
import { NEVER, text, tool, type Context } from "../kit/scripted-server.js";
import { advanceUntil } from "../kit/until.js";
import type { Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, front, LEGACY } from "./support.js";

function speak(upstream: Upstream, protocolVersion: string): void {
  upstream.handlers.initialize = (context) => ({ ...(upstream.answer(context) as object), protocolVersion });
}

describe("a capability that the server has not declared", () => {
  const COMPLETE = { ref: { type: "ref/prompt", name: "up__p" }, argument: { name: "a", value: "" } };
  const bare = (version: string) => (upstream: Upstream) => {
    upstream.capabilities = { prompts: {} };
    upstream.prompts = [{ name: "p" }];
    speak(upstream, version);
  };

  test("is not used", async () => {
    const { upstream, alice } = await front(LEGACY, { prepare: bare("2025-11-25") });
    expect((await alice.result("completion/complete", COMPLETE)).completion).toEqual({ values: [] });
    expect((await alice.request("resources/read", { uri: "up+file:///a" })).error.code).toBe(-32602);
    const { messages } = await alice.listen(["up+file:///a"]);
    expect(messages[0].params.notifications.resourceSubscriptions ?? []).toEqual([]);
    expect(upstream.received.filter(({ message }) => /^(resources|completion)/.test(message.method))).toEqual(
      [],
    );
  });

  test("is used for completions in 2024-11-05, which had no way to declare them", async () => {
    const { alice } = await front(LEGACY, { prepare: bare("2024-11-05") });
    expect((await alice.result("completion/complete", COMPLETE)).completion).toEqual({ values: ["p"] });
  });
});

describe("a tool that requires a task", () => {
  const TASK = { taskId: "t1", status: "working" };
  const _meta = { "io.modelcontextprotocol/related-task": { taskId: "t1" } };
  const requests = { tools: { call: {} } };
  const withTasks = (tasks: object | undefined, create: () => unknown = () => ({ task: TASK })) => ({
    prepare(upstream: Upstream) {
      upstream.capabilities.tasks = tasks;
      upstream.addTool("ask", create, { execution: { taskSupport: "required" } });
    },
  });

  test("is called plainly if its server has not declared tasks", async () => {
    const { upstream, alice } = await front(
      LEGACY,
      withTasks(undefined, () => text("done")),
    );
    expect(textOf(await alice.call(ASK.name))).toBe("done");
    expect(callsTo(upstream)[0]!.params).not.toHaveProperty("task");
  });

  test("reports progress under the token that began it", async () => {
    const { upstream, alice } = await front(LEGACY, withTasks({ requests }));
    upstream.handlers["tasks/result"] = (context) => {
      const { progressToken } = callsTo(upstream)[0]!.params._meta;
      context.notify("progress", { progressToken, progress: 1, _meta });
      return text("done");
    };
    const call = await alice.start("tools/call", { ...ASK, _meta: { progressToken: "mine" } }).ended;
    expect(heard(call, "progress").map(({ params }) => params)).toEqual([
      { progressToken: "mine", progress: 1 },
    ]);
  });

  test("is cancelled as a task, even if the host gives up before there is one", async () => {
    const created = gate();
    const create = () => created.opened.then(() => ({ task: TASK }));
    const { upstream, alice } = await front(LEGACY, withTasks({ requests, cancel: {} }, create));
    const call = alice.start("tools/call", ASK);
    await arrival(upstream, 1);
    call.hangUp();
    await alice.call("up__echo");
    created.open();
    expect((await arrival(upstream, 1, "tasks/cancel")).params).toEqual({ taskId: "t1" });
    expect(upstream.requests("notifications/cancelled")).toEqual([]);
  });

  test("is not cancelled if its server has not declared that", async () => {
    const { upstream, alice } = await front(LEGACY, withTasks({ requests }));
    upstream.handlers["tasks/result"] = () => NEVER;
    const call = alice.start("tools/call", ASK);
    await arrival(upstream, 1, "tasks/result");
    call.hangUp();
    await arrival(upstream, 1, "notifications/cancelled");
    await alice.call("up__echo");
    expect(upstream.requests("tasks/cancel")).toEqual([]);
  });
});

describe("a question", () => {
  test.each([VISIT, { ...form(), params: { ...form().params, mode: "voice" } }])(
    "in the undeclared mode $params.mode is refused as invalid",
    async (question) => {
      const ask = async (context: Context) => text(await context.ask(question.method, question.params));
      const { join } = await stage({ era: "legacy", tools: { ask } });
      const host = await join("modern", { elicitation: {} });
      expect(valueIn(await host.call(ASK.name)).error.code).toBe(-32602);
    },
  );

  test("is never answered with a malformed error", async () => {
    const { join } = await stage({ era: "legacy", tools: { ask: asking([form()]) } });
    const host = await join("legacy");
    const call = host.start("tools/call", ASK);
    await reply(host, await questionOn(call), { error: { code: "no" } });
    expect(valueIn((await call.ended).messages.at(-1).result)).toEqual([
      [{ error: { code: -32603, message: expect.any(String) } }],
    ]);
  });

  const [one, two] = text("a").content.concat(text("b").content);
  const audio = { type: "audio", data: "", mimeType: "audio/wav" };
  test.each([
    { version: "2025-11-25", given: [one, two], got: { content: [one, two] } },
    { version: "2025-06-18", given: [audio], got: { content: audio } },
    { version: "2025-06-18", given: [one, two], got: { content: { type: "text", text: "a\n\nb" } } },
    { version: "2025-06-18", given: [one, audio], got: { error: { code: -32603 } } },
    { version: "2025-06-18", given: Array(10_001).fill(one), got: { error: { code: -32603 } } },
    { version: "2024-11-05", given: audio, got: { error: { code: -32603 } } },
  ])("for a sample is answered as $version allows (%#)", async ({ version, given, got }) => {
    const { upstream, join } = await stage({ era: "legacy", tools: { ask: asking([SAMPLE]) } });
    speak(upstream, version);
    const host = await join("legacy");
    const call = host.start("tools/call", ASK);
    await reply(host, await questionOn(call), { result: { role: "assistant", model: "m", content: given } });
    expect(valueIn((await call.ended).messages.at(-1).result)).toMatchObject([[got]]);
  });
});

test.each(["input_required", "task", "other"])(
  "a result's resultType of %s means nothing",
  async (resultType) => {
    const { join } = await stage({ era: "legacy", tools: { ask: () => ({ ...text("done"), resultType }) } });
    expect(await (await join("modern")).call(ASK.name)).toMatchObject({
      ...text("done"),
      resultType: "complete",
    });
  },
);

test("a cursor is not taken into another session", async () => {
  const { upstream, alice } = await front(LEGACY, {
    prepare(server) {
      server.handlers["tools/list"] = ({ params, client }) => {
        if (params.cursor) return { tools: [tool(`after-${params.cursor}`)] };
        if (server.clients.length === 1) server.sessions.clear();
        return { tools: [tool("first")], nextCursor: `${server.clients.indexOf(client)}` };
      };
    },
  });
  expect(await alice.toolNames()).toEqual(["up__first", "up__after-1"]);
  expect(upstream.requests("tools/list").flatMap(({ params }) => params.cursor ?? [])).not.toContain("0");
});

test("the answer to a ping during initialize carries the session's id", async () => {
  let sessionId: unknown;
  const { upstream } = await front(LEGACY, {
    prepare(server) {
      const answered = gate();
      server.intercept = ({ headers }, _response, message) => {
        if (message?.id !== "early") return;
        sessionId = headers["mcp-session-id"];
        answered.open();
      };
      server.handlers.initialize = (context) => {
        void context.ask("ping", {}, "early");
        return answered.opened.then(() => server.answer(context));
      };
    },
  });
  expect([sessionId]).toEqual([...upstream.sessions.keys()]);
});

test.each(["ends", "is refused"])("a stream's retry still holds when the next stream %s", async (fate) => {
  const RETRY_MS = 60_000;
  const gets: ServerResponse[] = [];
  const { clock, alice } = await front(LEGACY, {
    prepare(server) {
      server.intercept = ({ method }, response) => {
        if (method !== "GET" || gets.length > 2) return false;
        const isFirst = gets.push(response) === 1;
        const status = isFirst || fate === "ends" ? 200 : 503;
        response.writeHead(status, { "content-type": "text/event-stream" });
        response.end(isFirst ? `retry: ${RETRY_MS}\n\n` : "");
        return true;
      };
    },
  });
  await advanceUntil(clock, 2000, () => expect(gets).toHaveLength(2));
  const secondAt = clock.now();
  await alice.toolNames();
  await advanceUntil(clock, 2000, () => expect(gets).toHaveLength(3));
  expect(clock.now() - secondAt).toBeGreaterThan(RETRY_MS * 0.75);
});
