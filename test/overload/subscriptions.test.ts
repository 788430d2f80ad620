import { expect, test } from "vitest";
import { ERAS, type RawHost } from "../kit/raw-host.js";
import { setUp } from "./set-up.js";

const uriOf = (index: number, length = 8000) => `a+file:///${index}/`.padEnd(length, "x");

/** Gives the reason for a refusal, or else the way to end the subscription. */
async function subscribe(host: RawHost, uri: string): Promise<string | (() => unknown)> {
  if (host.era === "legacy") {
    const { error } = await host.request("resources/subscribe", { uri });
    return error?.message ?? (() => host.result("resources/unsubscribe", { uri }));
  }
  const stream = await host.listen([uri]);
  return stream.messages[0].error?.message ?? (() => stream.hangUp());
}

test.each(ERAS)("a %s caller's subscriptions stop at its share of maxSubscriptionBytes", async (era) => {
  const { as, untilUsed } = await setUp({ maxSubscriptionBytes: 120_000 });
  const outcomes = [];
  for (const [index, name] of ["alice", "alice", "alice", "bob"].entries())
    outcomes.push(await subscribe(await as(name, era), uriOf(index)));
  const taken = expect.any(Function);
  expect(outcomes).toEqual([taken, taken, expect.stringContaining("limits.maxSubscriptionBytes"), taken]);
  for (const end of outcomes) if (typeof end === "function") await end();
  await untilUsed("maxSubscriptionBytes", 0);
});

test.each(ERAS)("a %s host may watch a URI of 8,192 characters, and no longer", async (era) => {
  const host = await (await setUp({})).as("alice", era);
  expect(await subscribe(host, uriOf(0, 8192))).toBeTypeOf("function");
  expect(await subscribe(host, uriOf(1, 8193))).toContain("8192 characters");
});

test("a stream does not keep an id of any length", async () => {
  const host = await (await setUp({})).as("alice");
  const listen = host.message("subscriptions/listen", { notifications: {} }, "x".repeat(8193));
  const message = await new Promise<any>((onMessage) => host.post(listen, { onMessage }));
  expect(message.error?.message).toContain("8192 characters");
});
