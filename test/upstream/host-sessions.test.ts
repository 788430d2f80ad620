import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { AUTH } from "../kit/gateway.js";
import { connect, exchange, heard, type RawHost } from "../kit/raw-host.js";
import { text, tool } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { at, startReplicas } from "../replicas/support.js";
import { arrival, callsTo, failureOf, front, LEGACY, MODERN, STATEFUL, type Kind } from "./support.js";

const STDIO: Kind = { era: "legacy", transport: "stdio" };

/** The process or session that serves this host. */
async function servedBy(upstream: Upstream, host: RawHost) {
  expect(failureOf(await host.call("up__echo"))).toBeUndefined();
  return upstream.clients.indexOf(callsTo(upstream).at(-1)!.client);
}

const end = (host: RawHost) => exchange(host.url, { method: "DELETE", headers: host.headers() }).ended;

async function windows(kind: Kind, server: object = {}) {
  const scene = await front(kind, { server: { era: kind.era, ...server } });
  const open = (name = "alice") => connect(scene.gateway.url, "legacy", { key: `${name}-key` });
  return { ...scene, open, of: (host: RawHost) => servedBy(scene.upstream, host) };
}

describe.each(STATEFUL)("with a $era server over $transport", (kind) => {
  test("two sessions that hold their streams keep their state apart", async () => {
    const { open, of, clock } = await windows(kind);
    const [first, second] = [await open(), await open()];
    await first.listen();
    await second.listen();
    const served = [await of(first), await of(second)];
    expect(served[0]).not.toBe(served[1]);
    await clock.advance(300_000);
    expect([await of(first), await of(second)]).toEqual(served);
  });

  test("a host that opens a session for every call keeps its state", async () => {
    const { open, of } = await windows(kind);
    const served = new Set();
    for (const isEnded of [true, false, true, false]) {
      const host = await open();
      if (isEnded) await host.listen();
      served.add(await of(host));
      if (isEnded) await end(host);
    }
    expect(served.size).toBe(1);
  });
});

test("a session with a call running on any server is open", async () => {
  const [other, held] = [await startUpstream("modern"), gate()];
  other.addTool("slow", () => held.opened.then(() => text("done")));
  const { upstream, gateway, open, of } = await windows(STDIO);
  const keys = [{ name: "alice", key: "alice-key" }];
  gateway.reconfigure({
    auth: { keys },
    mcpServers: { up: { ...upstream.config, era: "legacy" }, other: other.config },
  });
  const [first, second] = [await open(), await open()];
  const hers = await of(first);
  const slow = first.call("other__slow");
  await arrival(other, 1);
  expect(await of(second)).not.toBe(hers);
  held.open();
  await slow;
  expect(await of(first)).toBe(hers);
});

test("a session stays open for a minute after it loses its stream", async () => {
  const { open, of, clock, gateway } = await windows(STDIO);
  gateway.reconfigure({
    ...JSON.parse(readFileSync(gateway.file, "utf8")),
    auth: { ...AUTH, admins: ["key:alice"] },
  });
  const status = async (): Promise<any> =>
    (
      await fetch(`${gateway.origin}/admin/api/status`, { headers: { authorization: "Bearer alice-key" } })
    ).json();
  const first = await open();
  const stream = await first.listen();
  const hers = await of(first);
  stream.hangUp();
  await until(async () => expect((await status()).pools.streams.used).toBe(0));
  await clock.advance(59_999);
  const second = await open();
  await second.listen();
  expect(await of(second)).not.toBe(hers);
  await clock.advance(1);
  expect(await of(await open())).toBe(hers);
});

test("another caller, and a host without sessions, take nothing over", async () => {
  const { open, of, alice } = await windows(STDIO);
  const left = await of(await open());
  const others = [await of(await open("bob")), await of(alice)];
  expect(others).not.toContain(left);
  expect(await of(await open())).toBe(left);
});

test.each([{ env: { FILE: "${caller}.json" } }, { isolation: "caller" }])(
  "with %j, a caller's open sessions share one process",
  async (server) => {
    const { open, of, alice } = await windows(STDIO, server);
    const [first, second] = [await open(), await open()];
    await first.listen();
    await second.listen();
    expect(new Set([await of(first), await of(second), await of(alice)]).size).toBe(1);
  },
);

test.each([
  [1, {}],
  [2, { isolation: "caller" }],
])(
  "a caller's hosts with different capabilities get %i of a ${caller} server's processes, with %j",
  async (count, server) => {
    const { gateway, of } = await windows(STDIO, { env: { FILE: "${caller}.json" }, ...server });
    const open = (capabilities: object) => connect(gateway.url, "legacy", { key: "alice-key", capabilities });
    expect(new Set([await of(await open({ sampling: {} })), await of(await open({}))]).size).toBe(count);
  },
);

test("a stateless server with each caller's own headers needs no session for each window", async () => {
  const { upstream, open } = await windows(MODERN, { era: undefined, forwardHeaders: ["x-team"] });
  for (const host of [await open(), await open(), await open()]) {
    await host.listen();
    await host.call("up__echo");
  }
  await until(() => expect(upstream.listens).toHaveLength(1));
});

test.each([LEGACY, STDIO])(
  "a list that changed over $transport is one window's, and passes on with its state",
  async (kind) => {
    const { upstream, open, of, clock } = await windows(kind);
    const [first, second] = [await open(), await open()];
    const [hers, other] = [await first.listen(), await second.listen()];
    const client = upstream.clients[await of(first)]!;
    await of(second);
    upstream.handlers["tools/list"] = (context) => ({
      tools: context.client === client ? [tool("echo"), tool("unlocked")] : [tool("echo")],
    });
    upstream.announce("tools", client);
    await advanceUntil(clock, 100, () => expect(heard(hers, "tools/list_changed")).not.toEqual([]));
    expect([await first.toolNames(), await second.toolNames()]).toEqual([
      ["up__echo", "up__unlocked"],
      ["up__echo"],
    ]);
    expect(heard(other, "tools/list_changed")).toEqual([]);
    await end(first);
    const third = await open();
    await of(third);
    expect(await third.toolNames()).toEqual(["up__echo", "up__unlocked"]);
  },
);

test("with several urls, a new session goes to the address that has the state", async () => {
  const other = await startUpstream("legacy");
  const { upstream, gateway, open } = await windows(LEGACY);
  const keys = [{ name: "alice", key: "alice-key" }];
  gateway.reconfigure({ auth: { keys }, mcpServers: { up: { urls: [upstream.url, other.url] } } });
  for (let count = 0; count < 4; count++) await (await open()).call("up__echo");
  expect(new Set([...callsTo(upstream), ...callsTo(other)].map(({ client }) => client)).size).toBe(1);
});

test("among replicas, a stream on one keeps a session open on another", async () => {
  const up = await startUpstream("legacy", "stdio");
  const { host, urls } = await startReplicas({ mcpServers: { up: up.config } }, 2);
  const [here, there] = urls as [string, string];
  const first = await host("legacy");
  const hers = await servedBy(up, at(here, first));
  await at(there, first).listen();
  const second = await host("legacy");
  await at(there, second).listen();
  expect(await servedBy(up, at(there, second))).not.toBe(hers);
  expect(await servedBy(up, at(there, first))).toBe(hers);
  await end(at(there, first));
  expect(await servedBy(up, at(there, await host("legacy")))).toBe(hers);
});
