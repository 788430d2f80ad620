// The gateway as an authorization server.
import assert from "node:assert/strict";
import { CALLERS, keyOf, KEYS } from "../../kit/keep-alive-host.js";
import { FormBrowser, OAuthHost, register } from "../../kit/oauth-host.js";
import { range, times } from "../../kit/wait.js";
import { padded } from "../client.js";
import { KIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const [ONE, OTHER] = [{ key: keyOf(CALLERS[0]!) }, { key: keyOf(CALLERS[1]!) }];

async function start(trial: Trial): Promise<OAuthHost> {
  await trial.start({ config: { auth: { keys: KEYS, oauthServer: true, personalKeys: {} } } });
  return OAuthHost.register(trial.gateway.origin);
}

export const SIGN_INS: readonly Limit[] = [
  {
    name: "Host sign-ins of one person",
    stated: 100,
    async run(trial, size) {
      const host = await start(trial);
      const [others, oldest] = [await host.signIn(OTHER), await host.signIn(ONE)];
      const opens = async ({ access_token }: { access_token: string }): Promise<boolean> =>
        (await fetch(trial.gateway.url, { headers: { authorization: `Bearer ${access_token}` } })).status !==
        401;
      await times(size - 1, () => host.signIn(ONE));
      assert(await opens(oldest));
      assert(await opens(await host.signIn(ONE)));
      assert.deepEqual([await opens(oldest), await opens(others)], [false, true]);
    },
  },
  {
    name: "Host sign-ins of one person in an hour",
    stated: 200,
    async run(trial, size) {
      const host = await start(trial);
      await times(size, () => host.code(ONE), 4);
      await assert.rejects(host.code(ONE), new RegExp(`${size} times within an hour`));
      await host.signIn(OTHER);
    },
  },
  {
    name: "Bytes of a host's registration",
    stated: 16 * KIB,
    async run(trial, size) {
      const { origin, redirectUri } = await start(trial);
      const statusAt = async (length: number): Promise<number> => {
        const write = (logo_uri: string): string =>
          JSON.stringify({ redirect_uris: [redirectUri], logo_uri });
        const headers = { "content-type": "application/json" };
        return (
          await fetch(`${origin}/oauth/register`, { method: "POST", headers, body: padded(length, write) })
        ).status;
      };
      assert.deepEqual([await statusAt(size), await statusAt(size + 1)], [201, 400]);
      // Registrations are not stored, so there is no limit on their number.
      const answers = await times(trial.stage.scaled(20_000, 200), () => register(origin));
      assert(answers.every(({ status }) => status === 201));
    },
  },
  {
    name: "Bytes of a host's state",
    stated: KIB,
    async run(trial, size) {
      const host = await start(trial);
      const state = "x".repeat(size);
      const answer = await new FormBrowser().allow(host.authorizationUrl({ state }), ONE);
      assert.equal(answer.searchParams.get("state"), state);
      await assert.rejects(host.code(ONE, { state: `${state}x` }), /state is longer/);
    },
  },
  {
    name: "Personal keys of one person",
    stated: 20,
    async run(trial, size) {
      const { origin } = await start(trial);
      const makerFor = async (who: { key: string }): Promise<(index: number) => Promise<number>> => {
        const browser = new FormBrowser();
        await browser.open(`${origin}/sign-in`, {
          ...(await browser.open(`${origin}/sign-in`)).fields,
          ...who,
        });
        const { csrf } = (await browser.open(`${origin}/me/sign-ins`)).fields;
        return async (index) =>
          (await browser.open(`${origin}/me/sign-ins/keys`, { csrf, name: `key ${index}`, days: "1" }))
            .status;
      };
      const statuses = await Promise.all(range(size + 1).map(await makerFor(ONE)));
      assert.deepEqual(
        statuses.filter((status) => status !== 200),
        [409],
      );
      assert.equal(await (await makerFor(OTHER))(0), 200);
    },
  },
];
