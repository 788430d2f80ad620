import request from "supertest";
import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, type Era } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { connectAccount, follow, linkFor, seenBy, showing } from "./support.js";

const ACCESS = { person: "alice", scopes: [] };

/** An account that has worked, and whose token the upstream has since forgotten. */
async function refused(era: Era, type: "token" | "oauth", answer = {}) {
  const crm = await startOAuthUpstream(era);
  const login = Object.assign(crm.authorizationServer, { person: "alice", answer });
  showing(crm.upstream);
  login.accessTokens.set("pasted", ACCESS);
  const up = { ...crm.config, credentials: { type } };
  const { url, origin } = await runGateway({ mcpServers: { up } }, { clock: new FakeClock() });
  const host = await connect(url, "modern");
  await connectAccount(host, "pasted");
  const token = (await seenBy(host)).authorization!.replace("Bearer ", "");
  login.accessTokens.clear();
  const page = async () => (await request(origin).get("/accounts").expect(200)).text;
  return { login, host, token, page };
}

test.each([
  ["modern", "token"],
  ["legacy", "token"],
  ["modern", "oauth"],
] as const)("the page says what a %s upstream last did with a %s account", async (era, type) => {
  const { login, host, token, page } = await refused(era, type, { refresh_token: undefined });
  await linkFor(host, "up__show");
  expect(await page()).not.toContain(">Connected<");
  expect(await page()).toContain("No longer accepted. Connect it again.");

  login.accessTokens.set(token, ACCESS);
  await until(() => seenBy(host));
  await until(async () => expect(await page()).toContain(">Connected<"));

  login.accessTokens.clear();
  const link = await linkFor(host, "up__show");
  expect(await page()).not.toContain(">Connected<");
  login.accessTokens.set("another", ACCESS);
  await follow(link, host, "another");
  expect(await page()).toContain(">Connected<");
});

test("a token that is refused straight after its refresh is not shown as connected", async () => {
  const { login, host, page } = await refused("modern", "oauth");
  await seenBy(host);
  expect(await page()).toContain(">Connected<");
  login.accessTokens.clear();
  await linkFor(host, "up__show");
  expect(await page()).toContain("No longer accepted");
  expect(login.refreshes).toBe(1);
});
