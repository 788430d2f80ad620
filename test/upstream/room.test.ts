import { expect, test } from "vitest";
import { ASK, asking, CAPABLE, form } from "../eras/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { arrival, callsTo, failureOf } from "./support.js";

const MIB = 2 ** 20;
const NAMES = ["alice", "bob", "carol"];
const SERVERS = ["up", "b", "c", "d"];
const auth = { keys: NAMES.map((name) => ({ name, key: `${name}-key` })), admins: ["key:alice"] };

/** One program under several names, with one limit for all. */
async function crowd(limits: object, { servers = 1, env = {} } = {}) {
  const up = await startUpstream("modern", "stdio");
  up.addTool("hang", () => NEVER);
  up.addTool("ask", asking([form()]));
  up.addTool("task", () => ({ resultType: "task", taskId: "t1", status: "working" }));
  const clock = new FakeClock();
  const mcpServers = Object.fromEntries(
    SERVERS.slice(0, servers).map((name) => [name, { ...up.config, env }]),
  );
  const gateway = await runGateway({ auth, limits, mcpServers }, { clock });
  const capabilities = { ...CAPABLE, extensions: { "io.modelcontextprotocol/tasks": {} } };
  const hosts = await Promise.all(
    NAMES.map((name) => connect(gateway.url, "modern", { key: `${name}-key`, capabilities })),
  );
  const get = (path: string) =>
    fetch(gateway.origin + path, { headers: { authorization: "Bearer alice-key" } });
  const status = async (): Promise<any> => (await get("/admin/api/status")).json();
  const server = async () => (await status()).servers[0];
  /** Starts a call, and gives it once it waits for room. */
  async function waiting(host: RawHost, name = "up__echo") {
    const before = (await server()).processes.waiting;
    const call = host.start("tools/call", { name });
    await until(async () => expect((await server()).processes.waiting).toBe(before + 1));
    return {
      hangUp: () => call.hangUp(),
      result: call.ended.then(({ messages }) => messages.at(-1)?.result),
    };
  }
  const [alice, bob, carol] = hosts as [RawHost, RawHost, RawHost];
  return { up, clock, get, status, server, waiting, alice, bob, carol };
}

const closedOf = (upstream: Upstream) => callsTo(upstream).map(({ client }) => client.closed);
const textsOf = (result: any): string[] => result.content.map(({ text }: any) => text);

test("a call waits for room, the longest idle process makes way after ten seconds, and its owner is told", async () => {
  const { up, clock, server, waiting, alice, bob, carol } = await crowd({ maxProcesses: 2 });
  await bob.call("up__echo");
  await clock.advance(1000);
  await alice.call("up__echo");
  const call = await waiting(carol);
  await clock.advance(8999);
  expect((await server()).processes).toMatchObject({ waiting: 1, evictions: 0 });
  await clock.advance(1);
  expect(textsOf(await call.result)).toHaveLength(1);
  await until(() => expect(closedOf(up)).toEqual([true, false, false]));
  await clock.advance(1000);
  expect(textsOf(await bob.call("up__echo"))).toEqual([
    expect.stringContaining("echo"),
    expect.stringContaining('the "up" server was restarted'),
  ]);
  expect(textsOf(await bob.call("up__echo"))).toHaveLength(1);
});

test("an idle process is kept while nobody waits, and for a call that was given up", async () => {
  const { up, clock, server, waiting, alice, bob } = await crowd({ maxProcesses: 1 });
  await alice.call("up__echo");
  (await waiting(bob)).hangUp();
  await until(async () => expect((await server()).running).toBe(0));
  await clock.advance(60_000);
  expect(textsOf(await alice.call("up__echo"))).toHaveLength(1);
  expect(callsTo(up)[1]!.client).toBe(callsTo(up)[0]!.client);
});

test.each<[string, (host: RawHost, up: Upstream) => Promise<unknown>]>([
  ["a running call", (host, up) => (host.start("tools/call", { name: "up__hang" }), arrival(up, 1))],
  ["a subscription", (host) => host.listen(["up+file:///a"])],
  ["an open question", (host) => host.call(ASK.name)],
  ["a task", (host) => host.call("up__task")],
])(
  "a caller's one process is kept while it has %s, and the call that waits fails with the cause",
  async (_, use) => {
    const { up, clock, waiting, alice, bob } = await crowd({ maxProcesses: 1 });
    await use(alice, up);
    const call = await waiting(bob);
    await clock.advance(55_000);
    const result = await call.result;
    expect(failureOf(result)).toMatchObject({ code: "busy", mayHaveRun: false });
    expect(textsOf(result)[0]).toContain("limits.maxProcesses (1)");
  },
);

test("a caller with no process gets one from a caller who keeps several in use", async () => {
  const { clock, waiting, alice, bob, carol } = await crowd({ maxProcesses: 3 }, { servers: 2 });
  const keepInUse = () => Promise.all([alice.call("up__echo"), alice.call("b__echo")]);
  await keepInUse();
  await bob.listen(["up+file:///a"]);
  const call = await waiting(carol);
  await clock.advance(6000);
  await keepInUse();
  await clock.advance(4000);
  expect(failureOf(await call.result)).toBeUndefined();
});

test("a caller's further processes leave room for another's first", async () => {
  const { up, status, alice, bob } = await crowd({ maxProcesses: 4 }, { servers: 4 });
  for (const name of SERVERS) alice.start("tools/call", { name: `${name}__hang` });
  await arrival(up, 3);
  await until(async () =>
    expect((await status()).servers.filter((each: any) => each.processes.waiting)).toHaveLength(1),
  );
  expect(failureOf(await bob.call("up__echo"))).toBeUndefined();
});

const LARGE = { NODE_OPTIONS: `--import=data:text/javascript,globalThis.held=Buffer.alloc(${150 * MIB},1)` };

test.runIf(process.platform === "linux")(
  "room follows measured memory, and a shortage is reported",
  async () => {
    const { clock, get, server, waiting, alice, bob, carol } = await crowd(
      { maxProcessBytes: 600 * MIB },
      { env: LARGE },
    );
    await advanceUntil(clock, 100, async () =>
      expect((await server()).processes.bytesEach).toBeGreaterThan(150 * MIB),
    );
    expect((await server()).processes.bytesEach).toBeLessThan(200 * MIB);
    await alice.call("up__echo");
    await bob.call("up__echo");
    expect((await server()).state).toBe("up");
    const call = await waiting(carol);
    expect(await server()).toMatchObject({ state: "degraded", processes: { running: 3, waiting: 1 } });
    expect((await server()).reason).toMatch(/short of room.* 1\d\d MiB.*"isolation": "shared"/);
    const metrics = await (await get("/metrics")).text();
    expect(metrics).toContain('manifold_server_short_of_room{server="up"} 1');
    expect(metrics).toMatch(/manifold_server_process_bytes\{server="up"\} 1\d{8}\n/);
    await clock.advance(10_000);
    expect(failureOf(await call.result)).toBeUndefined();
    await clock.advance(300_000);
    expect((await server()).state).toBe("up");
  },
);

test.runIf(process.platform === "linux")(
  "processes that outgrow the room are ended once they are idle",
  async () => {
    const { up, clock, status, alice, bob, carol } = await crowd(
      { maxProcessBytes: 400 * MIB },
      { env: LARGE },
    );
    for (const host of [alice, bob, carol]) await host.call("up__echo");
    await advanceUntil(clock, 500, () => expect(closedOf(up)).toEqual([true, true, false]));
    expect((await status()).pools.processBytes.used).toBeLessThan(400 * MIB);
  },
);
