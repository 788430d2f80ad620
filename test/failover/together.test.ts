import { expect, onTestFinished, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { callsTo } from "../upstream/support.js";

const CLIENT = { clientId: "manifold", clientSecret: "client-secret" };

test("the gateway's token goes to every address", async () => {
  const { upstream: first, authorizationServer } = await startOAuthUpstream();
  const second = await startUpstream("modern");
  const up = {
    urls: [first.url, second.url],
    credentials: { type: "clientCredentials", issuer: authorizationServer.issuer, ...CLIENT },
  };
  const host = await connect((await runGateway({ mcpServers: { up } })).url, "modern");
  await until(async () => {
    await host.call("up__echo");
    const tokens = [first, second].map((each) => callsTo(each)[0]?.headers.authorization);
    expect(tokens).toEqual(Array(2).fill(`Bearer ${[...authorizationServer.accessTokens.keys()].join()}`));
  });
});

test("through two replicas, a caller has one session, which moves when its address dies", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const upstreams = await Promise.all([startUpstream("legacy"), startUpstream("legacy")]);
  for (const [index, upstream] of upstreams.entries())
    upstream.handlers.echo = ({ client }) => text([index, upstream.clients.indexOf(client)]);
  const mcpServers = { up: { urls: upstreams.map(({ url }) => url) } };
  const config = { mcpServers, auth: AUTH, store: redis.url, secret: "a-secret-of-both-replicas" };
  const replicas = [await runGateway(config), await runGateway(config)];
  const hosts = await Promise.all(replicas.map(({ url }) => connect(url, "modern", { key: "alice-key" })));
  const sessions = () =>
    Promise.all(hosts.map(async (host) => JSON.parse(textOf(await host.call("up__echo")))));

  const [before, same] = await sessions();
  expect(same).toEqual(before);
  await upstreams[before[0]]!.stop();
  await hosts[0]!.toolNames();
  const [after, again] = await sessions();
  expect([after[0], again]).toEqual([1 - before[0], after]);
});
