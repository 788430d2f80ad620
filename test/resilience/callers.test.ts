import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { UPSTREAMS } from "../kit/upstream.js";
import { arrival, callsTo, LEGACY, MODERN, STREAMABLE } from "../upstream/support.js";
import { codeOf, crowd, obedientUpstream, repeat } from "./crowd.js";

const BREAKER_OPEN = -31008;

async function start(kind = MODERN, settings: object = {}) {
  const upstream = await obedientUpstream(kind);
  return { upstream, ...(await crowd({ ...upstream.config, ...settings })) };
}

describe("one caller's failures", () => {
  test.each(STREAMABLE)(
    "open the circuit of a $era tool for that caller alone, however long they go on",
    async (kind) => {
      const { clock, status, alice, bob } = await start(kind);
      await repeat(5, () => codeOf(alice, "a", "bad"));
      expect(textOf(await alice.call("up__a"))).toContain('"a" has been failing for this caller');
      for (let round = 0; round < 4; round++) {
        expect([await codeOf(bob, "a"), await codeOf(alice, "a")]).toEqual(["ok", "breaker_open"]);
        await clock.advance(10_000);
        expect(await codeOf(alice, "a", "bad")).toBe("broken_reply");
      }
      expect(await status()).toMatchObject({
        state: "up",
        circuit: "closed",
        openCircuits: ["tools/call a, for key:alice"],
        lastError: { code: "broken_reply" },
      });
      await clock.advance(10_000);
      expect([await codeOf(alice, "a"), await codeOf(alice, "a")]).toEqual(["ok", "ok"]);
      expect((await status()).openCircuits).toEqual([]);
    },
  );

  test.each([
    ["prompts/get", (word: string) => ({ name: "up__greet", arguments: { word } })],
    ["resources/read", (word: string) => ({ uri: `up+file:///${word}` })],
    [
      "completion/complete",
      (value: string) => ({ ref: { type: "ref/prompt", name: "up__greet" }, argument: { name: "a", value } }),
    ],
  ])("of %s do not reach another", async (method, params) => {
    const { upstream, status, alice, bob } = await start();
    upstream.handlers[method] = () => ({ messages: [], contents: [], completion: { values: [] } });
    await repeat(5, (index) => alice.request(method, params(`bad-${index}`)));
    expect((await alice.request(method, params("good"))).error.code).toBe(BREAKER_OPEN);
    expect((await status()).state).toBe("up");
    expect((await bob.request(method, params("good"))).error).toBeUndefined();
    expect(await codeOf(bob, "a")).toBe("ok");
  });

  test.each(UPSTREAMS)("to answer on four tools leave another served ($era, $transport)", async (kind) => {
    const { upstream, clock, status, alice, bob } = await start(kind);
    const calls = ["a", "b", "c", "d", "a", "b"].map((name) => codeOf(alice, name, "hang"));
    await arrival(upstream, 6);
    await clock.advance(60_000);
    await Promise.all(calls);
    expect(await codeOf(alice, "a")).toBe("breaker_open");
    expect(await status()).toMatchObject({ state: "up", openCircuits: ["the whole server, for key:alice"] });
    expect(await codeOf(bob, "a")).toBe("ok");
  });

  test.each(STREAMABLE)("to be let in with their own account leave another served ($era)", async (kind) => {
    const { upstream, gateway, status } = await start(kind, { forwardHeaders: ["x-account"], era: kind.era });
    const as = (name: string): Promise<RawHost> =>
      connect(gateway.url, "modern", { key: `${name}-key`, headers: { "x-account": name } });
    const [alice, bob] = [await as("alice"), await as("bob")];
    await alice.toolNames();
    upstream.intercept = ({ headers }, response) =>
      headers["x-account"]?.includes("broken") === true && !!response.writeHead(500).end();
    const broken = await connect(gateway.url, "modern", {
      key: "alice-key",
      headers: { "x-account": "broken" },
    });
    await repeat(6, (index) => broken.request("resources/read", { uri: `up+file:///${index}` }));
    expect(await codeOf(alice, "a")).toBe("breaker_open");
    expect((await status()).state).toBe("per_caller");
    expect(await codeOf(bob, "a")).toBe("ok");
  });

  test("to begin a session leave those who have one served", async () => {
    const { upstream, alice, bob } = await start(LEGACY);
    await codeOf(bob, "a");
    upstream.intercept = (_request, response, message) =>
      message?.method === "initialize" && !!response.writeHead(503).end();
    expect((await repeat(6, () => codeOf(alice, "a"))).slice(4)).toEqual(["unreachable", "breaker_open"]);
    expect(await codeOf(bob, "a")).toBe("ok");
  });

  test("open no address's circuit for another caller", async () => {
    const upstreams = [await obedientUpstream(MODERN), await obedientUpstream(MODERN)];
    const { status, alice, bob } = await crowd({ urls: upstreams.map(({ url }) => url) });
    await until(async () => expect(await codeOf(alice, "a", "bad")).toBe("breaker_open"));
    await until(async () =>
      expect(await status()).toMatchObject({ state: "up", addresses: [{ isUp: true }, { isUp: true }] }),
    );
    expect(new Set(await repeat(6, () => codeOf(bob, "a")))).toEqual(new Set(["ok"]));
  });
});

