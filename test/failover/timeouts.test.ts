import { expect, test } from "vitest";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { callsTo, failureOf, serve } from "../upstream/support.js";

test("timeouts at one address open no circuit of the server's", async () => {
  const [stuck, well] = await Promise.all([startUpstream("modern"), startUpstream("modern")]);
  stuck.handlers.echo = () => NEVER;
  const server = { timeoutMs: 1000, breaker: { failures: 1 } };
  const { clock, alice } = await serve({ urls: [stuck.url, well.url] }, { server });
  await until(() => expect([stuck.listens.length, well.listens.length]).toEqual([1, 1]));
  const calls = [alice.call("up__echo"), alice.call("up__echo")];
  await until(() => expect(callsTo(stuck)).toHaveLength(1));
  await Promise.race(calls);
  await clock.advance(1000);
  await Promise.all(calls);
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
});
