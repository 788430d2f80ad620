// What strangers may cost the identity provider.
import assert from "node:assert/strict";
import { KEYS } from "../../kit/keep-alive-host.js";
import { scriptedProvider } from "../../kit/net.js";
import { times } from "../../kit/wait.js";
import type { Limit } from "../limit.js";

const REFILL_PER_SECOND = 10;

export const TOKENS: readonly Limit[] = [
  {
    name: "Inactive tokens introspected at once",
    stated: 100,
    async run(trial, size) {
      let asked = 0;
      const issuer = await scriptedProvider((path) => {
        asked += Number(path === "/introspect");
        return { active: false };
      });
      const oidc = {
        issuer,
        introspectionUrl: `${issuer}/introspect`,
        clientId: "gateway",
        clientSecret: "its-secret",
      };
      await trial.start({
        config: { auth: { oidc, keys: KEYS } },
      });
      const host = await trial.host();
      const { headers, body } = host.prepare("tools/list");
      const statusFor = async (token: string): Promise<number | undefined> => {
        const { response } = await host.send({
          headers: { ...headers, authorization: `Bearer ${token}` },
          body,
        });
        return response.resume().statusCode;
      };
      const startedAt = performance.now();
      assert.deepEqual(new Set(await times(size, (index) => statusFor(`within-${index}`))), new Set([401]));
      assert((await times(5 * size, (index) => statusFor(`beyond-${index}`))).includes(503));
      assert(
        asked <= size + (REFILL_PER_SECOND * (performance.now() - startedAt)) / 1000,
        `it asked ${asked} times`,
      );
    },
  },
];
