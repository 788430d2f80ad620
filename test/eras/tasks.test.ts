import { describe, expect, test } from "vitest";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { NEVER, text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { answerTo, ASK, converse, form, LEGACY_PAIRINGS, stage } from "./support.js";

const EXTENSION = "io.modelcontextprotocol/tasks";
const TASKS = { extensions: { [EXTENSION]: {} } };
const TASK = {
  taskId: "t1",
  status: "working",
  createdAt: "2030-01-01T00:00:00Z",
  lastUpdatedAt: "2030-01-01T00:00:00Z",
  ttlMs: null,
};
const linkTo = (uri: string) => ({ content: [{ type: "resource_link", name: "out", uri }] });

describe.each(["http", "stdio"] as const)("the tasks extension on %s", (transport) => {
  async function twoServers() {
    const [one, two] = [await startUpstream("modern", transport), await startUpstream("modern", transport)];
    for (const upstream of [one, two]) {
      upstream.capabilities.extensions = TASKS.extensions;
      upstream.addTool("start", () => ({ resultType: "task", ...TASK }));
      upstream.handlers["tasks/get"] = () => ({
        ...TASK,
        status: "completed",
        result: linkTo("file:///out"),
      });
      upstream.handlers["tasks/update"] = upstream.handlers["tasks/cancel"] = () => ({});
    }
    const { url } = await runGateway({ auth: AUTH, mcpServers: { one: one.config, two: two.config } });
    const join = (name: string, path = "", capabilities: object = TASKS) =>
      connect(url + path, "modern", { key: `${name}-key`, capabilities });
    const alice = await join("alice");
    return { url, one, two, join, alice, taskId: (await alice.call("two__start")).taskId as string };
  }

  test("get, update, cancel and notifications use the sealed id and the right upstream", async () => {
    const { one, two, alice, taskId } = await twoServers();
    expect(taskId).not.toBe("t1");
    expect((await alice.result("server/discover")).capabilities).toMatchObject(TASKS);
    expect(await alice.result("tasks/get", { taskId })).toMatchObject({
      taskId,
      result: linkTo("two+file:///out"),
    });
    const inputResponses = { q: answerTo(form()) };
    await alice.result("tasks/update", { taskId, inputResponses });
    await alice.result("tasks/cancel", { taskId });
    const seen = ({ received }: typeof one) =>
      received.filter(({ message }) => message.method.startsWith("tasks/")).map(({ params }) => params);
    expect(seen(two)).toMatchObject([{ taskId: "t1" }, { taskId: "t1", inputResponses }, { taskId: "t1" }]);
    expect(seen(one)).toEqual([]);

    const stream = alice.start("subscriptions/listen", { notifications: { taskIds: [taskId] } });
    await until(() => expect(stream.messages[0].params.notifications.taskIds).toEqual([taskId]));
    const listen = two.listens.find(({ params }) => params.notifications.taskIds)!;
    const _meta = { "io.modelcontextprotocol/subscriptionId": listen.message.id };
    listen.notify("tasks", { ...TASK, taskId: "another", _meta });
    listen.notify("tasks", { ...TASK, status: "completed", result: linkTo("file:///out"), _meta });
    await until(() =>
      expect(heard(stream, "tasks")).toMatchObject([
        { params: { taskId, result: linkTo("two+file:///out") } },
      ]),
    );
  });

  test("roots reach a task only if its server may have them", async () => {
    const { two, alice, taskId } = await twoServers();
    const inputResponses = { q: { roots: [{ uri: "file:///home" }] } };
    const { error } = await alice.request("tasks/update", { taskId, inputResponses });
    expect(error?.message).toEqual(
      transport === "stdio" ? expect.stringContaining('"roots": true') : undefined,
    );
    expect(two.requests("tasks/update")).toHaveLength(transport === "stdio" ? 0 : 1);
  });

  test("an id is of no use to anyone but its owner, and tasks are hidden from hosts without them", async () => {
    const { url, two, join, alice, taskId } = await twoServers();
    const bob = await join("bob");
    for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
      for (const [host, id] of [
        [bob, taskId],
        [alice, "t1"],
        [await join("alice", "/one"), taskId],
      ] as const) {
        expect((await host.request(method, { taskId: id })).error).toEqual({
          code: -32602,
          message: "Task not found",
        });
      }
      expect(two.requests(method)).toEqual([]);
    }
    const stream = bob.start("subscriptions/listen", { notifications: { taskIds: [taskId] } });
    await until(() => expect(stream.messages[0].params.notifications.taskIds).toEqual([]));
    expect((await (await join("alice", "", {})).request("tasks/get", { taskId })).error.code).toBe(-32021);
    const legacy = await connect(url, "legacy", { key: "alice-key" });
    expect(JSON.stringify(legacy.greeting.capabilities)).not.toContain("tasks");
    expect((await legacy.request("tasks/get", { taskId })).error.code).toBe(-32601);
  });
});

describe("a legacy tool that requires a task", () => {
  const _meta = { "io.modelcontextprotocol/related-task": { taskId: "t1" } };
  const scene = {
    era: "legacy",
    tools: { ask: () => ({ task: TASK }) },
    definitions: { ask: { execution: { taskSupport: "required" } } },
  } as const;

  test.each(LEGACY_PAIRINGS)(
    "is an ordinary tool to a $host host, on $transport",
    async ({ host: era, transport }) => {
      const { upstream, join } = await stage({ ...scene, transport });
      upstream.handlers["tasks/result"] = async (context: Context) => {
        const { result } = await context.ask(form().method, { ...form().params, _meta });
        expect(result._meta).toEqual(_meta);
        return { ...text({ ...result, _meta: undefined }), _meta };
      };
      const host = await join(era);
      expect(JSON.stringify(await host.result("tools/list"))).not.toContain("required");
      const response = await converse(host, "tools/call", ASK);
      expect(response).toMatchObject({ asked: [form()], result: text(answerTo(form())) });
      expect(JSON.stringify(response)).not.toContain("related-task");
      expect(upstream.requests("tools/call")).toMatchObject([{ message: { params: { task: {} } } }]);
    },
  );

  test.each(ERAS)("is polled while it runs, and cancelled when a %s host gives up", async (era) => {
    const { upstream, clock, join } = await stage({ ...scene, server: { timeoutMs: 1000 } });
    Object.assign(upstream.handlers, { "tasks/result": () => NEVER, "tasks/get": () => TASK });
    const host = await join(era);
    const call = host.post(host.message("tools/call", ASK, "mine"));
    await until(() => expect(upstream.requests("tasks/result")).toHaveLength(1));
    await clock.advance(500);
    await until(() => expect(upstream.requests("tasks/get")).toHaveLength(1));
    if (era === "modern") call.hangUp();
    else await host.notify("notifications/cancelled", { requestId: "mine" });
    await until(() =>
      expect(upstream.requests("tasks/cancel").map(({ params }) => params)).toEqual([{ taskId: "t1" }]),
    );
  });
});
