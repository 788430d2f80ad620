import { expect, test } from "vitest";
import { asking, form } from "../eras/support.js";
import { FakeClock, HOUR, MINUTE } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../kit/identity-provider.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { range } from "../kit/wait.js";
import { startReplicas } from "../replicas/support.js";
import { auditLines, signedIn, Visitor } from "../personal-keys/support.js";
import {
  answering,
  APPROVE,
  AUTH,
  failureOf,
  FORMS,
  idIn,
  outwait,
  personAt,
  startGuarded,
  startProd,
  textOf,
  WAIT_MS,
  YES,
} from "./support.js";

test.each(ERAS)("a %s host's call waits, and runs when someone else approves it", async (era) => {
  const { host, as, upstream, deploy } = await startGuarded([APPROVE]);
  const alice = await host("alice", era);
  const calling = alice.call("prod__deploy", { tag: "v1" });
  const id = await as("bob").next();
  expect(upstream.runs()).toEqual([]);
  expect(await as("bob").allow(id)).toMatchObject({ status: 200, approvedBy: ["key:bob"] });
  expect(textOf(await calling)).toBe("deployed");

  const again = await deploy(alice, { tag: "v1" });
  expect(failureOf(again)).toMatchObject({ code: "needs_approval", mayHaveRun: false, guard: "guards[0]" });
  expect(textOf(again)).toMatch(
    /waits for approval by group:leads.*did not run.*later make the same call again/,
  );
  expect(await as("bob").details(idIn(again))).toMatchObject({ earlier: { outcome: "ran" } });
  expect(upstream.runs().map(({ params }) => params.arguments)).toEqual([{ tag: "v1" }]);
});

test("a yes is for one caller, tool and arguments, in whatever order they are named", async () => {
  const { host, as, upstream, deploy, clock } = await startGuarded([{ ...APPROVE, on: ["prod/*"] }]);
  const alice = await host();
  await as("bob").allow(idIn(await deploy(alice, { tag: "v1", force: false, Force: true })));
  const others = [
    await deploy(await host("dave"), { tag: "v1", force: false, Force: true }),
    await deploy(alice, { tag: "v2", force: false, Force: true }),
    await deploy(alice, { tag: "v1", Force: true, force: false }),
    await outwait(clock, alice.call("prod__echo", { tag: "v1", force: false, Force: true })),
  ];
  expect(new Set(others.map(idIn)).size).toBe(4);
  expect(upstream.runs()).toEqual([]);
  expect(textOf(await deploy(alice, { force: false, Force: true, tag: "v1" }))).toBe("deployed");
});

test("ten identical calls at once make one request, and one of them runs", async () => {
  const { host, as, upstream, clock } = await startGuarded([APPROVE]);
  const alice = await host();
  const first = await outwait(clock, Promise.all(range(10).map(() => alice.call("prod__deploy"))));
  expect(new Set(first.map(idIn)).size).toBe(1);
  await as("bob").allow(idIn(first[0]));
  const second = await outwait(clock, Promise.all(range(10).map(() => alice.call("prod__deploy"))));
  expect(second.filter(({ isError }) => !isError)).toHaveLength(1);
  expect(upstream.runs()).toHaveLength(1);
});

test("only those in by approve: not the caller, an admin, or a personal key", async () => {
  const { host, as, deploy, origin, url, clock, upstream } = await startGuarded([APPROVE], {
    auth: { ...AUTH, personalKeys: { who: ["*"] } },
  });
  const [alicesKey, bobsKey] = await Promise.all(
    ["alice", "bob"].map(async (name) => (await signedIn(origin, `${name}-key`)).makeKey()),
  );
  const id = idIn(
    await outwait(clock, (await connect(url, "modern", { key: alicesKey })).call("prod__deploy")),
  );
  expect(await as("alice").allow(id)).toEqual({ status: 403, error: "Nobody may approve their own call" });
  for (const name of ["root", "carol"]) {
    expect(await as(name).list()).toEqual([]);
    const tries = await Promise.all([as(name).details(id), as(name).allow(id), as(name).deny(id)]);
    expect(tries.map(({ status }) => status)).toEqual([404, 404, 404]);
  }
  expect(await personAt(origin, bobsKey!).allow(id)).toEqual({
    status: 403,
    error: expect.stringContaining("personal key"),
  });
  expect((await as("nobody").allow(id)).status).toBe(401);
  expect(idIn(await deploy(await host()))).toBe(id);
  expect(upstream.runs()).toEqual([]);
  // The rest of the API stays closed to an approver.
  const status = await fetch(`${origin}/admin/api/status`, { headers: { "x-api-key": "bob-key" } });
  expect(status.status).toBe(403);
});

