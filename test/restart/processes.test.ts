import { expect, test } from "vitest";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import type { Upstream } from "../kit/upstream.js";
import { arrival, failureOf, front, isRunning, OVER_STDIO } from "../upstream/support.js";

const LEGACY_PROCESS = { era: "legacy", transport: "stdio" } as const;
const IDLE_MS = 600_000;
const running = ({ clients }: Upstream) => clients.filter(({ process }) => isRunning(process!.pid));

test.each(OVER_STDIO)("a $era server that is only listed stops, and a call starts it", async (kind) => {
  const { upstream, clock, alice } = await front(kind, { server: { idleMs: IDLE_MS } });
  const stream = await alice.listen();
  await clock.advance(IDLE_MS - 1);
  await alice.toolNames();
  await clock.advance(1);
  await until(() => expect(running(upstream)).toEqual([]));

  upstream.tools = [tool("echo"), tool("new")];
  await clock.advance(IDLE_MS);
  const list = await alice.result("tools/list");
  expect(list.tools).toMatchObject([{ name: "up__echo" }]);
  expect(list._meta?.["mcp-manifold/unavailable"]).toBeUndefined();

  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
  expect(await alice.toolNames()).toEqual(["up__echo", "up__new"]);
});

test("a dormant server's list is refreshed in the background once it is hours old", async () => {
  const { upstream, clock, alice } = await front(LEGACY_PROCESS, { server: { idleMs: IDLE_MS } });
  await clock.advance(7 * 3_600_000);
  upstream.tools = [tool("new")];
  const stream = await alice.listen();
  expect(await alice.toolNames()).toEqual(["up__echo"]);
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
  await clock.advance(IDLE_MS);
  await until(() => expect(running(upstream)).toEqual([]));
});

test("a shared process stays while something is subscribed", async () => {
  const { upstream, clock, alice } = await front(LEGACY_PROCESS, {
    server: { idleMs: 1000, isolation: "shared" },
  });
  const stream = await alice.listen(["up+file:///note"]);
  await clock.advance(5000);
  await alice.call("up__echo");
  expect(upstream.clients).toHaveLength(1);
  stream.hangUp();
  await arrival(upstream, 1, "resources/unsubscribe");
  await clock.advance(2000);
  await until(() => expect(running(upstream)).toEqual([]));
});

test.each([
  ...OVER_STDIO.map((kind) => ({ ...kind, meanwhile: "nothing", processes: 2 })),
  { ...LEGACY_PROCESS, meanwhile: "an answer", processes: 1 },
])("a $era process that ignores a check is replaced only if silent ($meanwhile)", async (row) => {
  const { upstream, clock, alice } = await front(row, {
    server: { isolation: "shared", timeoutMs: 1000 },
    prepare: (server) => server.addTool("hang", () => NEVER),
  });
  const check = row.era === "legacy" ? "ping" : "server/discover";
  const checks = upstream.requests(check).length;
  upstream.handlers[check] = () => NEVER;
  const hanging = alice.call("up__hang");
  await arrival(upstream, 1);
  await clock.advance(1000);
  expect(failureOf(await hanging).code).toBe("timeout");
  await arrival(upstream, checks + 1, check);
  delete upstream.handlers[check];
  if (row.meanwhile === "an answer") await alice.call("up__echo");
  await clock.advance(1250);
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  expect(upstream.clients).toHaveLength(row.processes);
  await until(() => expect(running(upstream)).toHaveLength(1));
});

test("at limits.maxProcesses, an idle listing process makes way for a caller", async () => {
  const { upstream, gateway, alice } = await front(LEGACY_PROCESS, { limits: { maxProcesses: 1 } });
  const capable = await connect(gateway.url, "modern", { key: "carol-key", capabilities: { sampling: {} } });
  await capable.toolNames();
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  await until(() => expect(upstream.clients.map(({ closed }) => closed)).toEqual([false, true, false]));
});
