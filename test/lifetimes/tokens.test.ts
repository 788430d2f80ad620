import { expect, test, vi } from "vitest";
import { RemoteDocument } from "../../src/auth/oidc/remote-document.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "../auth/oidc-support.js";
import { FakeClock, HOUR, MINUTE } from "../kit/fake-clock.js";
import { GATEWAY_CLIENT } from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { recordingLog } from "../kit/recording-log.js";
import { around } from "./edge.js";

test.each([
  ["exp", 90_000, [true, false]],
  ["nbf", 30_000, [false, true]],
])("%s has 30 seconds' tolerance", async (claim, ms, expected) => {
  const { provider, present, clock } = await withProvider();
  const inAMinute = clock.now() / 1000 + 60;
  let count = 0;
  const isAdmitted = async () =>
    "id" in (await present(await provider.sign({ ...ALICE, [claim]: inAMinute, jti: `${count++}` })));
  expect(await around(clock, ms, isAdmitted)).toEqual(expected);
});

test("a revoked opaque token works for a minute after it was asked about", async () => {
  const { provider, present, clock } = await withProvider(GATEWAY_CLIENT, {
    format: "opaque",
    accounts: { alice: {} },
  });
  const token = await provider.accessToken("alice", RESOURCE);
  await present(token);
  await provider.revoke(token);
  expect(await around(clock, MINUTE, async () => "id" in (await present(token)))).toEqual([true, false]);
});

test("an opaque token with no exp holds its streams for an hour", async () => {
  const introspectionUrl = await scriptedProvider(() => ({ active: true, ...ALICE }));
  const { admit, clock, authenticator } = newAuthenticator(introspectionUrl, {
    ...GATEWAY_CLIENT,
    introspectionUrl,
  });
  const caller = await admit("opaque");
  expect(await around(clock, HOUR, () => authenticator.current(caller))).toEqual([caller, undefined]);
});

async function fetchedKeys() {
  const [clock, load] = [new FakeClock(), vi.fn(() => Promise.resolve("keys"))];
  const keys = new RemoteDocument("keys", load, { clock, log: recordingLog() });
  await keys.get();
  return { clock, load, keys };
}

test.each([
  ["latest", 5000],
  ["get", 5 * MINUTE],
] as const)("the provider's keys are fetched again by %s after %i ms", async (method, ms) => {
  const { clock, load, keys } = await fetchedKeys();
  expect(await around(clock, ms, () => keys[method]().then(() => load.mock.calls.length))).toEqual([1, 2]);
});

test("keys that were not refreshed are used for ten minutes", async () => {
  const { clock, load, keys } = await fetchedKeys();
  load.mockReturnValue(new Promise(() => {}));
  expect(await around(clock, 10 * MINUTE, () => keys.peek(clock.now()))).toEqual(["keys", undefined]);
});
