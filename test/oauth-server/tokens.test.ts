import { expect, test } from "vitest";
import { DAY, MINUTE } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { ALICE, INVALID_GRANT, statusOf, withKeys } from "./support.js";

test("a replayed code is refused, and ends what it gave", async () => {
  const { url, host } = await withKeys();
  const code = await host.code(ALICE);
  const { body, headers } = await host.redeem(code);
  expect(headers.get("cache-control")).toBe("no-store");
  // Someone who has only seen the code cannot sign the host out.
  expect(await host.redeem(code, { code_verifier: "x".repeat(43) })).toMatchObject(INVALID_GRANT);
  expect(await statusOf(url, body.access_token)).toBe(200);

  expect(await host.redeem(code)).toMatchObject(INVALID_GRANT);
  expect(await statusOf(url, body.access_token)).toBe(401);
  expect(await host.refresh(body.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("a code needs its verifier, its redirect URI and its resource, within five minutes", async () => {
  const { origin, host, clock } = await withKeys();
  const [code, late] = [await host.code(ALICE), await host.code(ALICE)];
  expect(await host.redeem(code, { code_verifier: "x".repeat(43) })).toMatchObject(INVALID_GRANT);
  expect((await host.redeem(code, { code_verifier: undefined })).body.error).toBe("invalid_request");
  expect(await host.redeem(code, { redirect_uri: "http://127.0.0.1:4568/callback" })).toMatchObject(
    INVALID_GRANT,
  );
  expect((await host.redeem(code, { resource: `${origin}/mcp/s` })).body.error).toBe("invalid_target");
  expect(await host.refresh(code)).toMatchObject(INVALID_GRANT);
  expect(await host.refresh(code.replace(".0.", ".1."))).toMatchObject(INVALID_GRANT);
  expect((await host.redeem(code)).status).toBe(200);
  await clock.advance(5 * MINUTE);
  expect(await host.redeem(late)).toMatchObject(INVALID_GRANT);
});

test("a refresh token rotates; a prompt retry is forgiven, and a later reuse ends the sign-in", async () => {
  const { url, host, clock } = await withKeys();
  const [first, other] = [await host.signIn(ALICE), await host.signIn(ALICE)];
  const second = (await host.refresh(first.refresh_token)).body;
  expect(second.refresh_token).not.toBe(first.refresh_token);
  await clock.advance(10_000);
  expect((await host.refresh(first.refresh_token)).body.refresh_token).toBe(second.refresh_token);
  expect(await statusOf(url, second.access_token)).toBe(200);

  await clock.advance(1);
  expect(await host.refresh(first.refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await host.refresh(second.refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await statusOf(url, second.access_token)).toBe(401);
  expect(await statusOf(url, other.access_token)).toBe(200);
});

test("an access token lasts 15 minutes, and a sign-in 30 days from its last refresh", async () => {
  const { url, host, clock } = await withKeys();
  const { access_token, refresh_token, expires_in } = await host.signIn(ALICE);
  expect(expires_in).toBe(900);
  clock.shiftDate(15 * MINUTE - 1);
  expect(await statusOf(url, access_token)).toBe(200);
  clock.shiftDate(1);
  expect(await statusOf(url, access_token)).toBe(401);
  clock.shiftDate(29 * DAY);
  const second = await host.refresh(refresh_token);
  clock.shiftDate(29 * DAY);
  const third = await host.refresh(second.body.refresh_token);
  expect(third.status).toBe(200);
  clock.shiftDate(30 * DAY);
  expect(await host.refresh(third.body.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("a token opens its own endpoint alone, and never the admin API or the metrics", async () => {
  const { origin, host } = await withKeys({ auth: { admins: ["key:alice"] } });
  async function opened(key: string): Promise<number[]> {
    const headers = { authorization: `Bearer ${key}` };
    const others = ["/admin/api/status", "/metrics"].map(
      async (path) => (await fetch(origin + path, { headers })).status,
    );
    return Promise.all([
      ...["/mcp", "/mcp/s", "/mcp/v"].map((path) => statusOf(origin + path, key)),
      ...others,
    ]);
  }
  const openedBy = async (resource?: string) => opened((await host.signIn(ALICE, { resource })).access_token);
  expect(await opened(ALICE.key)).toEqual([200, 200, 200, 200, 200]);
  expect(await openedBy(`${origin}/mcp`)).toEqual([200, 401, 401, 401, 401]);
  expect(await openedBy(`${origin.toUpperCase()}/mcp/v/`)).toEqual([401, 401, 200, 401, 401]);
  expect(await openedBy(undefined)).toEqual([200, 200, 200, 401, 401]);

  const { refresh_token } = await host.signIn(ALICE, { resource: `${origin}/mcp/v` });
  expect((await host.refresh(refresh_token, { resource: `${origin}/mcp` })).body.error).toBe(
    "invalid_target",
  );
  expect(await opened(refresh_token)).toEqual([401, 401, 401, 401, 401]);
});

test.each(ERAS)("revoking closes a %s host's stream, and outlasts a restart", async (era) => {
  const { url, host, config, folder, port, clock, stop } = await withKeys();
  const [revoked, kept] = [await host.signIn(ALICE), await host.signIn(ALICE)];
  const stream = await (await connect(url, era, { key: revoked.access_token })).listen();
  const token = era === "modern" ? revoked.access_token : revoked.refresh_token;
  for (const each of [token, token, "unknown"])
    expect((await host.post("revoke", { token: each })).status).toBe(200);
  await stream.ended;

  await stop();
  await runGateway(config, { folder, port, clock });
  expect(await statusOf(url, revoked.access_token)).toBe(401);
  expect(await statusOf(url, kept.access_token)).toBe(200);
  expect(await host.refresh(revoked.refresh_token)).toMatchObject(INVALID_GRANT);
  expect((await host.refresh(kept.refresh_token)).status).toBe(200);
});

test.each([
  ["removed", []],
  ["replaced", [{ name: "alice", key: "another-key" }]],
])("a key that is %s ends its hosts' tokens at that reload, for good", async (_how, replacement) => {
  const { url, host, config, reconfigure, callerOf } = await withKeys();
  const [alice, bob] = [await host.signIn(ALICE), await host.signIn({ key: "bob-key" })];
  const stream = await (await connect(url, "modern", { key: alice.access_token })).listen();
  const keys = [...replacement, { ...AUTH.keys[1], groups: ["ops"] }];
  reconfigure({ ...config, auth: { keys, oauthServer: true } });
  expect(await statusOf(url, alice.access_token)).toBe(401);
  await stream.ended;
  expect(await host.refresh(alice.refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await callerOf(bob.access_token)).toMatchObject({ id: "key:bob", groups: ["ops"] });

  reconfigure(config);
  await until(async () => expect(await statusOf(url, alice.access_token)).toBe(401));
  expect(await host.refresh(alice.refresh_token)).toMatchObject(INVALID_GRANT);
});

test("a caller's 101st sign-in ends their least recently used, and nobody else's", async () => {
  const { host, clock } = await withKeys();
  const bob = await host.signIn({ key: "bob-key" });
  const [used, unused] = [await host.signIn(ALICE), await host.signIn(ALICE)];
  await clock.advance(1);
  const { refresh_token } = (await host.refresh(used.refresh_token)).body;
  for (let count = 2; count < 101; count++) await host.code(ALICE);
  expect(await host.refresh(unused.refresh_token)).toMatchObject(INVALID_GRANT);
  for (const token of [refresh_token, bob.refresh_token])
    expect((await host.refresh(token)).status).toBe(200);
}, 60_000);

test("each step is audited, with no secret in the trail or the log", async () => {
  const { host, clock, audited, logs } = await withKeys({ settings: { logLevel: "debug" } });
  const code = await host.code(ALICE);
  await host.redeem(code, { code_verifier: "x".repeat(43) });
  const tokens = (await host.redeem(code)).body;
  await host.refresh(tokens.refresh_token);
  await clock.advance(MINUTE);
  await host.refresh(tokens.refresh_token);

  const lines = await audited();
  const ofAlice = lines.filter(({ caller }) => caller === "key:alice");
  expect(ofAlice.map(({ method, decision, outcome }) => `${method} ${decision} ${outcome}`)).toEqual([
    "sign-in/allow allowed ok",
    "sign-in/token denied wrong_verifier",
    "sign-in/token allowed ok",
    "sign-in/refresh allowed ok",
    "sign-in/end allowed refresh_token_reused",
  ]);
  expect(ofAlice[0]).toMatchObject({ host: "Test host", address: "127.0.0.1" });
  expect(lines[0]).toMatchObject({ caller: "unknown", method: "sign-in/register", host: "Test host" });
  for (const secret of [code, tokens.access_token, tokens.refresh_token, ALICE.key])
    expect(JSON.stringify([lines, logs])).not.toContain(secret);
});

test("a stream ends with the token that opened it", async () => {
  const { url, host, clock } = await withKeys();
  const { access_token, refresh_token } = await host.signIn(ALICE);
  const stream = await (await connect(url, "modern", { key: access_token })).listen();
  await clock.advance(15 * MINUTE);
  await stream.ended;
  expect(await statusOf(url, (await host.refresh(refresh_token)).body.access_token)).toBe(200);
});

test("a token that is sent to the wrong place is told where it is good", async () => {
  const { origin, host } = await withKeys();
  const { access_token } = await host.signIn(ALICE, { resource: `${origin}/mcp/s` });
  const answerAt = async (path: string) =>
    (await fetch(origin + path, { headers: { authorization: `Bearer ${access_token}` } })).text();
  expect(await answerAt("/mcp")).toContain("opens only /mcp/s.");
  expect(await answerAt("/admin/api/status")).toContain("Use an API key or a personal key");
});
