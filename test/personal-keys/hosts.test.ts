import { expect, test } from "vitest";
import { adminApi } from "../admin/api-support.js";
import { heard, connect, ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { ALICE, INVALID_GRANT, withKeys, withProvider, withReplicas } from "../oauth-server/support.js";
import { hostWith, idOf, PAGE, signedIn, startGateway, statusWith, Visitor } from "./support.js";

test("a person sees a signed-in host on their page and ends it, with its stream and its refresh token", async () => {
  const { url, origin, host } = await withKeys();
  const tokens = await host.signIn(ALICE);
  const stream = await hostWith(url, tokens.access_token).listen();
  const alice = await signedIn(origin, "alice-key");
  const { text } = await alice.get(PAGE);
  expect(text).toContain("Last used");
  expect(text).not.toContain("Make a key");
  expect((await alice.askForKey()).status).toBe(403);
  await alice.post(`${PAGE}/end`, { id: /name="id" value="([^"]+)"/.exec(text)![1]! });
  await stream.ended;
  expect(await statusWith(url, tokens.access_token)).toBe(401);
  expect(await host.refresh(tokens.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("a personal key signs no host in", async () => {
  const { origin, host } = await withKeys({ auth: { personalKeys: true } });
  const key = await (await signedIn(origin, "alice-key")).makeKey();
  const visitor = new Visitor(origin);
  const page = host.authorizationUrl();
  const request = /name="request" value="([^"]+)"/.exec((await visitor.get(page)).text)![1]!;
  expect((await visitor.post("/oauth/authorize", { request, key }, page)).status).toBe(403);
  expect((await visitor.post("/oauth/authorize", { request, ...ALICE }, page)).status).toBe(303);
});

test("an admin ends the hosts, keys and browsers of a person at the provider, by their name", async () => {
  const { url, origin, host, ann, idp, config, reconfigure } = await withProvider();
  reconfigure({ ...config, auth: { ...config.auth, personalKeys: {}, admins: ["key:alice"] } });
  const { access_token } = await host.signIn(ann);
  const browser = await new Visitor(origin).signInAt(idp, "ann");
  const key = await browser.makeKey();
  expect([await statusWith(url, key), await statusWith(url, access_token)]).toEqual([200, 200]);
  const { body } = await adminApi(origin)("sign-ins/end-all", { person: "user:ann" }).expect(200);
  expect(body.ended.map(({ kind }: any) => kind).sort()).toEqual(["host", "key"]);
  expect([await statusWith(url, key), await statusWith(url, access_token)]).toEqual([401, 401]);
  expect((await browser.get(PAGE)).status).toBe(303);
});

async function withSharedConnection() {
  const upstream = await startUpstream("legacy", "sse");
  const mcpServers = { up: { ...upstream.config, isolation: "caller", readOnlyTools: ["echo", "wait"] } };
  const end = gate();
  upstream.addTool("wait", () => end.opened.then(() => ({ content: [] })));
  const { url, origin } = await startGateway({ mcpServers, views: {} });
  const key = await (await signedIn(origin, "bob-key")).makeKey({ readOnly: "on" });
  return { url, key, upstream, end };
}

test("a narrowed key does not hear what a server says to its owner outside any call", async () => {
  const { url, key, upstream } = await withSharedConnection();
  const [owner, narrowed] = [
    await connect(url, "legacy", { key: "bob-key" }),
    await connect(url, "legacy", { key }),
  ];
  const [owners, keys] = [await owner.listen(), await narrowed.listen()];
  await owner.call("up__echo");
  const { client } = upstream.requests("tools/call")[0]!;
  client.push!({
    jsonrpc: "2.0",
    method: "notifications/message",
    params: { level: "info", data: "private" },
  });
  await until(() => expect(heard(owners, "message")).toHaveLength(1));
  upstream.announce("tools");
  await until(() => expect(heard(keys, "tools/list_changed")).not.toEqual([]));
  expect(heard(keys, "message")).toEqual([]);
});

test("a narrowed key's call is not given the logs of its owner's, from a host of the same name", async () => {
  const { url, key, upstream, end } = await withSharedConnection();
  const params = { name: "up__wait", _meta: { "io.modelcontextprotocol/logLevel": "debug" } };
  const calls = [];
  for (const each of [key, "bob-key", key]) {
    calls.push(hostWith(url, each).start("tools/call", params).ended);
    await until(() => expect(upstream.requests("tools/call")).toHaveLength(calls.length));
  }
  upstream.requests("tools/call")[1]!.log("info", "private");
  end.open();
  const [first, , last] = await Promise.all(calls);
  expect([first!.messages, last!.messages]).toMatchObject([[{ result: {} }], [{ result: {} }]]);
});

test.each(ERAS)(
  "ending a person's key closes its %s stream on another replica, with no time passing",
  async (era) => {
    const { origin, second, idp } = await withReplicas({ personalKeys: {} });
    const ann = await new Visitor(origin).signInAt(idp, "ann");
    const key = await ann.makeKey();
    const stream = await (await connect(second.url, era, { key })).listen();
    await ann.post(`${PAGE}/end`, { id: idOf(key) });
    await stream.ended;
    expect(await statusWith(second.url, key)).toBe(401);
  },
);

test("a person is found by their bare name too", async () => {
  const { origin, host, ann, ben } = await withProvider({ auth: { admins: ["key:alice"] } });
  await Promise.all([host.signIn(ann), host.signIn(ben)]);
  const { body } = await adminApi(origin)("sign-ins/end-all", { person: "ann" }).expect(200);
  expect(body.ended).toMatchObject([{ person: "user:ann" }]);
});
