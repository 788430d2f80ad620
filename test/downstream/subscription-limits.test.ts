import { expect, test } from "vitest";
import { MINUTE } from "../kit/fake-clock.js";
import { connect, heard } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { setUp } from "./support.js";

const [A, B, C] = ["up+file:///a", "up+file:///b", "up+file:///c"];
const rateLimits = [{ on: ["up/file:///*"], calls: 2, perMs: 60 * MINUTE }];

test("a legacy host's subscription counts as a read, and past the limit does not reach the server", async () => {
  const { url, upstream } = await setUp({ rateLimits });
  const host = await connect(url, "legacy");
  await host.result("resources/read", { uri: A });
  await host.result("resources/subscribe", { uri: B });
  const { error } = await host.request("resources/subscribe", { uri: C });
  expect(error?.data).toMatchObject({ server: "up", code: "rate_limited", retryAfterMs: 60 * MINUTE });
  expect(upstream.received.filter(({ raw }) => raw.includes("file:///c"))).toEqual([]);
});

test("a modern host's acknowledgement leaves out what is past the limit", async () => {
  const { url, upstream } = await setUp({ rateLimits });
  const stream = await (await connect(url, "modern")).listen([A, B, C]);
  expect(stream.messages[0].params.notifications.resourceSubscriptions).toEqual([A, B]);
  expect(upstream.received.filter(({ raw }) => raw.includes("file:///c"))).toEqual([]);
});

test("a subscription that the gateway makes again, after idleness or a reload, is not counted", async () => {
  const { url, upstream, clock, gateway } = await setUp({ rateLimits });
  const host = await connect(url, "legacy");
  await host.result("resources/subscribe", { uri: A });
  await clock.advance(31 * MINUTE);
  await until(() => expect(upstream.subscribers("file:///a")).toBe(0));
  const stream = await host.listen();
  await until(() => expect(upstream.subscribers("file:///a")).toBe(1));
  const before = upstream.listens.at(-1);
  gateway.reconfigure({ rateLimits, mcpServers: { up: { ...upstream.config, timeoutMs: 5000 } } });
  await until(() => expect([before!.cancelled, upstream.subscribers("file:///a")]).toEqual([true, 1]));
  upstream.update("file:///a");
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  await host.result("resources/read", { uri: A });
});
