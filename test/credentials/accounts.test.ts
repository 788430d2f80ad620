import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { connectAccount, follow, linkFor, seenBy, showing } from "./support.js";

const TOOLS = ["up__echo", "up__show"];
const STAND_IN = ["up__connect_account"];

test.each(UPSTREAMS)(
  "personal tokens bring and take away the tools of a $era $transport upstream",
  async ({ era, transport }) => {
    const upstream = showing(await startUpstream(era, transport));
    const credentials = { type: "token", ...(transport === "stdio" && { env: "authorization" }) };
    const { url } = await runGateway({ mcpServers: { up: { ...upstream.config, credentials } }, auth: AUTH });
    const [alice, bob] = [
      await connect(url, "modern", { key: "alice-key" }),
      await connect(url, "legacy", { key: "bob-key" }),
    ];
    const [aliceHears, bobHears] = [await alice.listen(), await bob.listen()];
    expect(await alice.toolNames()).toEqual(STAND_IN);

    const { remove } = await connectAccount(alice, "token-of-alice");
    await until(() => expect(heard(aliceHears, "tools/list_changed")).not.toEqual([]));
    expect(await alice.toolNames()).toEqual(TOOLS);
    expect(await bob.toolNames()).toEqual(STAND_IN);
    expect(heard(bobHears, "tools/list_changed")).toEqual([]);

    await follow(await linkFor(bob, "up__show"), bob, "token-of-bob");
    await until(() => expect(heard(bobHears, "tools/list_changed")).not.toEqual([]));
    expect((await seenBy(alice)).authorization).toMatch(/token-of-alice$/);
    expect((await seenBy(bob)).authorization).toMatch(/token-of-bob$/);

    aliceHears.messages.length = 0;
    await remove();
    await until(() => expect(heard(aliceHears, "tools/list_changed")).not.toEqual([]));
    expect(await alice.toolNames()).toEqual(STAND_IN);
    await linkFor(alice, "up__show");
    expect(await bob.toolNames()).toEqual(TOOLS);
  },
);

test.each([{ allow: ["up/show"] }, { allow: ["up/*"], readOnly: true }])(
  "the stand-in tool gives its link under the rule %j",
  async (rule) => {
    const up = {
      ...showing(await startUpstream("modern")).config,
      credentials: { type: "token" },
      readOnlyTools: ["show"],
    };
    const { url } = await runGateway({
      mcpServers: { up },
      auth: AUTH,
      access: [{ who: ["key:alice"], ...rule }],
    });
    const [alice, bob] = [
      await connect(url, "modern", { key: "alice-key" }),
      await connect(url, "modern", { key: "bob-key" }),
    ];
    expect(await alice.toolNames()).toEqual(STAND_IN);
    await connectAccount(alice, "token-of-alice");
    expect(await alice.toolNames()).toEqual(["up__show"]);
    expect(await bob.toolNames()).toEqual([]);
    expect((await bob.request("tools/call", { name: STAND_IN[0] })).error.code).toBe(-32602);
  },
);

