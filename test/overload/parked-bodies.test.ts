import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { text } from "../kit/scripted-server.js";
import { ASK, ECHO, MIB, setUp } from "./set-up.js";

const ESSAY = { ...ASK, arguments: { essay: "x".repeat(400_000) } };

function retry({ requestState, inputRequests }: any, content = {}) {
  const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: "accept", content } };
  return { ...ASK, requestState, inputResponses };
}

test("a parked call's body counts until it is answered or expires, and holds up its own caller alone", async () => {
  const { as, untilUsed, clock } = await setUp({ maxBufferedBytes: MIB, inputTimeoutMs: 5000 });
  const [alice, bob] = [await as("alice"), await as("bob")];
  const first = await alice.result("tools/call", ESSAY);
  await alice.result("tools/call", ESSAY);
  expect((await alice.request("tools/call", ESSAY)).error?.message).toContain("limits.maxBufferedBytes");
  expect((await bob.result("tools/call", ECHO)).isError).toBeUndefined();
  expect(await alice.result("tools/call", retry(first))).toMatchObject(text("accept"));
  await clock.advance(5000);
  await untilUsed("maxBufferedBytes", 0);
});

test("answers, which get through a full gateway, cannot pile up in calls that ask again", async () => {
  const { as, upstream, untilUsed } = await setUp({ maxBufferedBytes: 100_000 }, false);
  upstream.addTool("ask", async (context) => {
    const question = { message: "Well?", requestedSchema: { type: "object", properties: {} } };
    for (let round = 0; round < 2; round++) await context.ask("elicitation/create", question, randomUUID());
    return text("done");
  });
  const host = await as("anyone");
  const asked = [await host.result("tools/call", ASK), await host.result("tools/call", ASK)];
  const outcomes = [];
  for (const each of asked) outcomes.push(await host.result("tools/call", retry(each, ESSAY.arguments)));
  expect(outcomes[1].content?.[0].text).toContain("limits.maxBufferedBytes (100000)");
  expect(await host.result("tools/call", retry(outcomes[0]))).toMatchObject(text("done"));
  await untilUsed("maxBufferedBytes", 0);
});
