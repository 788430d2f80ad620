import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { changesBetween, itemsOf } from "../../src/telemetry/audit-changes.js";
import { readAudit } from "../../src/telemetry/audit-reader.js";
import { createCertificates } from "../kit/certificates.js";
import { startCollector } from "../kit/collector.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { startProxy } from "../kit/proxy.js";

const [ALICE, BOB] = AUTH.keys;
const RULES = [
  { who: ["key:alice"], allow: ["*"] },
  { who: ["*"], allow: ["a/echo"] },
];
const GUARDS = ["one", "two"].map((name) => ({ name, on: ["*"], action: "deny", when: "false" }));
const program = (word: string) => ({
  command: process.execPath,
  args: ["-e", "0", word],
  env: { WORD: "same" },
});
const BASE = { auth: AUTH, mcpServers: { a: program("first") }, access: RULES, guards: GUARDS };

async function changesIn(folder: string) {
  const changes = [];
  for await (const { line } of readAudit(join(folder, "data/audit"), {}, () => expect.fail())) {
    const { during, method, name, outcome, settings, file } = JSON.parse(line);
    changes.push([during, method, name, outcome, settings, file].filter(Boolean).join(" "));
  }
  return changes;
}

const start = (config: object, folder = tempFolder()) =>
  runGateway(config, { folder, awaitDiscovery: false });

test("a reload records what was added, changed, moved and removed, and no value", async () => {
  const gateway = await start(BASE);
  gateway.reconfigure({ views: {}, ...BASE });
  const result = gateway.reconfigure({
    auth: {
      keys: [
        { ...ALICE, key: "hidden-key", groups: ["hidden-group"] },
        BOB,
        { name: "dan", key: "hidden-too" },
      ],
      admins: ["key:bob"],
    },
    mcpServers: { a: { ...program("hidden-word"), timeoutMs: 5 } },
    access: [{ who: ["key:bob"], deny: ["a/hidden"] }, RULES[0], { ...RULES[1], allow: ["a/hidden*"] }],
    guards: [GUARDS[1], { ...GUARDS[0], when: "tool == 'hidden'" }],
  });
  expect(result.ok).toBe(true);
  expect(gateway.reconfigure({ ...BASE, access: 7 }).ok).toBe(false);
  await gateway.stop();
  expect(await changesIn(gateway.folder)).toEqual([
    "reload config/key alice changed key,groups",
    "reload config/key dan added",
    "reload config/rule access[0] added",
    "reload config/rule access[2] changed allow",
    "reload config/guard two moved",
    "reload config/guard one changed when",
    "reload config/server a changed timeoutMs,args",
    "reload config/setting auth.admins changed",
    "reload config/key carol removed",
  ]);
  expect(readFileSync(join(gateway.folder, "data/audit/audit-000001.jsonl"), "utf8")).not.toMatch(
    /hidden|redacted/,
  );
});

test("a change of any one value is seen, and a change of layout is not", () => {
  // Each 1 is changed in its turn.
  const url = "https://localhost/v1";
  const headers = { "X-Team": "v1" };
  const client = { clientId: "v1", clientSecret: "secret-v1", scopes: ["v1"] };
  const config = {
    listen: { port: 8421, allowedOrigins: ["https://v1.localhost"] },
    secret: "a secret that is long enough, v1",
    defaults: { timeoutMs: 1000, env: { SHARED: "v1" } },
    auth: {
      keys: [{ name: "ann", key: "a-long-key-of-ann-v1", groups: ["v1"] }],
      oidc: {
        issuer: url,
        groupsClaim: "v1",
        requireClaims: { tenant: "v1" },
        scopeHierarchies: [["v1", "w1"]],
        ...client,
      },
      admins: ["user:v1"],
    },
    mcpServers: {
      local: {
        command: "v1",
        args: ["${caller}", "v1"],
        env: { OWN: "v1" },
        tools: { v1: { description: "v1" } },
      },
      web: {
        url,
        headers,
        credentials: { type: "clientCredentials", tokenUrl: url, ...client },
        breaker: { failures: 1 },
      },
      own: {
        urls: [url, `${url}/b`],
        credentials: { type: "oauth", authorizationParams: { a: "v1" } },
        excludeTools: ["v1"],
      },
      api: {
        openapi: url,
        url,
        headers,
        includeTags: ["v1"],
        identityHeaders: { id: "X-V1" },
        forwardHeaders: ["X-W1"],
      },
    },
    access: [{ who: ["user:v1"], allow: ["web/v1"], deny: ["web/w1"] }],
    views: { lean: { search: true, always: ["web/v1"], results: { maxChars: 10_000 } } },
    rateLimits: [{ calls: 1, perMs: 1000 }],
    guards: [
      { on: ["web/v1"], action: "redact", patterns: ["v1"] },
      { on: ["*"], action: "approve", by: ["user:v1"], slack: url, message: "v1" },
      { on: ["*"], action: "webhook", url, headers },
    ],
    results: { maxChars: 10_000 },
    limits: { maxCalls: 1000 },
    audit: { maxDays: 1, collector: { url, headers } },
  };
  const file = join(tempFolder(), "gateway.config.json");
  const load = (text: string) => itemsOf(loadConfig(file, { env: {}, text }).config);
  const text = JSON.stringify(config);
  const before = load(text);
  expect(changesBetween(before, load(JSON.stringify(config, undefined, 2)))).toEqual([]);
  for (const { index } of text.matchAll(/1/g)) {
    const after = load(`${text.slice(0, index)}2${text.slice(index + 1)}`);
    expect(changesBetween(before, after), text.slice(0, index + 1).slice(-80)).not.toEqual([]);
  }
});

