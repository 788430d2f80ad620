import { expect, test } from "vitest";
import { APPROVE, outwait, startGuarded } from "../approvals/support.js";
import { stage } from "../eras/support.js";
import { ERAS } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { refuserOf } from "./support.js";

test.each(ERAS)("a guard on a whole server closes its extension methods to a %s host", async (era) => {
  const guards = [{ on: ["up/*"], who: ["key:bob"], action: "deny" }];
  const { upstream, join } = await stage({ era, config: { guards } });
  upstream.handlers["acme/run"] = () => ({ ran: true });
  const run = async (name: string) => (await join(era, {}, name, "/up")).request("acme/run", {});
  expect((await run("bob")).error.message).toContain("a guard refused");
  expect(upstream.requests("acme/run")).toEqual([]);
  expect((await run("alice")).result.ran).toBe(true);
});

test.each([
  ["acme/run", (env: string) => ({ env })],
  ["prompts/get", (env: string) => ({ name: "plan", arguments: { env } })],
])("an approver sees the arguments of %s, and a yes is for those alone", async (method, paramsFor) => {
  const { upstream, clock, host, as } = await startGuarded([{ ...APPROVE, on: ["prod/*"] }]);
  upstream.prompts = [{ name: "plan" }];
  upstream.handlers[method] = () => ({ messages: [] });
  const dave = await host("dave", "modern", {}, "/prod");
  const send = (env: string) => outwait(clock, dave.request(method, paramsFor(env)));
  expect((await send("test")).error.message).toContain("waits for approval");
  const id = await as("bob").next();
  expect((await as("bob").details(id)).arguments).toBe('{"env":"test"}');
  await as("bob").allow(id);
  expect((await send("live")).error.message).toContain("waits for approval");
  expect(upstream.requests(method)).toEqual([]);
  expect((await send("test")).result.messages).toEqual([]);
});

test.each([
  ["skills/get", "skill://pay/SKILL.md"],
  ["skills/get", "skill://p%61y/SKILL.md"],
  ["resources/directory/read", "skill://pay"],
])("a guard on a skill's folder holds for %s of %s", async (method, uri) => {
  const guards = [{ on: ["up/skill://pay/*"], action: "deny" }];
  const { upstream, join } = await stage({ era: "modern", config: { guards } });
  upstream.capabilities.extensions = { "io.modelcontextprotocol/skills": { directoryRead: true } };
  const { error } = await (await join("modern", {}, "alice", "/up")).request(method, { uri });
  expect(error.message).toContain("a guard refused");
  expect(upstream.requests(method)).toEqual([]);
});

test("a key is held to a condition's spelling only where the condition looks for it", async () => {
  const when = "has(args.name) && args.name == 'x' || has(args.fields.owner)";
  const guards = [{ on: ["up/add"], when, action: "deny" }];
  const { join } = await stage({ era: "modern", tools: { add: () => text("added") }, config: { guards } });
  const host = await join("modern");
  const refuser = async (args: object) => refuserOf(await host.call("up__add", args));
  expect(await refuser({ name: "a", fields: { Name: "Ann" } })).toBeUndefined();
  expect(await refuser({ Name: "x", fields: {} })).toBe("guards[0]");
  expect(await refuser({ fields: { Owner: "Ann" } })).toBe("guards[0]");
});

test("one caller's slow judgement does not hold up another's", async () => {
  const when = "args.list.exists(a, args.list.exists(b, a + b < 0.0))";
  const guards = [{ on: ["up/add"], when, action: "deny" }];
  const { join } = await stage({ era: "modern", tools: { add: () => text("added") }, config: { guards } });
  const [alice, bob] = [await join("modern"), await join("modern", {}, "bob")];
  const list = (length: number) => ({ list: Array.from({ length }, () => 1_000_000) });
  // Two at once start two threads.
  await Promise.all([alice, bob].map((host) => host.call("up__add", list(50))));
  let isOver = false;
  const slow = alice.call("up__add", list(50_000)).finally(() => (isOver = true));
  let served = 0;
  for (; !isOver; served++) expect(refuserOf(await bob.call("up__add", list(50)))).toBeUndefined();
  expect(refuserOf(await slow)).toBe("guards[0]");
  expect(served).toBeGreaterThan(8);
});
