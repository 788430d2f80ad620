import { join } from "node:path";
import { expect, test } from "vitest";
import { hashKey } from "../../src/auth/key-hash.js";
import { CERTIFICATE_KEY, load, loadServer, onlyError, withServer } from "./support.js";

const URL = "https://mcp.example.com/mcp";
const issuer = "https://login.example.com/";
const CLIENT = { type: "clientCredentials", issuer, clientId: "a", clientSecret: "client-secret" };
const http = (settings: object): object => withServer({ url: URL, ...settings });
const stdio = (settings: object): object => withServer({ command: "a", ...settings });
const oidc = (settings: object = {}): object => ({ auth: { oidc: { issuer, ...settings } } });
const keys = (...entries: object[]): object => ({
  auth: { keys: entries.map((entry, index) => ({ name: `k${index}`, ...entry })) },
});

test("an identity provider needs no keys, and its issuer stays as written", () => {
  expect(load(oidc({ audience: "api", subjectClaim: "oid" })).config.auth).toEqual({
    keys: [],
    admins: [],
    monitors: [],
    oidc: {
      issuer,
      audience: ["api"],
      groupsClaim: "groups",
      subjectClaim: "oid",
      scopes: [],
      requiredScopes: [],
    },
  });
});

test.each(["http://127.0.0.1:1", "http://[::1]:1", "http://localhost"])("%s may be an issuer", (local) => {
  expect(load(oidc({ issuer: local })).config.auth).toMatchObject({ oidc: { issuer: local } });
});

test.each([
  [
    { url: URL, credentials: { type: "token" } },
    { credentials: { header: "authorization", prefix: "Bearer " } },
  ],
  [
    { url: URL, credentials: { type: "token", header: "X-Key" } },
    { credentials: { header: "x-key", prefix: "" } },
  ],
  [{ command: "a", credentials: { type: "token", env: "PAT" } }, { credentials: { env: "PAT" } }],
  [{ url: URL, credentials: CLIENT, isolation: "shared" }, { credentials: { ...CLIENT, scopes: [] } }],
  [
    { url: URL, identityHeaders: { user: "X-User" }, forwardHeaders: ["X-Team"] },
    { identityHeaders: { user: "x-user" }, forwardHeaders: ["x-team"] },
  ],
  [
    { url: URL, tools: ["a"] },
    { includeTools: ["a"], tools: new Map() },
  ],
  [
    { url: URL, tools: { a: { name: "b" } } },
    { includeTools: undefined, tools: new Map([["a", { name: "b" }]]) },
  ],
])("the server %j loads", (server, loaded) => {
  expect(loadServer(server)).toMatchObject(loaded);
});

test.each([
  [oidc({ issuer: "http://login.example.com" }), "use https"],
  [oidc({ jwksUrl: "http://127.0.0.1.example.com" }), "use https"],
  [oidc({ scopes: ['a"b'] }), "one scope per entry"],
  [oidc({ clientSecret: "secret" }), 'add "clientId"'],
  [{ ...oidc(), listen: { host: "0.0.0.0" } }, 'add "publicUrl"'],
  [keys({ key: "a", hash: hashKey("b") }), "both"],
  [keys({ hash: "sha256:12" }), "64 hex digits"],
  [keys({ key: hashKey("a") }), 'write "hash"'],
  [keys({ key: "a" }, { hash: hashKey("a") }), "already used"],
  [http({ credentials: { ...CLIENT, tokenUrl: "http://a.example.com" } }), "use https"],
  [http({ credentials: { ...CLIENT, clientSecret: undefined } }), '"clientSecret" is missing'],
  [http({ credentials: { type: "oauth", clientId: "a", privateKey: "key.pem" } }), "${file:path}"],
  [http({ credentials: { type: "oauth", helpUrl: URL } }), "does not go with"],
  [http({ credentials: { type: "tokenExchange" } }), 'has no "oidc"'],
  [{ ...oidc(), ...http({ credentials: { type: "tokenExchange" } }) }, "need a client"],
  [{ auth: "none", ...http({ credentials: { type: "token" } }) }, "anyone could use the account"],
  [{ ...oidc(), ...http({ credentials: { type: "oauth" } }) }, 'without a "clientId"'],
  [{ defaults: { isolation: "shared" }, ...http({ credentials: { type: "oauth" } }) }, '"shared"'],
  [http({ isolation: "shared", identityHeaders: { id: "X-Id" } }), '"shared"'],
  [http({ isolation: "shared", forwardHeaders: ["X-Id"] }), '"shared"'],
  [http({ credentials: { type: "token", env: "A" } }), "has no effect"],
  [stdio({ credentials: { type: "oauth" } }), 'for a server with a "url"'],
  [stdio({ credentials: { type: "token" } }), '"env" is missing'],
  [stdio({ forwardHeaders: ["X-A"] }), "has no effect"],
  ...["Authorization", "Cookie", "X-API-Key"].map((name) => [
    http({ forwardHeaders: [name] }),
    "stop at the gateway",
  ]),
  ...["Connection", "Proxy-Authorization", "Mcp-Name"].map((name) => [
    http({ forwardHeaders: [name] }),
    "one hop",
  ]),
  [http({ forwardHeaders: ["x-a"], headers: { "X-A": "1" } }), 'already set by "headers"'],
  [
    http({ forwardHeaders: ["X_User"], identityHeaders: { user: "X-User" } }),
    'already set by "identityHeaders"',
  ],
  [
    http({ forwardHeaders: ["x-a"], credentials: { type: "token", header: "X-A" } }),
    'already set by "credentials"',
  ],
  [http({ credentials: CLIENT, headers: { Authorization: "a" } }), 'already set by "headers"'],
  [http({ tools: { a: { name: "c" }, b: { name: "c" } } }), "under the same name"],
] as [object, string][])("%j is an error", (config, message) => {
  expect(onlyError(config)).toContain(message);
});

test("secrets are gathered, and every file that was read is listed", () => {
  const { config, folder } = load(
    {
      ...oidc({ clientId: "a", clientSecret: "oidc-secret" }),
      mcpServers: {
        a: { url: URL, credentials: CLIENT },
        b: { url: URL, credentials: { type: "oauth", clientId: "a", privateKey: "${file:key.pem}" } },
      },
      store: "rediss://:store-password@db",
      secret: "0123456789abcdef",
      envFile: ".env",
    },
    { files: { "key.pem": CERTIFICATE_KEY, ".env": "" } },
  );
  const secrets = ["oidc-secret", "client-secret", "store-password", CERTIFICATE_KEY.trim()];
  expect(config.secrets).toEqual(expect.arrayContaining(secrets));
  expect(config.files).toEqual(["gateway.json", ".env", "key.pem"].map((name) => join(folder, name)));
});

test("a fingerprint changes with all that is loaded for a server, and with nothing else", () => {
  const server = { command: "a", cwd: "/", args: ["${A}", "${file:token}"] };
  const of = (more: object = {}, A = "1", token = "1"): string =>
    loadServer({ ...server, ...more }, { env: { A }, files: { token } }).fingerprint;
  const changed = [
    of(),
    of({}, "2"),
    of({}, "1", "2"),
    of({ env: { B: "1" } }),
    of({ timeoutMs: 5 }),
    of({ tools: { a: { name: "b" } } }),
  ];
  expect(new Set(changed).size).toBe(changed.length);
  expect(of({ autoApprove: [] })).toBe(of());
});