test("a change made while stopped, or while the trail was off, is recorded once", async () => {
  const folder = tempFolder();
  const changed = { ...BASE, guards: [GUARDS[0]] };
  for (const config of [BASE, BASE, changed, changed]) await (await start(config, folder)).stop();
  const gateway = await start(changed, folder);
  gateway.reconfigure({ ...changed, audit: false });
  gateway.reconfigure({ ...changed, audit: false, access: undefined });
  await gateway.stop();
  await (await start({ ...changed, access: undefined }, folder)).stop();
  writeFileSync(join(folder, "data/audited-config"), "damaged");
  await (await start(changed, folder)).stop();
  expect(await changesIn(folder)).toEqual([
    "start config/guard two removed",
    "reload config/setting audit removed",
    "start config/setting audit added",
    "start config/rule access[0] removed",
    "start config/rule access[1] removed",
    "start config/setting access removed",
    "start config/all not_compared",
  ]);
});

test("a server from an included file is recorded with that file", async () => {
  const collector = await startCollector();
  collector.answer = () => ({ status: 404 });
  const folder = tempFolder();
  mkdirSync(join(folder, "teams"));
  const file = join(folder, "teams/data.json");
  const config = { ...BASE, include: [{ path: "teams/*.json", allow: ["localAddresses"] }] };
  let gateway = await start(config, folder);
  for (const path of ["one", "two"]) {
    writeFileSync(file, JSON.stringify({ mcpServers: { db: { url: `${collector.url}/${path}` } } }));
    gateway.reload();
  }
  await gateway.stop();
  gateway = await start({ ...config, listen: { publicUrl: "https://localhost" } }, folder);
  rmSync(file);
  gateway.reload();
  await gateway.stop();
  expect((await changesIn(folder)).filter((change) => change.includes("config/server"))).toEqual([
    "reload config/server db added teams/data.json",
    "reload config/server db changed url teams/data.json",
    "reload config/server db removed teams/data.json",
  ]);
});

test("a collector is reached by its proxy, authority and headers, and hears of its own removal", async () => {
  const certificates = createCertificates();
  const [collector, proxy] = [await startCollector(certificates), await startProxy()];
  const folder = tempFolder();
  writeFileSync(join(folder, "ca.pem"), certificates.ca);
  const headers = { Authorization: "Bearer collector-token" };
  const audit = { collector: { url: collector.url, proxy: proxy.url, ca: "ca.pem", headers } };
  const gateway = await start({ ...BASE, audit }, folder);
  gateway.reconfigure({ ...BASE, audit: { ...audit, maxDays: 30 } });
  gateway.reconfigure(BASE);
  gateway.log.info("collector-token");
  await gateway.stop();
  await proxy.close();
  expect(collector.entries.map(({ settings }) => (settings as string[]).sort().join()).sort()).toEqual([
    "collector,maxDays,maxFiles",
    "maxDays,maxFiles",
  ]);
  expect(collector.requests[0]).toMatchObject({
    path: "/v1/logs",
    headers: { authorization: headers.Authorization },
  });
  expect(proxy.seen[0]).toMatch(/^CONNECT/);
  expect(JSON.stringify(gateway.logs)).not.toContain("collector-token");
});

test.each([
  [{}, '"url" is missing'],
  [{ url: "collector:4318" }, "not an http or https URL"],
  [{ url: "http://me:password@127.0.0.1" }, "user name or password"],
  [{ url: "http://127.0.0.1", format: "grpc" }, '"format" is not valid'],
])("the collector %j is refused", async (collector, message) => {
  await expect(start({ ...BASE, audit: { collector } })).rejects.toThrow(message);
});