describe.each(ERAS)("with a %s OAuth upstream", (era) => {
  async function start(settings: object = { auth: AUTH }) {
    const [crm, clock] = [await startOAuthUpstream(era), new FakeClock()];
    showing(crm.upstream);
    crm.authorizationServer.person = "somebody";
    const config = { mcpServers: { up: crm.config }, ...settings };
    return { ...(await runGateway(config, { clock })), crm, issuer: crm.authorizationServer, clock, config };
  }

  test.each(ERAS.flatMap((hostEra) => ["up__show", ...STAND_IN].map((name) => [hostEra, name] as const)))(
    "a %s host is given the link as a question, and %s finishes once the account is connected",
    async (hostEra, name) => {
      const { url, crm } = await start({});
      const host = await connect(url, hostEra, { capabilities: { elicitation: { url: {} } } });
      const accept = { action: "accept" };
      let call = host.start("tools/call", { name });
      const first = await until(() => (expect(call.messages).toHaveLength(1), call.messages[0]));
      const [key, question] = Object.entries<any>(first.result?.inputRequests ?? { "": first })[0]!;
      expect(question).toMatchObject({ method: "elicitation/create", params: { mode: "url" } });
      if (hostEra === "legacy") await host.post({ jsonrpc: "2.0", id: first.id, result: accept }).ended;
      else
        call = host.start("tools/call", {
          name,
          requestState: first.result.requestState,
          inputResponses: { [key]: accept },
        });
      await follow(question.params.url, host);
      const { result } = (await call.ended).messages.at(-1);
      expect(textOf(result)).toContain(name === "up__show" ? "Bearer access-" : "is connected");
      expect(crm.upstream.requests("tools/call")).toHaveLength(name === "up__show" ? 1 : 0);
    },
  );

  test("twenty calls on an expired or refused token cause one refresh, and the grant survives a restart", async () => {
    const gateway = await start();
    const { url, issuer, clock, config, folder, port, logs } = gateway;
    const alice = await connect(url, era, { key: "alice-key" });
    await connectAccount(alice);
    const tokensOfTwenty = async () =>
      new Set(await Promise.all(Array.from({ length: 20 }, async () => (await seenBy(alice)).authorization)));
    await tokensOfTwenty();
    issuer.accessTokens.clear();
    expect([(await tokensOfTwenty()).size, issuer.refreshes]).toEqual([1, 1]);
    await clock.advance(issuer.lifetimeS * 1000);
    const tokens = await tokensOfTwenty();
    expect([tokens.size, issuer.refreshes]).toEqual([1, 2]);
    await gateway.stop({ drain: false });
    await runGateway(config, { clock, folder, port });
    expect(await tokensOfTwenty()).toEqual(tokens);
    expect(JSON.stringify(logs)).not.toMatch(/(access|refresh)-[\da-f]{8}/);
  });

  test("a 401 purges that caller's lists and reads, and leaves another's list", async () => {
    const { url, crm, issuer } = await start();
    const [alice, bob] = [
      await connect(url, era, { key: "alice-key" }),
      await connect(url, era, { key: "bob-key" }),
    ];
    const read = { uri: "up+file:///x" };
    for (const [person, host] of Object.entries({ alice, bob })) {
      issuer.person = person;
      await connectAccount(host);
      expect(await host.toolNames()).toEqual(TOOLS);
      await host.result("resources/read", read);
    }
    for (const tokens of [issuer.accessTokens, issuer.refreshTokens])
      for (const [token, { person }] of tokens) if (person === "alice") tokens.delete(token);
    crm.calls.length = 0;
    await linkFor(alice, "up__show");
    expect(await alice.toolNames()).toEqual(STAND_IN);
    expect((await alice.request("resources/read", read)).error.data.code).toBe("needs_account");
    expect(await bob.toolNames()).toEqual(TOOLS);
    expect(crm.calls.filter(({ method }) => method === "tools/list")).toEqual([]);
  });
});

test("a caller with no account costs nobody else a cached read", async () => {
  const upstream = await startUpstream("modern");
  const up = { ...upstream.config, credentials: { type: "token" } };
  const { url } = await runGateway({ mcpServers: { up }, auth: AUTH });
  const alice = await connect(url, "modern", { key: "alice-key" });
  const bob = await connect(url, "modern", { key: "bob-key" });
  await connectAccount(alice, "token-of-alice");
  await alice.result("resources/read", { uri: "up+file:///x" });
  await connectAccount(bob, "token-of-bob");
  await alice.result("resources/read", { uri: "up+file:///x" });
  expect(upstream.requests("resources/read")).toHaveLength(1);
});

test("servers without a prefix list one stand-in tool between them", async () => {
  const up = { ...(await startUpstream("modern")).config, credentials: { type: "token" }, prefix: false };
  const host = await connect((await runGateway({ mcpServers: { a: up, b: up } })).url, "modern");
  expect(await host.toolNames()).toEqual(["connect_account"]);
  await follow(await linkFor(host, "connect_account"), host, "first-token");
  expect(await host.toolNames()).toEqual(["echo", "connect_account"]);
  expect(await linkFor(host, "connect_account")).toContain("/accounts/b/");
});
