import request from "supertest";
import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { connectAccount, follow, linkFor, seenBy, showing } from "./support.js";

/** An account whose access token has just expired. */
async function expired(answer = {}) {
  const [crm, clock] = [await startOAuthUpstream(), new FakeClock()];
  const login = crm.authorizationServer;
  showing(crm.upstream);
  Object.assign(login, { person: "alice", answer });
  const client = { issuer: login.issuer, clientId: "manifold", clientSecret: "client-secret" };
  const up = { ...crm.config, credentials: { type: "oauth", ...client } };
  const { url, origin } = await runGateway({ mcpServers: { up } }, { clock });
  const host = await connect(url, "modern");
  await connectAccount(host);
  await host.toolNames();
  await seenBy(host);
  clock.shiftDate(login.lifetimeS * 1000);
  const page = async () => (await request(origin).get("/accounts")).text;
  async function recover(): Promise<void> {
    login.refusal = undefined;
    await clock.advance(5_000);
    await until(() => seenBy(host));
    expect(await page()).toContain(">Connected<");
    expect(login.authorizations).toHaveLength(1);
  }
  return { login, host, page, recover };
}

test.each([
  [200, { error: "bad_refresh_token" }],
  [200, { ok: false, error: "invalid_refresh_token" }],
  [403, { error: "invalid_grant" }],
  [200, { ok: false, error: "token_revoked" }],
  [400, { error: "interaction_required" }],
  [400, { status: "BAD_REFRESH_TOKEN" }],
])("a refresh that gets %i %j gives the link, and the page agrees", async (status, body) => {
  const { login, host, page } = await expired();
  login.refusal = { status, body };
  const link = await linkFor(host, "up__show");
  expect(await host.toolNames()).toEqual(["up__connect_account"]);
  expect(await page()).not.toContain(">Connected<");
  expect(login.refreshes).toBe(1);
  login.refusal = undefined;
  await follow(link, host);
  expect((await seenBy(host)).authorization).toContain("access-");
  expect(await page()).toContain(">Connected<");
});

test("a refusal in unknown words keeps the account, which works again if the refusal ends", async () => {
  const { login, host, page, recover } = await expired();
  login.refusal = { status: 400, body: { error: "app_suspended" } };
  await linkFor(host, "up__show");
  expect(await page()).toContain("Connect it again");
  await recover();
});

test.each([
  [503, { error: "invalid_grant" }],
  [429, { error: "bad_refresh_token" }],
  [200, { ok: false, error: "ratelimited" }],
  [200, { ok: false, error: "internal_error" }],
  [400, { error: "temporarily_unavailable" }],
  [200, "<h1>Maintenance</h1>"],
  [403, "<h1>Blocked</h1>"],
])("an outage that gives %i %j keeps the account, and asks nobody to connect", async (status, body) => {
  const { login, host, page, recover } = await expired();
  login.refusal = { status, body };
  const result = await host.call("up__show");
  expect([result.isError, textOf(result).includes("/connect")]).toEqual([true, false]);
  expect(await page()).toContain(">Connected<");
  await recover();
});

test.each([
  [401, { error: "invalid_client" }],
  [401, ""],
  [200, { error: "incorrect_client_credentials" }],
  [200, { ok: false, error: "bad_client_secret" }],
])(
  "a wrong client secret that gives %i %j keeps the account, and is the admin's to mend",
  async (status, body) => {
    const { login, host, page, recover } = await expired();
    login.refusal = { status, body };
    const result = await host.call("up__show");
    expect([result.isError, textOf(result).includes("/connect")]).toEqual([true, false]);
    expect(await page()).toContain("administrator");
    expect(await page()).not.toContain(">Connected<");
    await recover();
  },
);

test("the page says that an account with no refresh token has expired, before any call finds out", async () => {
  const { page } = await expired({ refresh_token: undefined });
  expect(await page()).toContain("Expired");
  expect(await page()).not.toContain(">Connected<");
});

test("a stop waits for a refresh in the background, whose old token has been spent", async () => {
  const [crm, clock, asked, answered] = [await startOAuthUpstream(), new FakeClock(), gate(), gate()];
  const login = Object.assign(crm.authorizationServer, { person: "alice" });
  showing(crm.upstream);
  const config = { mcpServers: { up: crm.config } };
  const { url, origin, folder, stop } = await runGateway(config, { clock });
  const host = await connect(url, "modern");
  await connectAccount(host);
  await seenBy(host);
  login.beforeAnswer = () => (asked.open(), answered.opened);
  clock.shiftDate(login.lifetimeS * 1000 - 10_000);
  await Promise.all([seenBy(host), asked.opened]);
  const stopping = stop();
  await request(origin).get("/readyz").expect(503, { status: "stopping" });
  answered.open();
  await stopping;

  clock.shiftDate(10_000);
  await seenBy(await connect((await runGateway(config, { clock, folder })).url, "modern"));
  expect(login.refreshes).toBe(1);
});
