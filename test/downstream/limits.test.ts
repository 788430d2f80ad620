import { describe, expect, test } from "vitest";
import { connect, ERAS, exchange, heard, RawHost } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { setUp, stall, streamRequest } from "./support.js";

const A = "up+file:///a";

describe.each(ERAS)("for a %s host", (era) => {
  test.each([{}, { "transfer-encoding": "chunked" }])(
    "maxRequestBytes is exact, with %j",
    async (headers) => {
      const host = await connect((await setUp({ limits: { maxRequestBytes: 100_000 } })).url, era);
      const message = host.message("tools/call", { name: "up__echo" });
      const post = (length: number) =>
        host.post(message, { headers, body: JSON.stringify(message).padEnd(length) }).ended;

      expect((await post(100_000)).messages[0]).toHaveProperty("result");
      expect(await post(100_001)).toMatchObject({
        status: 413,
        text: expect.stringContaining("limits.maxRequestBytes (100000)"),
      });
    },
  );

  test("maxDepth is exact, and megabytes of brackets are refused by it", async () => {
    const { url, upstream } = await setUp({ limits: { maxDepth: 32 } });
    upstream.handlers.echo = () => ({ content: [] });
    const host = await connect(url, era);
    const message = host.message("tools/call", { name: "up__echo", arguments: { deep: "HERE" } }, 5);
    const post = (depth: number) =>
      host.post(message, {
        body: JSON.stringify(message).replace('"HERE"', "[".repeat(depth - 3) + "]".repeat(depth - 3)),
      }).ended;

    expect((await post(32)).messages[0].result.content).toEqual([]);
    for (const depth of [33, 4_000_000]) {
      expect(await post(depth)).toMatchObject({
        status: 400,
        messages: [{ id: 5, error: { message: expect.stringContaining("limits.maxDepth (32)") } }],
      });
    }
  });

  test("maxStreams is exact, and a closed stream makes room", async () => {
    const host = await connect((await setUp({ limits: { maxStreams: 2 } })).url, era);
    const isStream = ({ headers }: { headers: any }) => headers["content-type"] === "text/event-stream";
    const streams = [await host.listen(), await host.listen()];
    expect(streams.map(isStream)).toEqual([true, true]);
    expect((await (await host.listen()).ended).text).toContain("limits.maxStreams (2)");
    streams[0]!.hangUp();
    await until(async () => expect(isStream(await host.listen())).toBe(true));
  });

  test("maxSubscriptions is exact", async () => {
    const { url, upstream } = await setUp({ limits: { maxSubscriptions: 2 } });
    const host = await connect(url, era);
    const uris = [A, "up+file:///b", "up+file:///c"];
    await host.listen(uris.slice(0, 2));
    const { error } = await (era === "modern"
      ? host.request("subscriptions/listen", { notifications: { resourceSubscriptions: uris } })
      : host.request("resources/subscribe", { uri: uris[2] }));

    expect(error.message).toContain("limits.maxSubscriptions (2)");
    await until(() => expect(uris.map((uri) => upstream.subscribers(uri.slice(3)))).toEqual([1, 1, 0]));
  });

  // The kernel takes a few megabytes itself, so this limit cannot be met to the byte.
  test.each([
    { maxUnreadBytes: 64 * 2 ** 20, outcome: "kept" },
    { maxUnreadBytes: 2 ** 20, outcome: "dropped" },
  ])(
    "a stream with 16 MB unread is $outcome at a limit of $maxUnreadBytes",
    async ({ maxUnreadBytes, outcome }) => {
      const { url, upstream, gateway } = await setUp({ limits: { maxUnreadBytes, maxStreams: 2 } });
      const [slow, quick] = [await connect(url, era), await connect(url, era)];
      await stall(gateway.port, streamRequest(slow, [A]));
      if (era === "legacy") await slow.result("resources/subscribe", { uri: A });
      const stream = await quick.listen([A]);
      const listen = upstream.listens.findLast(({ raw }) => raw.includes("file:///a"))!;
      const _meta = {
        "io.modelcontextprotocol/subscriptionId": listen.message.id,
        padding: "x".repeat(2 ** 19),
      };
      for (let sent = 1; sent <= 32; sent++) {
        listen.notify("resources/updated", { uri: "file:///a", _meta });
        await until(() => expect(heard(stream, "resources/updated").length).toBe(sent));
      }

      const { headers } = await quick.listen();
      expect(headers["content-type"]).toBe(outcome === "dropped" ? "text/event-stream" : "application/json");
    },
  );
});

describe("maxSessions", () => {
  test("refuses one more only while all are in use, and never a DELETE", async () => {
    const { url } = await setUp({ limits: { maxSessions: 2 } });
    const evicted = await connect(url, "legacy");
    for (let count = 0; count < 2; count++)
      expect((await (await connect(url, "legacy")).listen()).status).toBe(200);

    const refused = await new RawHost(url, "legacy").start("initialize").ended;
    expect(refused).toMatchObject({
      status: 503,
      headers: { "retry-after": "1" },
      text: expect.stringContaining("limits.maxSessions (2)"),
    });
    expect(await (await connect(url, "modern")).toolNames()).toContain("up__echo");
    expect((await exchange(url, { method: "DELETE", headers: evicted.headers() }).ended).status).toBe(200);
  });

  test("makes room by freeing the session that has been idle longest, whose id still works", async () => {
    const { url, upstream, clock } = await setUp({ limits: { maxSessions: 2 } });
    const [active, idle] = [await connect(url, "legacy"), await connect(url, "legacy")];
    await idle.result("resources/subscribe", { uri: "up+file:///b" });
    await clock.advance(1000);
    await active.result("resources/subscribe", { uri: A });
    await connect(url, "legacy");

    await until(() =>
      expect([upstream.subscribers("file:///a"), upstream.subscribers("file:///b")]).toEqual([1, 0]),
    );
    expect(await idle.toolNames()).toContain("up__echo");
  });
});
