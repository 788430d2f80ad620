import { expect, test } from "vitest";
import { approve, begin, keyHolder, serverOf, startCredentials } from "../auth/upstream-rig.js";
// @ts-expect-error It is plain JavaScript, since the conformance run uses it too.
import { Browser } from "../credentials/browser.mjs";
import { HOUR, MINUTE } from "../kit/fake-clock.js";
import { textOf } from "../kit/messages.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { front, MODERN } from "../upstream/support.js";
import { afterWaiting, around } from "./edge.js";

const PERSONAL = { server: { credentials: { type: "token" } } };
const alice = keyHolder("alice");

test("a sign-in lasts 8 hours", async () => {
  const { clock, gateway } = await front(MODERN, PERSONAL);
  const browser = new Browser();
  const open = () => browser.open(`${gateway.origin}/accounts`);
  await browser.submit(await open(), "/sign-in", { key: "alice-key" });
  expect(await around(clock, 8 * HOUR, async () => new URL((await open()).url).pathname)).toEqual([
    "/accounts",
    "/sign-in",
  ]);
});

test("a person has 10 minutes to approve", async () => {
  const [{ credentials, clock }, crm] = [await startCredentials(), await startOAuthUpstream()];
  const account = credentials.accountFor(serverOf(crm.config))!;
  const begun = async (callerId: string) => {
    const visitor = { callerId, sessionId: callerId };
    const arrival = await approve(await begin(account, visitor), "somebody");
    return () => account.finish(visitor, arrival).then(() => "connected", String);
  };
  const attempts = [await begun("key:alice"), await begun("key:bob")];
  expect(await around(clock, 10 * MINUTE, () => attempts.shift()!())).toEqual([
    "connected",
    expect.stringContaining("expired"),
  ]);
});

test("a call whose link was accepted waits 45 seconds for the account", async () => {
  const { clock, gateway, bob } = await front(MODERN, PERSONAL);
  const host = await connect(gateway.url, "modern", {
    key: "alice-key",
    capabilities: { elicitation: { url: {} } },
  });
  const name = "up__connect_account";
  const { inputRequests, requestState } = await host.call(name);
  const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: "accept" } };
  const retry = () => host.result("tools/call", { name, requestState, inputResponses });
  expect(textOf(await afterWaiting(clock, 45_000, retry, () => bob.call(name)))).toContain("/connect?for=");
});

test("a fetched token is renewed a minute before it expires", async () => {
  const [{ credentials, clock }, crm] = [await startCredentials(), await startOAuthUpstream()];
  const { issuer, lifetimeS } = crm.authorizationServer;
  const own = { type: "clientCredentials", issuer, clientId: "manifold", clientSecret: "client-secret" };
  const source = credentials.sourceFor(serverOf({ ...crm.config, credentials: own }))!;
  const first = await source.for(alice);
  await clock.advance(lifetimeS * 1000 - MINUTE - 1);
  expect(source.for(alice)).toBe(first);
  await fetch(`${issuer}/nothing`);
  expect(crm.authorizationServer.tokenRequests).toHaveLength(1);
  await clock.advance(1);
  await until(async () => expect(await source.for(alice)).not.toBe(first));
});