describe("everyone's circuit", () => {
  /** Three callers fail five times between them. */
  async function opened() {
    const setup = await start();
    const { alice, bob, carol, dave } = setup;
    for (const host of [alice, bob, alice, bob, carol]) await codeOf(host, "a", "bad");
    expect(await codeOf(dave, "a")).toBe("breaker_open");
    return setup;
  }

  test("stays closed for two callers' failures", async () => {
    const { alice, bob, carol } = await start();
    await repeat(12, (index) => codeOf(index % 2 ? alice : bob, "a", "bad"));
    expect(await codeOf(carol, "a")).toBe("ok");
  });

  test("of a tool opens for three callers' failures, and one good probe closes it", async () => {
    const { clock, status, alice, dave } = await opened();
    expect(await status()).toMatchObject({ state: "degraded", openCircuits: ["tools/call a"] });
    await clock.advance(10_000);
    expect([await codeOf(dave, "a"), await codeOf(alice, "a")]).toEqual(["ok", "ok"]);
    expect(await status()).toMatchObject({ state: "up", openCircuits: [] });
  });

  test("of the server opens when they fail on several tools", async () => {
    const { status, alice, bob, carol, dave } = await start();
    for (const name of "ab") for (const host of [alice, bob, carol]) await codeOf(host, name, "bad");
    expect(await codeOf(dave, "d")).toBe("breaker_open");
    expect((await status()).state).toBe("down");
  });

  test("opens when half of a busy window is three callers' failures", async () => {
    const { alice, bob, carol, dave } = await start();
    for (let round = 0; round < 10; round++) {
      expect(await codeOf(dave, "a")).toBe("ok");
      await codeOf([alice, bob, carol][round % 3]!, "a", "bad");
    }
    expect(await codeOf(dave, "a")).toBe("breaker_open");
  });

  test.each(STREAMABLE)("opens when one caller cannot connect ($era)", async (kind) => {
    const { upstream, alice, bob } = await start(kind);
    await upstream.stop();
    await until(async () => expect(await codeOf(alice, "a")).toBe("breaker_open"));
    expect(await codeOf(bob, "b")).toBe("breaker_open");
  });

  test("is not kept open by a caller who is first with a bad probe", async () => {
    const { clock, alice, dave } = await opened();
    await clock.advance(10_000);
    expect(await repeat(2, () => codeOf(alice, "a", "bad"))).toEqual(["broken_reply", "breaker_open"]);
    expect([await codeOf(dave, "a"), await codeOf(alice, "a")]).toEqual(["ok", "breaker_open"]);
  });

  test("nor by one whose probe hangs", async () => {
    const { upstream, clock, alice, dave } = await opened();
    await clock.advance(10_000);
    alice.start("tools/call", { name: "up__a", arguments: { act: "hang" } });
    await arrival(upstream, 1);
    expect([await codeOf(alice, "a"), await codeOf(dave, "a")]).toEqual(["breaker_open", "ok"]);
  });

  test("opens again after three bad probes, and those callers take no more of them", async () => {
    const { upstream, clock, alice, bob, carol, dave } = await opened();
    for (const expected of ["breaker_open", "ok"]) {
      await clock.advance(10_000);
      for (const host of [alice, bob, carol]) expect(await codeOf(host, "a", "bad")).toBe("broken_reply");
      expect(await codeOf(dave, "a")).toBe(expected);
    }
    expect(callsTo(upstream)).toHaveLength(1);
  });
});

describe.each([
  ["a caller", async () => start().then(({ clock, alice }) => ({ clock, host: alice }))],
  [
    "everyone, with no auth",
    async () => {
      const clock = new FakeClock();
      const { url } = await runGateway(
        { mcpServers: { up: (await obedientUpstream(MODERN)).config } },
        { clock },
      );
      return { clock, host: await connect(url, "modern") };
    },
  ],
])("the window of %s", (_, setUp) => {
  test("holds the successes that came before the first failure, for ten seconds", async () => {
    const { clock, host } = await setUp();
    const byTurns = async (): Promise<string[]> => [await codeOf(host, "a"), await codeOf(host, "a", "bad")];
    await repeat(300, () => codeOf(host, "a"));
    await clock.advance(9000);
    expect((await repeat(40, byTurns)).flat()).not.toContain("breaker_open");
    await clock.advance(1000);
    await byTurns();
    expect(await codeOf(host, "a")).toBe("breaker_open");
  });
});
