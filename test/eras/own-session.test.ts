import { describe, expect, test } from "vitest";
import { NEVER, text, type Handler } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { ASK, asking, converse, form, isQuestion, lastOf, stage, valueIn } from "./support.js";

const REFUSED = { error: { code: -32603, message: expect.stringContaining("cannot tell") } };

const server = { isolation: "caller" };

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
      server,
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
      const { upstream, join } = await stage({ era: "legacy", transport, tools, server });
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

test.each(["stdio", "sse"] as const)(
  "by default, each session on one key gets its own questions over %s",
  async (transport) => {
    const bothRunning = gate();
    const ask: Handler = (context) => {
      if (context.server.requests("tools/call").length === 2) bothRunning.open();
      return bothRunning.opened.then(() => asking([form(context.params.arguments.window)])(context));
    };
    const { join } = await stage({ era: "legacy", transport, tools: { ask } });
    const askIn = async (window: string) =>
      (await converse(await join("legacy"), "tools/call", { ...ASK, arguments: { window } })).asked;
    expect(await Promise.all([askIn("first"), askIn("second")])).toMatchObject([
      [form("first")],
      [form("second")],
    ]);
  },
);