test("a denial reaches the waiting call with its reason, and cannot be undone", async () => {
  const { host, as, deploy } = await startGuarded([APPROVE]);
  const alice = await host();
  const calling = alice.call("prod__deploy");
  const id = await as("bob").next();
  await as("bob").deny(id, "Not on a Friday");
  const result = await calling;
  expect([failureOf(result).code, textOf(result)]).toEqual([
    "refused",
    expect.stringContaining("key:bob denied it (Not on a Friday)"),
  ]);
  expect((await as("bob").allow(id)).status).toBe(409);
  expect(await as("bob").details(idIn(await deploy(alice)))).toMatchObject({
    earlier: { outcome: "denied" },
  });
});

test("each matching guard needs its own yes", async () => {
  const { host, as, deploy } = await startGuarded([APPROVE, { ...APPROVE, by: ["group:security"] }]);
  const alice = await host();
  const id = idIn(await deploy(alice));
  expect(await as("bob").allow(id)).toMatchObject({
    state: "needs_approval",
    waitsFor: [["group:security"]],
  });
  expect((await as("bob").allow(id)).status).toBe(409);
  expect(textOf(await deploy(alice))).toContain("approval by group:security.");
  await as("carol").allow(id);
  expect(textOf(await deploy(alice))).toBe("deployed");
});

test("a request and a yes each last an hour, across a restart", async () => {
  const { host, as, deploy, stop, config, folder, port, clock } = await startGuarded([APPROVE]);
  const alice = await host();
  const [late, unused, used] = [
    await deploy(alice, { n: 1 }),
    await deploy(alice, { n: 2 }),
    await deploy(alice, { n: 3 }),
  ];
  await clock.advance(58 * MINUTE);
  await as("bob").allow(idIn(unused));
  await stop();
  await runGateway(config, { folder, port, clock });
  // The first try may be on a connection to the gateway that has stopped.
  await until(() => as("bob").allow(idIn(used)));
  await clock.advance(HOUR - 1);
  expect((await as("bob").allow(idIn(late))).status).toBe(404);
  expect(textOf(await deploy(alice, { n: 3 }))).toBe("deployed");
  await clock.advance(1);
  expect(idIn(await deploy(alice, { n: 2 }))).not.toBe(idIn(unused));
});

test("a caller has twenty requests at most, which costs others nothing, and can withdraw one", async () => {
  const { host, as, deploy, clock } = await startGuarded([APPROVE]);
  const alice = await host();
  const results = await outwait(clock, Promise.all(range(30).map((n) => alice.call("prod__deploy", { n }))));
  const held = results.filter((each) => failureOf(each).code === "needs_approval");
  expect([held.length, (await as("bob").list()).length]).toEqual([20, 20]);
  expect(textOf(await deploy(alice))).toContain("20 other calls of yours already wait");
  expect(failureOf(await deploy(await host("dave"))).code).toBe("needs_approval");
  await as("alice").deny(idIn(held[0]));
  expect(failureOf(await deploy(alice)).code).toBe("needs_approval");
});

test.each([
  ["by", { guards: [{ ...APPROVE, by: ["group:security"] }] }],
  [
    "the approver's groups",
    { auth: { keys: AUTH.keys.map((key) => ({ ...key, groups: key.name === "carol" ? ["leads"] : [] })) } },
  ],
])(
  "after a reload changes %s, an earlier yes does not count and the new approver is asked",
  async (_what, change) => {
    const { host, as, deploy, reconfigure, config } = await startGuarded([APPROVE]);
    const alice = await host();
    const id = idIn(await deploy(alice));
    await as("bob").allow(id);
    reconfigure({ ...config, ...change });
    expect(idIn(await deploy(alice))).toBe(id);
    expect((await as("bob").allow(id)).status).toBe(404);
    await as("carol").allow(id);
    expect(textOf(await deploy(alice))).toBe("deployed");
  },
);

