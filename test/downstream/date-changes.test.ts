import { expect, test } from "vitest";
import { ASK, CAPABLE, form, lastOf, questionOn, reply } from "../eras/support.js";
import { MINUTE } from "../kit/fake-clock.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { setUp } from "./support.js";

const HOUR = 60 * MINUTE;

test.each([HOUR, -HOUR])(
  "a session is freed after 30 idle minutes, if the date moves by %d",
  async (shift) => {
    const { url, upstream, clock } = await setUp();
    const host = await connect(url, "legacy");
    await host.result("resources/subscribe", { uri: "up+file:///a" });
    clock.shiftDate(shift);
    await clock.advance(2 * MINUTE);
    await (await connect(url, "modern")).call("up__echo");
    expect(upstream.subscribers("file:///a")).toBe(1);
    await clock.advance(30 * MINUTE);
    await until(() => expect(upstream.subscribers("file:///a")).toBe(0));
  },
);

test("an answer is in time, although the date jumped while it was awaited", async () => {
  const { url, upstream, clock } = await setUp();
  upstream.addTool("ask", (call) =>
    call.params.inputResponses
      ? { content: [] }
      : { resultType: "input_required", inputRequests: { one: form() } },
  );
  const host = await connect(url, "legacy", { capabilities: CAPABLE });
  const call = host.start("tools/call", ASK);
  const question = await questionOn(call);
  clock.shiftDate(HOUR);
  await reply(host, question);
  expect((await lastOf(call)).result).toEqual({ content: [] });
});
