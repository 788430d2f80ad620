import { expect, test } from "vitest";
import { ASK, form, isQuestion, lastOf, questionOn, reply, ROOTS, stage } from "../eras/support.js";
import { textOf } from "../kit/messages.js";
import { text, type Context } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { failureOf } from "./support.js";

const askAndReturn =
  ({ method, params }: typeof ROOTS) =>
  (context: Context) => (void context.ask(method, params), text("done"));

test("a result does not wait for a question that its server has left behind", async () => {
  const { join } = await stage({ era: "legacy", transport: "http", tools: { ask: askAndReturn(form()) } });
  const host = await join("legacy");
  expect(textOf(await host.call(ASK.name))).toBe("done");
});

test("a result outlasts a question in passing that the host never answers", async () => {
  const { join, clock } = await stage({
    era: "legacy",
    transport: "http",
    tools: { ask: askAndReturn(ROOTS) },
    config: { limits: { inputTimeoutMs: 1000 } },
  });
  const host = await join("legacy");
  const call = host.start("tools/call", ASK);
  await questionOn(call);
  await host.call("up__echo");
  await clock.advance(500);
  expect(textOf((await lastOf(call)).result)).toBe("done");
});

test("a question outside any call gets no response once it is withdrawn", async () => {
  const { join, upstream } = await stage({ era: "legacy", transport: "stdio" });
  const host = await join("legacy");
  const stream = await host.listen();
  await host.call("up__echo");
  const { client } = upstream.requests("tools/call")[0]!;
  const answered: string[] = [];
  for (const id of ["withdrawn", "kept"]) client.questions.set(id, () => answered.push(id));
  client.push!({ jsonrpc: "2.0", id: "withdrawn", ...form() });
  client.push!({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: "withdrawn" } });
  client.push!({ jsonrpc: "2.0", id: "kept", ...form() });
  await until(() => expect(stream.messages.filter(isQuestion)).toHaveLength(2));
  for (const question of stream.messages.filter(isQuestion)) await reply(host, question);
  await until(() => expect(answered).toEqual(["kept"]));
});

test("a result of an unknown type is invalid, unless the host has brought its own extensions", async () => {
  const { join } = await stage({
    era: "modern",
    tools: { ask: () => ({ ...text("later"), resultType: "deferred" }) },
  });
  expect(failureOf(await (await join("legacy")).call(ASK.name))).toMatchObject({ code: "broken_reply" });
  const direct = await join("modern", { extensions: { "com.example/deferred": {} } }, "alice", "/up");
  expect(await direct.call("ask")).toMatchObject({ resultType: "deferred" });
});