test("a yes outlasts a moved guard but not an edited one, and a waiting call does not outrun a new denial", async () => {
  const { host, as, deploy, reconfigure, config, upstream, clock } = await startGuarded([APPROVE]);
  const alice = await host();
  const [kept, voided] = [idIn(await deploy(alice, { n: 1 })), idIn(await deploy(alice, { n: 2 }))];
  for (const id of [kept, voided]) await as("bob").allow(id);
  reconfigure({ ...config, guards: [{ on: ["prod/echo"], action: "deny" }, APPROVE] });
  expect(textOf(await deploy(alice, { n: 1 }))).toBe("deployed");
  const edited = { ...APPROVE, who: ["group:eng"] };
  reconfigure({ ...config, guards: [edited] });
  expect(await as("bob").list()).toEqual([]);

  const calling = alice.call("prod__deploy", { n: 2 });
  const id = await as("bob").next();
  await until(() => expect(clock.hasTimerOf(WAIT_MS)).toBe(true));
  reconfigure({ ...config, guards: [edited, { on: ["prod/deploy"], action: "deny" }] });
  await as("bob").allow(id);
  expect(textOf(await calling)).toContain("config changed while it waited");
  expect(upstream.runs()).toHaveLength(1);
});

test("a yes is kept for a call that did not reach its server", async () => {
  const { host, as, deploy, upstream } = await startGuarded([APPROVE]);
  const alice = await host();
  await upstream.stop();
  await as("bob").allow(idIn(await deploy(alice)));
  expect(failureOf(await deploy(alice))).toMatchObject({ code: "unreachable", mayHaveRun: false });
  expect(await as("bob").list()).toMatchObject([{ state: "approved" }]);
});

test.each(ERAS.flatMap((hostEra) => ERAS.map((era) => [hostEra, era] as const)))(
  "later rounds of an approved call ask nobody again: %s host, %s server",
  async (hostEra, era) => {
    const { host, as, deploy, upstream } = await startGuarded([APPROVE], {}, {}, era);
    upstream.handlers.deploy = asking([form("first")], [form("second")]);
    const alice = await host("alice", hostEra, FORMS);
    await as("bob").allow(idIn(await deploy(alice)));
    const asked: string[] = [];
    const result = await answering(
      alice,
      { name: "prod__deploy" },
      ({ message }) => (asked.push(message), YES),
    );
    expect([asked, result.isError]).toEqual([["first", "second"], undefined]);
    expect(await as("bob").list()).toMatchObject([{ state: "ran" }]);
  },
);

test("a later round is good once, and only with the approved arguments", async () => {
  const { host, as, deploy, upstream } = await startGuarded([{ ...APPROVE, when: "args.env == 'live'" }]);
  upstream.handlers.deploy = ({ params }) =>
    params.inputResponses
      ? text("deployed")
      : { resultType: "input_required", inputRequests: { sure: form() } };
  const alice = await host("alice", "modern", FORMS);
  const args = { env: "live", tag: "v1" };
  await as("bob").allow(idIn(await deploy(alice, args)));
  const { requestState } = await deploy(alice, args);
  const round = (given: object) =>
    alice.request("tools/call", {
      name: "prod__deploy",
      arguments: given,
      requestState,
      inputResponses: { sure: YES },
    });
  for (const changed of [
    { ...args, tag: "v2" },
    { ...args, env: "test" },
  ])
    expect((await round(changed)).error.message).toContain("is altered");
  const answers = await Promise.all([round(args), round(args)]);
  expect(answers.flatMap(({ error }) => error?.message ?? [])).toEqual([
    expect.stringContaining("used already"),
  ]);
  expect(upstream.runs()).toHaveLength(2);
  expect(upstream.runs()[1]!.params.requestState).toBeUndefined();
});

test("approvers get the exact arguments, with what is hidden spelled out and needless escapes undone", async () => {
  const { host, as, clock } = await startGuarded([APPROVE]);
  const alice = await host();
  const message = alice.message("tools/call", { name: "prod__deploy", arguments: "ARGS" });
  const args = '{ "id": 9007199254740993, "sql": "\\u0064rop  é\u202e\u{e0041}\u00a0\\\\u0041" }';
  const body = JSON.stringify(message).replace('"ARGS"', args);
  const { messages } = await outwait(clock, alice.post(message, { body }).ended);
  expect((await as("bob").details(idIn(messages[0].result))).arguments).toBe(
    '{"id":9007199254740993,"sql":"drop  é\\u202e\\udb40\\udc41\\u00a0\\\\u0041"}',
  );
});

