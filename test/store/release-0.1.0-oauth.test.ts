// Release 0.1.0 wrote the sample. It registered itself at https://login.example, where Alice then gave it an
// access token for an hour, and a refresh token.
import { expect, test } from "vitest";
import { keyHolder, serverOf, startCredentials } from "../auth/upstream-rig.js";
import { AuthorizationServer } from "../kit/oauth-upstream.js";
import sample from "./release-0.1.0/oauth.json" with { type: "json" };

test("an OAuth account of release 0.1.0 is used, refreshed and revoked as its registered client", async () => {
  const [alice, server] = [keyHolder("alice"), serverOf(sample.server)];
  const login = await new AuthorizationServer().start();
  login.clients.set("registered", "secret-of-the-client");
  login.refreshTokens.set("refresh-of-alice", { person: "alice", scopes: ["read"] });
  const asked: string[] = [];
  const { credentials, store, clock } = await startCredentials({
    fetchFor: () => (url, init) => {
      const { href, pathname } = new URL(url);
      asked.push(href);
      return fetch(login.issuer + pathname, init);
    },
  });
  for (const [key, value] of Object.entries(sample.entries)) await store.set(key, value);
  clock.shiftDate(Date.parse(sample.writtenAt) - clock.now());
  const source = credentials.sourceFor(server)!;
  expect(await source.for(alice)).toMatchObject({ headers: { authorization: "Bearer access-of-alice" } });

  clock.shiftDate(3_600_000);
  const refreshed = await source.for(alice);
  expect(refreshed).toMatchObject({ kind: "credential", token: [...login.accessTokens.keys()][0] });
  expect(login.tokenRequests).toMatchObject([
    { refresh_token: "refresh-of-alice", resource: sample.server.url },
  ]);
  expect(await credentials.disconnect("crm", alice, credentials.accountFor(server))).toBe(true);
  expect(asked).toEqual(["https://login.example/token", "https://login.example/revoke"]);
  expect(login.refreshTokens.size).toBe(0);
});
