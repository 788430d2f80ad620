import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { connect, exchange, type RawHost } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { UPSTREAMS, type Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, front, LEGACY, OVER_HTTP, STATEFUL } from "./support.js";

/** The number of the process or session that serves this host. */
async function servedBy(upstream: Upstream, host: RawHost): Promise<number> {
  expect(failureOf(await host.call("up__echo"))).toBeUndefined();
  return upstream.clients.indexOf(callsTo(upstream).at(-1)!.client);
}

const sharing = { caller: [1, 1, 1, 2], shared: [0, 0, 0, 0], session: [1, 2, 3, 4] };
test.each(
  STATEFUL.flatMap((kind) =>
    Object.entries(sharing).map(([isolation, expected]) => ({ ...kind, isolation, expected })),
  ),
)("isolation $isolation ($era, $transport)", async ({ isolation, expected, ...kind }) => {
  const { upstream, gateway, alice, bob } = await front(kind, { server: { isolation, era: kind.era } });
  const session = () => connect(gateway.url, "legacy", { key: "alice-key" });
  const served = [];
  for (const host of [await session(), await session(), alice, bob])
    served.push(await servedBy(upstream, host));
  expect(served).toEqual(expected);
  expect(await servedBy(upstream, alice)).toBe(expected[2]);
});

test.each(STATEFUL)("ending a host's session ends what was its alone ($era, $transport)", async (kind) => {
  const { upstream, gateway } = await front(kind, { server: { isolation: "session", era: kind.era } });
  const host = await connect(gateway.url, "legacy", { key: "alice-key" });
  await host.call("up__echo");
  await exchange(gateway.url, { method: "DELETE", headers: host.headers() }).ended;
  await until(() => expect(upstream.clients.map(({ closed }) => closed)).toEqual([false, true]));
});

test("a legacy server gets a session for each set of capabilities", async () => {
  const { upstream, gateway, alice } = await front(LEGACY);
  const asking = await connect(gateway.url, "modern", { key: "alice-key", capabilities: { sampling: {} } });
  const [plain, sampling] = [await servedBy(upstream, alice), await servedBy(upstream, asking)];
  expect(upstream.clients[plain]!.capabilities).toEqual({});
  expect(upstream.clients[sampling]!.capabilities).toEqual({ sampling: {} });
});

test.each([
  ["stdio", {}, false],
  ["stdio", { roots: true }, true],
  ["http", {}, true],
  ["http", { isolation: "shared" }, false],
] as const)("roots over %s with %j are declared: %s", async (transport, server, isDeclared) => {
  const { upstream, gateway } = await front({ era: "legacy", transport }, { server });
  const host = await connect(gateway.url, "modern", { key: "alice-key", capabilities: { roots: {} } });
  const index = await servedBy(upstream, host);
  expect("roots" in upstream.clients[index]!.capabilities).toBe(isDeclared);
});

test.each(STATEFUL)("listing starts nothing for a caller ($era, $transport)", async (kind) => {
  const { upstream, clock, alice, bob } = await front(kind);
  await clock.advance(400_000);
  for (const host of [alice, bob]) expect(await host.toolNames()).toEqual(["up__echo"]);
  expect(upstream.clients).toHaveLength(1);
});

test.each(STATEFUL)(
  "a connection expires when idle, but not during a call ($era, $transport)",
  async (kind) => {
    const finish = gate();
    const { upstream, clock, alice } = await front(kind, {
      server: { idleMs: 1000 },
      prepare: (server) => server.addTool("slow", () => finish.opened.then(() => text("done"))),
    });
    const slow = alice.call("up__slow");
    await arrival(upstream, 1);
    await clock.advance(5000);
    finish.open();
    expect(textOf(await slow)).toBe("done");
    await clock.advance(999);
    expect(await servedBy(upstream, alice)).toBe(1);
    await clock.advance(1000);
    await until(() => expect(upstream.clients[1]!.closed).toBe(true));
    expect(await servedBy(upstream, alice)).toBeGreaterThan(1);
  },
);

test.each(STATEFUL.filter(({ transport }) => transport !== "stdio"))(
  "the cap on connections is named, and expiry makes room ($era, $transport)",
  async (kind) => {
    const { upstream, clock, alice, bob } = await front(kind, {
      limits: { maxConnections: 1 },
      server: { idleMs: 1000 },
    });
    await alice.call("up__echo");
    for (let round = 0; round < 6; round++)
      expect(textOf(await bob.call("up__echo"))).toContain(
        "limits.maxConnections (1) are in use. The call did not run.",
      );
    await clock.advance(1000);
    expect(await servedBy(upstream, bob)).toBeGreaterThan(1);
  },
);

test.each(UPSTREAMS)("ids and progress tokens are minted ($era, $transport)", async (kind) => {
  const { upstream, alice, bob } = await front(kind, { server: { isolation: "shared" } });
  for (const host of [alice, bob])
    await host.post(
      host.message("tools/call", { name: "up__echo", _meta: { progressToken: "mine" } }, "mine"),
    ).ended;
  const [first, second] = callsTo(upstream);
  expect(first!.raw + second!.raw).not.toContain("mine");
  expect(first!.message.id).not.toBe(second!.message.id);
  expect(first!.params._meta.progressToken).not.toBe(second!.params._meta.progressToken);
});

test.each(OVER_HTTP)("a host's headers stop at the gateway ($era, $transport)", async (kind) => {
  const { upstream, gateway } = await front(kind, { server: { headers: { "X-Token": "configured" } } });
  const headers = { cookie: "id=alice", "x-custom": "alice", "user-agent": "alice" };
  for (const era of ["modern", "legacy"] as const) {
    const host = await connect(gateway.url, era, { key: "alice-key", headers });
    await host.call("up__echo");
    expect(callsTo(upstream).at(-1)!.headers["x-token"]).toBe("configured");
    expect(JSON.stringify(upstream.received.map((each) => each.headers))).not.toMatch(/alice|authorization/);
    if (host.sessionId) expect(callsTo(upstream).at(-1)!.headers["mcp-session-id"]).not.toBe(host.sessionId);
  }
});
