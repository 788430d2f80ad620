import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { RpcError } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas, startWire } from "../replicas/support.js";
import { adminApi, ADMINS } from "./api-support.js";

async function failingServer() {
  const orders = await startUpstream("modern");
  orders.handlers.echo = ({ params }) => new RpcError(-32603, params.arguments.say);
  return { orders: orders.config };
}

const fail = async (url: string, caller: string, say: string) =>
  (await connect(url, "modern", { key: `${caller}-key` })).request("tools/call", {
    name: "orders__echo",
    arguments: { say },
  });

test("every replica gives the calls and counts of all, and failures outlive them all", async () => {
  const { replicas, urls, settings } = await startReplicas(
    { auth: ADMINS, mcpServers: await failingServer() },
    2,
  );
  for (const say of ["a", "b", "c"]) await fail(urls[say === "b" ? 0 : 1]!, "bob", say);
  const texts = async (origin: string) =>
    (await adminApi(origin)("calls")).body.calls.map(({ cause }: any) => cause.text);

  for (const { origin } of replicas) {
    const api = adminApi(origin);
    expect(await texts(origin)).toEqual(["c", "b", "a"]);
    expect((await api("status")).body).toMatchObject({
      replicas: { answered: 2, missing: [] },
      servers: [{ state: "up", calls: { total: 3, byOutcome: { error: 3 } } }],
    });
    const samples = (await api("traffic")).body.servers.orders;
    expect(samples.reduce((sum: number, { failures }: any) => sum + failures, 0)).toBe(3);
  }
  await Promise.all(replicas.map((replica) => replica.stop()));
  const { origin } = await runGateway(settings);
  expect(await texts(origin)).toEqual(["c", "b", "a"]);
  expect((await adminApi(origin)("status")).body.replicas).toEqual({ answered: 1, missing: [] });
});

test("a flood of failures is ten writes in two seconds, and no text reaches Redis in the clear", async () => {
  const names = Array.from({ length: 25 }, (_, index) => `caller${index}`);
  const auth = { ...ADMINS, keys: [...ADMINS.keys, ...names.map((name) => ({ name, key: `${name}-key` }))] };
  const { redis, settings, replicas } = await startReplicas({ auth, mcpServers: await failingServer() }, 1);
  const [wire, clock] = [await startWire(redis.url), new FakeClock()];
  const { url, origin } = await runGateway({ ...settings, store: wire.url }, { clock });
  for (let round = 0; round < 8; round++)
    await Promise.all(names.map((name) => fail(url, name, "confidential")));
  const writes = () => wire.sent.match(/quota-order:failures/g)?.length ?? 0;
  const found = async (at: string) => (await adminApi(at)("calls?limit=1000")).body.calls.length;
  expect([writes(), await found(replicas[0]!.origin)]).toEqual([0, 200]);
  await clock.advance(2000);
  await until(() => expect(writes()).toBeGreaterThanOrEqual(10));
  expect([await found(origin), writes()]).toEqual([200, 10]);
  await until(async () => {
    await clock.advance(2000);
    expect(writes()).toBe(25);
  });
  expect(wire.sent).not.toContain("confidential");
});

test("a replica that is cut off is missing on both sides, and its failures are saved once it is back", async () => {
  const { redis, settings, replicas } = await startReplicas(
    { auth: ADMINS, mcpServers: await failingServer() },
    1,
  );
  const wire = await startWire(redis.url);
  const cutOff = await runGateway({ ...settings, store: wire.url });
  const api = adminApi(replicas[0]!.origin);
  wire.cut();
  await fail(cutOff.url, "bob", "meanwhile");
  expect((await api("status")).body.replicas).toEqual({
    answered: 1,
    missing: [expect.stringMatching(/^process \d+ on /)],
  });
  expect((await adminApi(cutOff.origin)("calls")).body).toMatchObject({
    calls: [{ cause: { text: "meanwhile" } }],
    hasSavedFailures: false,
    replicas: { missing: [expect.stringContaining("the store does not answer")] },
  });
  wire.isCut = false;
  await until(async () =>
    expect((await adminApi(cutOff.origin)("status")).body.replicas).toEqual({ answered: 2, missing: [] }),
  );
  await cutOff.stop();
  expect((await api("calls")).body.calls).toMatchObject([{ cause: { text: "meanwhile" } }]);
});
