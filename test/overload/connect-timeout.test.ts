import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { NEVER } from "../kit/scripted-server.js";
import { advanceUntil } from "../kit/until.js";
import { front, LEGACY } from "../upstream/support.js";

test("a silent server that is pinned to its era gets connectTimeoutMs once for each try of a call", async () => {
  const { upstream, clock, alice } = await front(LEGACY, {
    server: { era: "legacy", connectTimeoutMs: 5000 },
  });
  upstream.handlers.initialize = () => NEVER;
  const before = upstream.requests("initialize").length;
  let result: any;
  void alice.call("up__echo").then((given) => (result = given));
  await advanceUntil(clock, 500, () => expect(result).toBeDefined());
  expect(upstream.requests("initialize").length - before).toBe(2);
  expect(textOf(result)).toContain("connectTimeoutMs (5000)");
});
