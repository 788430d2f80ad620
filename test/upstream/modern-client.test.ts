import { expect, test } from "vitest";
import { ASK, stage } from "../eras/support.js";
import { heard } from "../kit/raw-host.js";
import { text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { failureOf, front } from "./support.js";

const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };

test.each(["http", "stdio"] as const)("a server's request gets no response over %s", async (transport) => {
  const answered: unknown[] = [];
  const ask = (context: Context) => {
    for (const method of ["ping", "roots/list"]) void context.ask(method).then((each) => answered.push(each));
    return text("done");
  };
  const { join } = await stage({ era: "modern", transport, tools: { ask } });
  const host = await join("modern");
  for (const name of [ASK.name, "up__echo", "up__echo"]) await host.call(name);
  expect(answered).toEqual([]);
});

test.each([5, null, "deferred"])(
  "a resultType of %j is invalid with no extension to define it",
  async (resultType) => {
    const { join } = await stage({ era: "modern", tools: { ask: () => ({ ...text("done"), resultType }) } });
    const host = await join("modern", TASKS, "alice", "/up");
    expect(failureOf(await host.call("ask"))).toMatchObject({ code: "broken_reply" });
  },
);

test("a task is invalid in answer to anything but a tool call", async () => {
  const { upstream, join } = await stage({ era: "modern" });
  upstream.handlers["prompts/get"] = () => ({ resultType: "task", taskId: "t1", status: "working" });
  const host = await join("modern", TASKS);
  expect((await host.request("prompts/get", { name: "up__ask" })).error?.code).toBe(-31003);
});

test.each(["http", "stdio"] as const)(
  "an update goes to the subscription that it names, over %s",
  async (transport) => {
    const { upstream, alice, bob } = await front(
      { era: "modern", transport },
      { server: { isolation: "shared" } },
    );
    const [folder, file] = [await alice.listen(["up+file:///a/"]), await bob.listen(["up+file:///a/b"])];
    const listens = upstream.listens.filter(({ params }) => params.notifications.resourceSubscriptions);
    for (const [index, listen] of listens.entries()) {
      const _meta = { "io.modelcontextprotocol/subscriptionId": listen.message.id };
      listen.notify("resources/updated", { uri: "file:///a/b", index, _meta });
    }
    const indexes = () =>
      [folder, file].map((each) => heard(each, "resources/updated").map(({ params }) => params.index));
    await until(() => expect(indexes().flat()).toHaveLength(2));
    expect(indexes()).toEqual([[0], [1]]);
  },
);
