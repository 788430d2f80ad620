import { describe, expect, test, vi } from "vitest";
import type { Credential } from "../../src/auth/credential.js";
import { GATEWAY_CLIENT } from "../kit/identity-provider.js";
import { scriptedProvider } from "../kit/net.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { until } from "../kit/until.js";
import { ALICE, newAuthenticator, RESOURCE, withProvider } from "./oidc-support.js";
import { connect, keyHolder, serverOf, startCredentials, whose } from "./upstream-rig.js";

const HOUR = 3_600_000;
const alice = keyHolder("alice");
const MACHINE = {
  type: "clientCredentials",
  issuer: "discover",
  clientId: "manifold",
  clientSecret: "client-secret",
};

async function upstreamWith(own: { type: string }) {
  const [rig, crm] = [await startCredentials(), await startOAuthUpstream()];
  crm.authorizationServer.lifetimeS = 86_400;
  const server = serverOf({ ...crm.config, credentials: own });
  if (own.type === "oauth") await connect(rig.credentials, server, "alice");
  const source = rig.credentials.sourceFor(server)!;
  const replace = async () =>
    whose(
      crm,
      source.replace(alice, (await source.for(alice)) as Credential, { status: 401, challenge: "" }),
    );
  return { ...rig, crm, login: crm.authorizationServer, server, source, replace };
}

describe.each([-HOUR, HOUR])("when the date moves by %i ms", (shift) => {
  test("keys are fetched for a new key after five seconds, and no sooner", async () => {
    const { provider, present, clock, count } = await withProvider();
    const sign = () => provider.sign({ ...ALICE, exp: (clock.now() + 3 * HOUR) / 1000 });
    await present(await sign());
    await provider.rotateKeys({ keepOld: true });
    clock.shiftDate(shift);
    expect(await present(await sign())).toMatchObject({ status: 401 });
    await clock.advance(5_000);
    expect(await present(await sign())).toMatchObject({ authenticated: true });
    expect(count("/jwks")).toBe(2);
  });

  test("a withdrawn key stops working within ten minutes", async () => {
    const { provider, present, clock } = await withProvider();
    const token = await provider.sign({ ...ALICE, exp: (clock.now() + 3 * HOUR) / 1000 });
    await present(token);
    await provider.rotateKeys({ keepOld: false });
    clock.shiftDate(shift);
    expect(await present(token)).toMatchObject({ authenticated: true });
    await clock.advance(600_000);
    expect(await present(token)).toMatchObject({ status: 401 });
  });

  test("an introspection's yes is kept for a minute, and its no for five seconds", async () => {
    let active = true;
    const origin = await scriptedProvider(() => ({ ...ALICE, aud: RESOURCE, exp: 2 ** 32, active }));
    const { present, clock } = newAuthenticator(origin, { ...GATEWAY_CLIENT, introspectionUrl: origin });
    for (const [keptMs, before, after] of [
      [60_000, { authenticated: true }, { status: 401 }],
      [5_000, { status: 401 }, { authenticated: true }],
    ] as const) {
      await present("opaque");
      active = !active;
      clock.shiftDate(shift);
      expect(await present("opaque")).toMatchObject(before);
      await clock.advance(keptMs);
      expect(await present("opaque")).toMatchObject(after);
    }
  });

  test.each([{ type: "oauth" }, MACHINE])(
    "a failed renewal of $type is left for five seconds",
    async (own) => {
      const { source, crm, login, clock } = await upstreamWith(own);
      await source.for(alice);
      await clock.advance(48 * HOUR);
      login.isDown = true;
      expect(await whose(crm, source.for(alice))).toBe("unreachable");
      login.isDown = false;
      clock.shiftDate(shift);
      expect(await whose(crm, source.for(alice))).toBe("unreachable");
      await clock.advance(5_000);
      expect(await whose(crm, source.for(alice))).toMatch(/alice|manifold/);
    },
  );

  test.each([{ type: "oauth" }, MACHINE])(
    "a refused token of $type is replaced again after five seconds",
    async (own) => {
      const { replace, clock } = await upstreamWith(own);
      await replace();
      clock.shiftDate(shift);
      await clock.advance(5_000);
      expect(await replace()).toMatch(/alice|manifold/);
    },
  );

  test("an update waits for another replica's lease for as long as a lease lasts", async () => {
    const { credentials, store, clock } = await upstreamWith({ type: "oauth" });
    const lease = vi.spyOn(store, "lease").mockResolvedValue("another replica");
    const ended = vi.fn<(error: unknown) => void>();
    credentials.disconnect("crm", alice, undefined).catch(ended);
    await until(() => expect(lease).toHaveBeenCalled());
    clock.shiftDate(shift);
    await clock.advance(44_000);
    expect(ended).not.toHaveBeenCalled();
    await clock.advance(2_000);
    await until(() => expect(ended).toHaveBeenCalledWith(expect.objectContaining({ code: "busy" })));
  });
});
