import { expect, test } from "vitest";
import { systemClock } from "../../src/util/clock.js";
import { publishedServer } from "../eras/sdk-hosts.js";
import { MINUTE } from "../kit/fake-clock.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { range } from "../kit/wait.js";
import { answering, APPROVE, CONFIRM, failureOf, FORMS, idIn, startGuarded, textOf, YES } from "./support.js";

const DEPLOY = { name: "prod__deploy", arguments: { tag: "v1\u202e" } };
const URLS = { elicitation: { url: {} } };

test.each(ERAS)("a %s host is shown a form with the arguments, each time", async (era) => {
  const { host, upstream } = await startGuarded([{ ...CONFIRM, message: "This goes live" }]);
  const alice = await host("alice", era, FORMS);
  const asked: string[] = [];
  for (const _ of range(2))
    expect(textOf(await answering(alice, DEPLOY, ({ message }) => (asked.push(message), YES)))).toBe(
      "deployed",
    );
  expect(asked).toEqual(Array(2).fill('Run prod/deploy?\nThis goes live\n"tag": "v1\\u202e"'));
  expect(upstream.runs().map(({ params }) => [params.arguments, params.inputResponses])).toEqual(
    Array(2).fill([DEPLOY.arguments, undefined]),
  );
});

test.each(ERAS)("nothing but a ticked form lets a %s host's call run", async (era) => {
  const { host, upstream } = await startGuarded([CONFIRM]);
  const alice = await host("alice", era, FORMS);
  const codes = [];
  for (const answer of [
    { action: "decline" },
    { action: "accept" },
    { ...YES, content: { confirm: false } },
    { action: "cancel" },
  ])
    codes.push(failureOf(await answering(alice, DEPLOY, () => answer)).code);
  expect(codes).toEqual(["refused", "refused", "refused", "needs_confirmation"]);
  expect(upstream.runs()).toEqual([]);
});

test("an answer is good once, and for no other arguments", async () => {
  const { host, upstream } = await startGuarded([CONFIRM]);
  const alice = await host("alice", "modern", FORMS);
  const [key] = Object.keys((await alice.result("tools/call", DEPLOY)).inputRequests);
  const answered = { ...DEPLOY, inputResponses: { [key!]: YES } };
  const types = [];
  for (const params of [{ ...answered, arguments: { tag: "v2" } }, answered, answered])
    types.push((await alice.result("tools/call", params)).resultType);
  expect([types, upstream.runs().length]).toEqual([["input_required", "complete", "input_required"], 1]);
});

test.each(ERAS)("a %s host that opens URLs is sent to the page, as it is for long arguments", async (era) => {
  const { host, as } = await startGuarded([CONFIRM]);
  for (const [capabilities, tag] of [
    [URLS, "v1"],
    [{ elicitation: { form: {}, url: {} } }, "v".repeat(3000)],
  ] as const) {
    const result = await answering(
      await host("alice", era, capabilities),
      { ...DEPLOY, arguments: { tag } },
      ({ url }) => {
        void as("alice").allow(new URL(url).searchParams.get("id")!);
        return { action: "accept" };
      },
    );
    expect(textOf(result)).toBe("deployed");
  }
});

test.each(ERAS)("a %s host that cannot ask gets a link, which only its caller can use", async (era) => {
  const { host, as } = await startGuarded([CONFIRM]);
  const alice = await host("alice", era);
  const result = await alice.call("prod__deploy");
  expect(textOf(result)).toMatch(
    /same call again.*open this link and confirm: http.*\/me\/approvals\?id=\w+$/,
  );
  expect((await as("bob").allow(idIn(result))).status).toBe(404);
  await as("alice").allow(idIn(result));
  expect(textOf(await alice.call("prod__deploy"))).toBe("deployed");
});

test("approvers see a call only once its caller has confirmed it", async () => {
  const { host, as } = await startGuarded([APPROVE, CONFIRM]);
  const calling = answering(await host("alice", "legacy", FORMS), DEPLOY, async () => {
    expect(await as("bob").list()).toEqual([]);
    return YES;
  });
  await as("bob").allow(await as("bob").next());
  expect(textOf(await calling)).toBe("deployed");
});

test("it holds at a server's own endpoint, in a search view and for reads", async () => {
  const { host, upstream, as } = await startGuarded([{ ...CONFIRM, on: ["*"] }], {
    views: { lean: { search: true } },
  });
  let asked = 0;
  for (const [path, params] of [
    ["/prod", { name: "deploy" }],
    ["/lean", { name: "call_tool", arguments: DEPLOY }],
  ] as const)
    for (const era of ERAS)
      expect(
        textOf(await answering(await host("alice", era, FORMS, path), params, () => (asked++, YES))),
      ).toBe("deployed");
  expect([asked, upstream.runs().length]).toEqual([4, 4]);

  const alice = await host("alice", "modern", {}, "/prod");
  upstream.handlers["resources/read"] = () => ({ contents: [] });
  const { error } = await alice.request("resources/read", { uri: "prod://keys" });
  expect(error.data.code).toBe("needs_confirmation");
  await as("alice").allow(await as("alice").next());
  expect(await alice.result("resources/read", { uri: "prod://keys" })).toMatchObject({ contents: [] });
});

test("a server that is told no capabilities still gets its calls confirmed by a form", async () => {
  const memory = {
    ...publishedServer("server-memory"),
    env: { MEMORY_FILE_PATH: "${dataDir}/${caller}.jsonl" },
    sandbox: false,
  };
  const { host } = await startGuarded(
    [{ ...CONFIRM, on: ["*"] }],
    { mcpServers: { memory } },
    { clock: systemClock },
  );
  const result = await answering(
    await host("alice", "modern", FORMS),
    { name: "memory__read_graph", arguments: {} },
    () => YES,
  );
  expect(textOf(result)).toContain("entities");
});

test("forms that were never answered make way for new ones", async () => {
  const { host, clock } = await startGuarded([CONFIRM]);
  const alice = await host("alice", "modern", FORMS);
  for (const n of range(20)) await alice.call("prod__deploy", { n });
  expect(failureOf(await alice.call("prod__deploy")).code).toBe("busy");
  await clock.advance(11 * MINUTE);
  expect((await alice.call("prod__deploy")).resultType).toBe("input_required");
});

test('with "auth": "none" there is no page, so a host that cannot ask is told why', async () => {
  const { url } = await startGuarded([CONFIRM], { auth: "none" });
  const result = await (await connect(url, "modern")).call("prod__deploy");
  expect([failureOf(result).code, textOf(result)]).toEqual([
    "needs_person",
    expect.stringContaining("no pages"),
  ]);
  const asks = await connect(url, "modern", { capabilities: FORMS });
  expect(textOf(await answering(asks, { ...DEPLOY, arguments: { tag: "v".repeat(3000) } }, () => YES))).toBe(
    "deployed",
  );
});
