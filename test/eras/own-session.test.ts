import { describe, expect, test } from "vitest";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { ASK, asking, converse, form, isQuestion, lastOf, stage, valueIn } from "./support.js";

const REFUSED = { error: { code: -32603, message: expect.stringContaining("cannot tell") } };

describe.each(["stdio", "sse"] as const)("with two hosts on one key, a question over %s", (transport) => {
  test.each([
    ["legacy", "legacy"],
    ["legacy", "modern"],
    ["modern", "legacy"],
  ] as const)("in a %s host's call does not go to a %s host", async (firstEra, secondEra) => {
    const [bothRunning, end] = [gate(), gate()];
    const { upstream, join } = await stage({
      era: "legacy",
      transport,
      tools: {
        ask: (context) => bothRunning.opened.then(() => asking([form()])(context)),
        wait: () => (bothRunning.open(), end.opened.then(() => text("done"))),
      },
    });
    const [first, second] = [await join(firstEra), await join(secondEra)];
    const asked = converse(first, "tools/call", ASK);
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(1));
    const other = converse(second, "tools/call", { name: "up__wait" });
    expect(valueIn((await asked).result)).toEqual([[REFUSED]]);
    end.open();
    expect((await other).asked).toEqual([]);
  });

  test.each(["in its call", "on its stream"])(
    "of a cancelled call does not reach the other %s",
    async (where) => {
      const end = gate();
      const tools = { abandoned: () => NEVER, wait: () => end.opened.then(() => text("done")) };
      const { upstream, join } = await stage({ era: "legacy", transport, tools });
      const [first, second] = [await join("legacy"), await join("legacy")];
      const request = first.message("tools/call", { name: "up__abandoned" });
      first.post(request);
      const abandoned = await until(() => upstream.requests("tools/call")[0] ?? Promise.reject(new Error()));
      await first.notify("notifications/cancelled", { requestId: request.id });
      await until(() => expect(abandoned.cancelled).toBe(true));
      const isInCall = where === "in its call";
      const stream = isInCall ? second.start("tools/call", { name: "up__wait" }) : await second.listen();
      await until(() => expect(upstream.requests("tools/call")).toHaveLength(isInCall ? 2 : 1));
      const { method, params } = form();
      expect(await abandoned.ask(method, params)).toMatchObject(REFUSED);
      end.open();
      if (isInCall) await lastOf(stream);
      expect(stream.messages.filter(isQuestion)).toEqual([]);
    },
  );
});