test("the metrics count each verdict, and the audit trail says who gave it", async () => {
  const { host, as, deploy, stop, folder, origin } = await startGuarded([{ ...APPROVE, name: "prod" }], {
    audit: {},
  });
  const alice = await host();
  const request = idIn(await deploy(alice));
  await as("bob").allow(request);
  await deploy(alice);
  await as("bob").deny(idIn(await deploy(alice)));
  await deploy(alice);
  const metrics = await (await fetch(`${origin}/metrics`, { headers: { "x-api-key": "root-key" } })).text();
  const counts = [...metrics.matchAll(/^manifold_guard_verdicts_total.*verdict="(\w+)".* (\d+)$/gm)];
  expect(counts.map(([, verdict, count]) => `${verdict} ${count}`)).toEqual([
    "asked 2",
    "approved 1",
    "allowed 1",
    "rejected 1",
    "denied 1",
  ]);
  await stop();
  const guards = (verdict: string, rest: object = {}) => [
    { guard: "prod", action: "approve", verdict, ...rest },
  ];
  expect(auditLines(folder)).toMatchObject([
    {
      caller: "key:alice",
      decision: "held",
      outcome: "needs_approval",
      guards: guards("asked", { request }),
    },
    {
      caller: "key:bob",
      method: "approval",
      name: "deploy",
      guards: guards("approved", { request, requester: "key:alice" }),
    },
    {
      caller: "key:alice",
      decision: "allowed",
      outcome: "ok",
      guards: guards("allowed", { request, by: "key:bob" }),
    },
    { decision: "held" },
    { caller: "key:bob", method: "approval", decision: "denied" },
    { caller: "key:alice", decision: "denied", guards: guards("denied", { by: "key:bob" }) },
  ]);
});

test("a person at the provider cannot approve what their personal key asked for, in a browser or by their key in the config", async () => {
  const clock = new FakeClock();
  clock.shiftDate(Date.now() - clock.now());
  const provider = await startIdentityProvider({
    accounts: { alice: { groups: ["leads"] }, erin: { groups: ["leads"] } },
    clock,
  });
  const oidc = { issuer: provider.issuer, audience: "gateway", ...GATEWAY_CLIENT };
  const auth = { ...AUTH, oidc, personalKeys: { who: ["*"] } };
  const { origin, url, as } = await startGuarded([APPROVE], { auth }, { clock });
  const [alice, erin] = [
    await new Visitor(origin).signInAt(provider, "alice"),
    await new Visitor(origin).signInAt(provider, "erin"),
  ];
  const calling = (await connect(url, "modern", { key: await alice.makeKey() })).call("prod__deploy");
  const id = await as("bob").next();
  const allow = async (visitor: Visitor, from = origin) =>
    (await visitor.postJson(`/admin/api/approvals/${id}/allow`, from)).status;
  expect([await allow(alice), (await as("alice").allow(id)).status]).toEqual([403, 404]);
  expect([await allow(erin, "https://example.com"), await allow(erin)]).toEqual([403, 200]);
  expect(textOf(await calling)).toBe("deployed");
});

test("a call that ran has used its yes, even if its answer was lost", async () => {
  const { host, as, deploy, upstream } = await startGuarded([APPROVE]);
  upstream.handlers.deploy = ({ response }) => (response!.destroy(), NEVER);
  const alice = await host();
  await as("bob").allow(idIn(await deploy(alice)));
  expect(failureOf(await deploy(alice)).mayHaveRun).toBe(true);
  expect(failureOf(await deploy(alice)).code).toBe("needs_approval");
  expect(upstream.runs()).toHaveLength(1);
});

test("while the store is down, a held call fails and others go on", async () => {
  const upstream = await startProd();
  const { redis, urls, replicas } = await startReplicas(
    { mcpServers: { prod: upstream.config }, auth: AUTH, guards: [APPROVE] },
    1,
  );
  const alice = await connect(urls[0]!, "modern", { key: "alice-key" });
  await redis.close();
  expect(failureOf(await alice.call("prod__deploy"))).toMatchObject({
    code: "store_unavailable",
    mayHaveRun: false,
  });
  expect((await personAt(replicas[0]!.origin, "bob-key").details("0")).status).toBe(503);
  await alice.call("prod__echo");
  expect(upstream.runs().map(({ params }) => params.name)).toEqual(["echo"]);
});
