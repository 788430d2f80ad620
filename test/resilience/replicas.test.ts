import { expect, test } from "vitest";
import { startReplicas } from "../replicas/support.js";
import { arrival, LEGACY } from "../upstream/support.js";
import { codeOf, obedientUpstream, repeat } from "./crowd.js";

/** One session serves everyone, so two of each caller's three calls are forwarded to its owner. */
async function start() {
  const upstream = await obedientUpstream(LEGACY);
  const up = { ...upstream.config, era: "legacy", isolation: "shared", maxConcurrent: 4 };
  const { host } = await startReplicas({ mcpServers: { up } });
  return { upstream, alice: await host("modern"), bob: await host("modern", "bob") };
}

test("a forwarded call's failure counts against its own caller", async () => {
  const { alice, bob } = await start();
  await repeat(5, () => codeOf(alice, "a", "bad"));
  expect(await repeat(3, () => codeOf(alice, "a"))).toEqual(Array(3).fill("breaker_open"));
  expect(await repeat(3, () => codeOf(bob, "a"))).toEqual(Array(3).fill("ok"));
});

test("forwarded calls are held to their caller's share of the slots", async () => {
  const { upstream, alice, bob } = await start();
  for (let count = 0; count < 9; count++)
    alice.start("tools/call", { name: "up__a", arguments: { act: "hang" } });
  await arrival(upstream, 3);
  expect(await repeat(3, () => codeOf(bob, "a"))).toEqual(Array(3).fill("ok"));
});
