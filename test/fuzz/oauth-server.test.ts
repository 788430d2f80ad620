import fc from "fast-check";
import { expect, test } from "vitest";
import { FormBrowser, HOST_REDIRECT, OAuthHost } from "../kit/oauth-host.js";
import { ALICE, statusOf, withKeys } from "../oauth-server/support.js";
import { signedIn } from "../personal-keys/support.js";
import { slips } from "./answers.js";
import { mutate, mutations, sample, type Mutations } from "./mutation.js";

/** No document is fetched, whatever a client id comes to look like. */
const SETUP = { auth: { oauthServer: { metadataDocuments: false }, personalKeys: {} } };
const METADATA = {
  client_name: "Editor",
  redirect_uris: [HOST_REDIRECT, "https://host.example.com/back", "editor://back"],
  token_endpoint_auth_method: "none",
  grant_types: ["authorization_code"],
};

/** A form in which a few fields are missing, odd, repeated or cut. */
function mutateForm(fields: object, changes: Mutations): URLSearchParams {
  const form = new URLSearchParams();
  const entries = Object.entries(fields) as [string, string][];
  for (const [place, [name, value]] of entries.entries()) {
    const change = changes.find((each) => each.place % entries.length === place);
    const odd = change ? String(change.odd.startsWith('"') ? JSON.parse(change.odd) : change.odd) : "";
    const values = {
      replace: [odd],
      drop: [],
      duplicate: [value, odd],
      capitals: [value.toUpperCase()],
      escape: [value + odd],
      cut: [value.slice(0, -2)],
    };
    for (const each of change ? values[change.kind] : [value]) form.append(name, each);
  }
  return form;
}

test("a registration is refused with a cause, or gives a client that reaches the consent page", async () => {
  const { origin, logs } = await withKeys(SETUP);
  const statuses = new Set<number>();
  for (const changes of sample(mutations, 120)) {
    const body = mutate(METADATA, changes);
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${origin}/oauth/register`, { method: "POST", headers, body });
    const answer: any = await response.json();
    statuses.add(response.status);
    if (response.status !== 201) expect(answer.error, body).toMatch(/^invalid_/);
    else {
      const host = new OAuthHost(origin, answer.client_id, answer.redirect_uris[0]);
      expect((await new FormBrowser().open(host.authorizationUrl())).status, body).toBe(200);
    }
  }
  expect([statuses, slips(logs)]).toEqual([new Set([201, 400]), []]);
}, 60_000);

test("an authorization request leads to no address but the registered one, and to no code unasked", async () => {
  const { origin, host, logs } = await withKeys(SETUP);
  const fields = Object.fromEntries(new URL(host.authorizationUrl()).searchParams);
  const statuses = new Set<number>();
  for (const changes of sample(mutations, 250)) {
    const query = mutateForm(fields, changes).toString();
    const { status, location } = await new FormBrowser().open(`${origin}/oauth/authorize?${query}`);
    statuses.add(status);
    if (location) expect(location.split("=")[0], query).toBe(`${HOST_REDIRECT}?error`);
  }
  expect([statuses, slips(logs)]).toEqual([new Set([200, 303, 400]), []]);
}, 60_000);

test("no token is given, and no sign-in is ended, for a request whose secrets or client are altered", async () => {
  const { origin, url, host, logs } = await withKeys(SETUP);
  const { refresh_token, access_token } = await host.signIn(ALICE);
  const common = { client_id: host.clientId };
  const code = { code: await host.code(ALICE), code_verifier: host.verifier };
  const requests = [
    ["token", { ...common, grant_type: "authorization_code", ...code }],
    ["token", { ...common, grant_type: "refresh_token", refresh_token }],
    ["revoke", { ...common, token: refresh_token }],
    ["revoke", { ...common, token: access_token }],
  ] as const;
  for (const [[path, fields], changes] of sample(fc.tuple(fc.constantFrom(...requests), mutations), 300)) {
    const body = mutateForm(fields, changes);
    // An empty repeat counts as absent.
    const isIntact = Object.entries(fields).every(
      ([name, value]) => body.getAll(name).filter(Boolean).join() === value,
    );
    if (isIntact) continue;
    const response = await fetch(`${origin}/oauth/${path}`, { method: "POST", body });
    const context = `${body.toString().slice(0, 1500)}\n-> ${await response.text()}`;
    expect(path === "token" ? [400, 401] : [200, 400, 401], context).toContain(response.status);
  }
  expect(await statusOf(url, access_token)).toBe(200);
  expect((await host.redeem(code.code)).status).toBe(200);
  expect((await host.refresh(refresh_token)).status).toBe(200);
  expect(slips(logs)).toEqual([]);
}, 60_000);

test("a token or a personal key with one character changed opens nothing", async () => {
  const { origin, url, host, logs } = await withKeys(SETUP);
  const secrets = [
    (await host.signIn(ALICE)).access_token as string,
    await (await signedIn(origin, ALICE.key)).makeKey(),
  ];
  // So that they are remembered, and a near miss meets the cache.
  for (const secret of secrets) expect(await statusOf(url, secret)).toBe(200);
  const edits = fc.tuple(
    fc.constantFrom(...secrets),
    fc.nat(),
    fc.constantFrom("", "A", "_", ".", "=", "%", "AA"),
  );
  for (const [secret, place, text] of sample(edits, 200)) {
    const at = place % secret.length;
    const altered = secret.slice(0, at) + text + secret.slice(at + 1);
    if (altered !== secret) expect(await statusOf(url, altered), altered).toBe(401);
  }
  expect(slips(logs)).toEqual([]);
}, 60_000);
