import { expect, test } from "vitest";
import { ASK, asking, CAPABLE, form, questionOn, reply } from "../eras/support.js";
import { FakeClock, MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, type Era, type RawHost } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { arrival, callsTo, failureOf, LEGACY, type Kind } from "./support.js";

/** Two servers under one limit. Alice's host can answer questions. */
async function crowd({ era, transport }: Kind, limit: number) {
  const [up, other] = [await startUpstream(era, transport), await startUpstream(era, transport)];
  up.addTool("hang", () => NEVER);
  up.addTool("ask", asking([form()]));
  const clock = new FakeClock();
  const { url } = await runGateway(
    {
      auth: AUTH,
      limits: { maxConnections: limit },
      defaults: { timeoutMs: 10 * MINUTE },
      mcpServers: { up: up.config, other: other.config },
    },
    { clock },
  );
  const as = (name: string, capabilities = {}, hostEra: Era = "modern") =>
    connect(url, hostEra, { key: `${name}-key`, capabilities });
  return { up, other, clock, as };
}

const codeFor = async (host: RawHost, name: string) => failureOf(await host.call(name))?.code;
const closedOf = (upstream: Upstream) => callsTo(upstream).map(({ client }) => client.closed);

test.each([LEGACY])(
  "at the limit, the longest idle $transport connection makes way after a minute",
  async (kind) => {
    const { up, clock, as } = await crowd(kind, 2);
    const [alice, bob, carol] = [await as("alice"), await as("bob"), await as("carol")];
    await alice.call("up__echo");
    await bob.call("up__echo");
    await clock.advance(1000);
    await alice.call("up__echo");
    await clock.advance(MINUTE - 1001);
    expect(await codeFor(carol, "other__echo")).toBe("busy");
    await clock.advance(MINUTE);
    expect(await codeFor(carol, "other__echo")).toBeUndefined();
    await until(() => expect(closedOf(up)).toEqual([false, true, false]));
  },
);

test("a caller's second connection frees as many as its share needs, or none", async () => {
  const { up, clock, as } = await crowd(LEGACY, 3);
  const [alice, bob, carol] = [await as("alice"), await as("bob"), await as("carol")];
  await bob.call("up__echo");
  await clock.advance(MINUTE);
  await carol.call("up__echo");
  await alice.listen(["up+file:///a"]);
  expect(await codeFor(alice, "other__echo")).toBe("busy");
  await bob.call("up__echo");
  expect(callsTo(up).at(-1)!.client).toBe(callsTo(up)[0]!.client);
  await clock.advance(MINUTE);
  expect(await codeFor(alice, "other__echo")).toBeUndefined();
  await until(() => expect(closedOf(up)).toEqual([true, true, true]));
});

const USES: [string, Kind, (host: RawHost, up: Upstream) => Promise<unknown>][] = [
  ["a running call", LEGACY, (host, up) => (host.start("tools/call", { name: "up__hang" }), arrival(up, 1))],
  ["a parked call", LEGACY, (host) => host.call(ASK.name)],
  ["a subscription", LEGACY, (host) => host.listen(["up+file:///a"])],
];

test.each(USES)("a connection with %s is kept", async (_, kind, use) => {
  const { up, clock, as } = await crowd(kind, 1);
  await use(await as("alice", CAPABLE), up);
  await clock.advance(5 * MINUTE);
  expect(await codeFor(await as("bob"), "other__echo")).toBe("busy");
});

test("a connection is kept while it has a question open outside any call", async () => {
  const { up, clock, as } = await crowd(LEGACY, 1);
  const [alice, bob] = [await as("alice", CAPABLE, "legacy"), await as("bob")];
  const stream = await alice.listen();
  await alice.call("up__echo");
  const { method, params } = form();
  const { client } = callsTo(up)[0]!;
  const answered = new Promise((resolve) => client.questions.set("outside", resolve));
  client.push!({ jsonrpc: "2.0", id: "outside", method, params });
  const question = await questionOn(stream);
  await clock.advance(5 * MINUTE);
  expect(await codeFor(bob, "other__echo")).toBe("busy");
  await reply(alice, question);
  await answered;
  expect(await codeFor(bob, "other__echo")).toBe("busy");
  await clock.advance(MINUTE);
  expect(await codeFor(bob, "other__echo")).toBeUndefined();
});
