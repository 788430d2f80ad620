import { expect, test } from "vitest";
import { until } from "../kit/until.js";
import { setUp } from "./set-up.js";

test("one legacy caller cannot take every open question of a modern server", async () => {
  const { as, upstream } = await setUp({ maxParkedCalls: 2 }, true, "modern");
  const params = { message: "Well?", requestedSchema: { type: "object", properties: {} } };
  const inputRequests = { only: { method: "elicitation/create", params } };
  upstream.addTool("ask", () => ({ resultType: "input_required", inputRequests }));
  const [alice, bob] = [await as("alice", "legacy"), await as("bob", "legacy")];
  const outcomes = [];
  for (const host of [alice, alice, bob]) {
    const { messages } = host.start("tools/call", { name: "a__ask" });
    await until(() => expect(messages).toHaveLength(1));
    outcomes.push(messages[0].method ?? messages[0].result.content[0].text);
  }
  expect(outcomes).toEqual([
    "elicitation/create",
    expect.stringContaining("limits.maxParkedCalls (2)"),
    "elicitation/create",
  ]);
});
