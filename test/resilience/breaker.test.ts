import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import {
  arrival,
  callsTo,
  failureOf,
  front,
  MODERN,
  OVER_STDIO,
  STREAMABLE,
  type Kind,
} from "../upstream/support.js";

/** Tools a, b and c do as their argument says. */
function obedient(kind: Kind = MODERN, server: object = {}) {
  return front(kind, {
    server,
    prepare(upstream) {
      for (const name of ["a", "b", "c"]) {
        upstream.addTool(name, ({ params, response }) => {
          if (params.arguments.act === "fail") response!.writeHead(500).end();
          return params.arguments.act === "work" ? text("ok") : NEVER;
        });
      }
    },
  });
}

async function codeOf(host: RawHost, name: string, act = "work"): Promise<string> {
  return failureOf(await host.call(`up__${name}`, { act }))?.code ?? "ok";
}

async function fail(host: RawHost, names: string): Promise<void> {
  for (const name of names) expect(await codeOf(host, name, "fail")).toBe("broken_reply");
}

test.each(STREAMABLE)(
  "five failures in a row open the circuit of a $era tool, and no other",
  async (kind) => {
    const { upstream, alice } = await obedient(kind);
    await fail(alice, "aaaa");
    expect(await codeOf(alice, "a")).toBe("ok");
    await fail(alice, "aaaaa");
    expect(textOf(await alice.call("up__a"))).toMatch(
      /^Server "up".*circuit breaker is open.*did not run. Try again in 10 s/,
    );
    expect(await codeOf(alice, "b")).toBe("ok");
    expect(callsTo(upstream)).toHaveLength(11);
  },
);

test("failures that span tools open the circuit of the whole server, whose list is still served", async () => {
  const { clock, alice } = await obedient();
  await fail(alice, "abcab");
  expect(await codeOf(alice, "echo")).toBe("breaker_open");
  expect((await alice.request("resources/read", { uri: "up+file:///a" })).error.code).toBe(-31008);
  expect(await alice.toolNames()).toHaveLength(4);
  await clock.advance(10_000);
  expect([await codeOf(alice, "c"), await codeOf(alice, "a")]).toEqual(["ok", "ok"]);
});

test.each(STREAMABLE)("failures to connect open the circuit of a $era server", async (kind) => {
  const { upstream, alice } = await obedient(kind);
  await upstream.stop();
  await until(async () => expect(await codeOf(alice, "a")).toBe("unreachable"));
  for (let round = 0; round < 4; round++) await codeOf(alice, "a");
  expect(await codeOf(alice, "b")).toBe("breaker_open");
});

test.each(UPSTREAMS)("timeouts count against the tool ($era, $transport)", async (kind) => {
  const { upstream, clock, alice } = await obedient(kind);
  const calls = Array.from({ length: 5 }, () => codeOf(alice, "a", "hang"));
  await arrival(upstream, 5);
  await clock.advance(60_000);
  expect(new Set(await Promise.all(calls))).toEqual(new Set(["timeout"]));
  expect([await codeOf(alice, "a"), await codeOf(alice, "b")]).toEqual(["breaker_open", "ok"]);
});

test("a failed probe opens the circuit again, and a good one closes it", async () => {
  const { clock, alice } = await obedient();
  await fail(alice, "aaaaa");
  await clock.advance(9999);
  expect(await codeOf(alice, "a")).toBe("breaker_open");
  await clock.advance(1);
  await fail(alice, "a");
  expect(await codeOf(alice, "a")).toBe("breaker_open");
  await clock.advance(10_000);
  expect(await codeOf(alice, "a")).toBe("ok");
  await fail(alice, "aaaa");
});

test.each(["aaaaa", "abcab"])(
  "one probe runs at a time, and a cancelled one decides nothing (%s)",
  async (names) => {
    const { upstream, clock, alice } = await obedient();
    await fail(alice, names);
    await clock.advance(10_000);
    const probe = alice.start("tools/call", { name: "up__a", arguments: { act: "hang" } });
    const running = await arrival(upstream, 6);
    expect(await codeOf(alice, "a")).toBe("breaker_open");
    probe.hangUp();
    await until(() => expect(running.cancelled).toBe(true));
    await fail(alice, "a");
    expect(await codeOf(alice, "a")).toBe("breaker_open");
  },
);

test("a probe that is refused as busy decides nothing", async () => {
  const { upstream, clock, alice } = await obedient(MODERN, { maxConcurrent: 1, maxQueued: 0 });
  await fail(alice, "aaaaa");
  await clock.advance(10_000);
  const blocker = alice.start("tools/call", { name: "up__b", arguments: { act: "hang" } });
  const running = await arrival(upstream, 6);
  for (let round = 0; round < 6; round++) expect(await codeOf(alice, "a")).toBe("busy");
  blocker.hangUp();
  await until(() => expect(running.cancelled).toBe(true));
  await fail(alice, "a");
  expect(await codeOf(alice, "a")).toBe("breaker_open");
});

test.each([
  ["half of a busy window opens a circuit", 1, 0, "breaker_open"],
  ["a third does not", 2, 0, "ok"],
  ["nor does half of a quiet one", 1, 2000, "ok"],
])("%s", async (_, successes, gapMs, expected) => {
  const { clock, alice } = await obedient();
  for (let round = 0; round < 11; round++) {
    await codeOf(alice, "a", "fail");
    for (let count = 0; count < successes; count++) await codeOf(alice, "a");
    await clock.advance(gapMs);
  }
  expect(await codeOf(alice, "a")).toBe(expected);
});

test.each(OVER_STDIO)("crashes of one caller's $era process cost no other caller", async (kind) => {
  const { upstream, clock, alice, bob } = await obedient(kind, {
    breaker: { failures: 2, resetMs: 600_000 },
  });
  upstream.handlers.a = ({ client, params }) =>
    params.arguments.act === "work" ? text("ok") : (client.drop(), NEVER);
  for (let round = 0; round < 3; round++) {
    await advanceUntil(clock, 2000, async () => expect(await codeOf(alice, "a", "crash")).toBe("crashed"));
  }
  expect(await codeOf(bob, "a")).toBe("ok");
});

test("a circuit does not keep a long URI, and still tells it from another", async () => {
  const upstream = await startUpstream("modern");
  const { url } = await runGateway({ mcpServers: { up: upstream.config } });
  const host = await connect(url, "modern");
  upstream.handlers["resources/read"] = ({ response }) => (response!.writeHead(500).end(), NEVER);
  const read = async (end: string): Promise<string> =>
    (await host.request("resources/read", { uri: `up+file:///${"a".repeat(3000)}${end}` })).error.message;
  for (let round = 0; round < 5; round++) await read("1");
  expect(await read("1")).toContain("circuit breaker is open");
  expect(await read("2")).not.toContain("circuit breaker is open");
  const status: any = await (await fetch(new URL("/admin/api/status", url))).json();
  expect(status.servers[0].openCircuits).toEqual([expect.stringMatching(/^resources\/read .{1,100}$/)]);
});
