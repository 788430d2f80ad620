import { createClient } from "redis";
import { expect, onTestFinished, test, vi } from "vitest";
import { RedisStore } from "../../src/store/redis/redis-store.js";
import { StoreUnavailable } from "../../src/store/store.js";
import { HOUR, MINUTE } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { FormBrowser, OAuthHost } from "../kit/oauth-host.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { INVALID_GRANT, statusOf, withProvider, withReplicas } from "./support.js";

test("two refreshes at once on two replicas both work, and lead to one refresh token", async () => {
  const { url, second, host, hostAtSecond, ann, clock } = await withReplicas();
  let { refresh_token } = (await hostAtSecond.redeem(await host.code(ann))).body;
  for (let round = 0; round < 3; round++) {
    await clock.advance(MINUTE);
    const [here, there] = await Promise.all([
      host.refresh(refresh_token),
      hostAtSecond.refresh(refresh_token),
    ]);
    expect([here.status, there.status]).toEqual([200, 200]);
    expect(here.body.refresh_token).toBe(there.body.refresh_token);
    expect(await statusOf(second.url, here.body.access_token)).toBe(200);
    expect(await statusOf(url, there.body.access_token)).toBe(200);
    ({ refresh_token } = here.body);
  }
});

test("one code sent to two replicas at once gives no token that lasts", async () => {
  const { url, host, hostAtSecond, ann } = await withReplicas();
  const code = await host.code(ann);
  const answers = await Promise.all([host.redeem(code), hostAtSecond.redeem(code)]);
  expect(answers).toContainEqual(expect.objectContaining({ status: 400 }));
  for (const { body } of answers) expect(await statusOf(url, body.access_token)).toBe(401);
});

test("a sign-in that ends on one replica has ended on the others, and on one that starts later", async () => {
  const { second, host, hostAtSecond, ann, startAnother } = await withReplicas();
  const { access_token, refresh_token } = await host.signIn(ann);
  const stream = await (await connect(second.url, "modern", { key: access_token })).listen();
  await host.post("revoke", { token: refresh_token });
  expect(await statusOf(second.url, access_token)).toBe(401);
  await stream.ended;
  expect(await hostAtSecond.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await statusOf((await startAnother()).url, access_token)).toBe(401);
});

test("while the store is down, tokens work, even unseen ones, and a refresh only has to wait", async () => {
  const { url, host, ann, redis, startAnother } = await withReplicas();
  const [seen, unseen] = [await host.signIn(ann), await host.signIn(ann)];
  expect(await statusOf(url, seen.access_token)).toBe(200);
  await redis.stop();
  expect([await statusOf(url, seen.access_token), await statusOf(url, unseen.access_token)]).toEqual([
    200, 200,
  ]);
  expect((await host.refresh(seen.refresh_token)).status).toBe(503);
  // It has never been able to read what is revoked.
  const late = await startAnother();
  expect(await statusOf(late.url, seen.access_token)).toBe(503);

  await redis.start();
  await until(async () => expect((await host.refresh(seen.refresh_token)).status).toBe(200));
  await until(async () => expect(await statusOf(late.url, seen.access_token)).toBe(200));
});

test("a stranger who registers and begins sign-ins stores nothing, and pushes no client out", async () => {
  const { origin, host, ann, redis } = await withReplicas();
  const client = await createClient({ url: redis.url }).connect();
  onTestFinished(() => client.destroy());
  const before = await client.keys("*");
  for (let count = 0; count < 50; count++) {
    const stranger = await OAuthHost.register(origin, { client_name: `Stranger ${count}` });
    expect((await new FormBrowser().consent(stranger.authorizationUrl())).status).toBe(303);
    expect(
      await stranger.redeem(`mfr_${"a".repeat(22)}.${"b".repeat(22)}.0.${"c".repeat(43)}`),
    ).toMatchObject(INVALID_GRANT);
  }
  expect((await client.keys("*")).filter((key) => !before.includes(key) && !key.includes("lists:"))).toEqual(
    [],
  );
  expect(await host.signIn(ann)).toHaveProperty("access_token");
});

test("a stop waits for a refresh that the provider has yet to answer, so its person stays signed in", async () => {
  const [asked, answered] = [gate(), gate()];
  let isSlow = false;
  const beforeTokens = () => isSlow && (asked.open(), answered.opened);
  const { host, ann, stop, config, folder, port, clock } = await withProvider({ provider: { beforeTokens } });
  const { refresh_token } = await host.signIn(ann);
  isSlow = true;
  const refreshing = host.refresh(refresh_token);
  await asked.opened;
  const stopping = stop();
  await until(async () => expect((await fetch(`${host.origin}/readyz`)).status).toBe(503));
  answered.open();
  const [{ body }] = await Promise.all([refreshing, stopping]);

  await runGateway(config, { folder, port, clock });
  await clock.advance(MINUTE);
  await until(async () => expect((await host.refresh(body.refresh_token)).status).toBe(200));
});

test("a store that has gone back in time signs no host out, and reuse is still seen", async () => {
  const { host, redis, ann, clock } = await withReplicas();
  const client = await createClient({ url: redis.url }).connect();
  onTestFinished(() => client.destroy());
  const first = await host.signIn(ann);
  const [key] = (await client.keys("*entry:sign-in:*")) as [string];
  const earlier = (await client.get(key))!;
  const second = (await host.refresh(first.refresh_token)).body;
  await client.set(key, earlier);
  expect((await host.refresh(second.refresh_token)).status).toBe(200);
  await clock.advance(MINUTE);
  expect(await host.refresh(second.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("a sign-in whose ending is cut short never seems ended and then comes back", async () => {
  const { host, ann, clock } = await withReplicas();
  const { refresh_token } = await host.signIn(ann);
  const failing = vi
    .spyOn(RedisStore.prototype, "delete")
    .mockRejectedValueOnce(new StoreUnavailable("down"));
  onTestFinished(() => failing.mockRestore());
  expect((await host.post("revoke", { token: refresh_token })).status).toBe(503);
  expect((await host.post("revoke", { token: refresh_token })).status).toBe(200);
  await clock.advance(HOUR);
  // Revocations that have lapsed are dropped when another comes.
  await host.post("revoke", { token: (await host.signIn(ann)).refresh_token });
  expect(await host.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
});
