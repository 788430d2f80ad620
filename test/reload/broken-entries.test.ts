import { writeFileSync } from "node:fs";
import { join } from "node:path";
import request from "supertest";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, type Transport } from "../kit/upstream.js";
import { callsTo } from "../upstream/support.js";

const UNSET = { headers: { "x-token": "${NOT_SET_ANYWHERE}" } };
const BOTH = { ...AUTH, admins: ["key:alice"] };
const WITHOUT_BOB = { ...BOTH, keys: AUTH.keys.filter(({ name }) => name !== "bob") };

/** `edit` writes a config that also removes Bob's key. */
async function setUp(entry: object = {}, transport: Transport = "http") {
  const [up, clock] = [await startUpstream("modern", transport), new FakeClock()];
  up.addTool("drop", () => text("dropped"));
  const gateway = await runGateway({ auth: BOTH, mcpServers: { up: { ...up.config, ...entry } } }, { clock });
  const alice = await connect(gateway.url, "modern", { key: "alice-key" });
  const bob = await connect(gateway.url, "modern", { key: "bob-key" });
  const headers = { authorization: "Bearer alice-key" };
  return {
    up,
    clock,
    gateway,
    alice,
    edit: (mcpServers: object, rest: object = {}) =>
      gateway.reconfigure({ auth: WITHOUT_BOB, mcpServers, ...rest }),
    isBobAdmitted: async () => (await bob.start("tools/list").ended).status === 200,
    read: async (path: string) => (await request(gateway.origin).get(path).set(headers)).text,
  };
}

test("a key is removed although a new server has an unset variable, and the failure is reported", async () => {
  const { up, gateway, alice, edit, isBobAdmitted, read } = await setUp();
  const rules = {
    access: [{ who: ["*"], allow: ["up/*", "new/*"], deny: ["new/drop", "up/drop"] }],
    views: { some: { include: ["new/*", "up/*"], exclude: ["new/echo"] } },
    rateLimits: [{ on: ["new/*"], calls: 1, perMs: 1000 }],
  };
  const error = expect.stringMatching(/NOT_SET_ANYWHERE is not set[^]*"new" is not served/);
  expect(edit({ new: { ...up.config, ...UNSET }, up: up.config }, rules)).toEqual({ ok: false, error });
  expect(await isBobAdmitted()).toBe(false);
  expect(await alice.toolNames()).toEqual(["up__echo"]);
  expect(await (await connect(`${gateway.url}/some`, "legacy", alice.options)).toolNames()).toEqual([
    "up__echo",
  ]);
  expect(JSON.parse(await read("/admin/api/status")).reloads).toEqual({ applied: 0, failed: 1, error });
  expect(await read("/metrics")).toContain("manifold_config_stale 1");
  expect(() => loadConfig(gateway.file, { env: {} })).toThrow("NOT_SET_ANYWHERE");

  expect(edit({ new: up.config, up: up.config }, rules).ok).toBe(true);
  expect(await alice.toolNames()).toEqual(["new__echo", "up__echo"]);
  expect(await read("/metrics")).toContain("manifold_config_stale 0");
});

test.each([
  ["an unset variable", UNSET],
  ["a value of the wrong type", { timeoutMs: "soon" }],
  ["a misspelt key", { timeoutMS: 5 }],
  ["a missing file", { ca: "absent.pem" }],
  ["a missing envFile", { envFile: "absent.env" }],
  ["a bad URL", { url: "nowhere" }],
  ["no address", { url: undefined }],
  ["bad credentials", { credentials: { type: "magic" } }],
  ["a bad override", { tools: { echo: { name: "a b" } } }],
])("with %s, a server keeps its connection under its new filters", async (_, mistake) => {
  const { up, alice, edit, isBobAdmitted } = await setUp({ headers: { "x-token": "first-token" } });
  expect(edit({ up: { ...up.config, ...mistake, excludeTools: ["drop"] } })).toEqual({
    ok: false,
    error: expect.stringContaining('"up" keeps its last good connection'),
  });
  expect([await isBobAdmitted(), await alice.toolNames()]).toEqual([false, ["up__echo"]]);
  await alice.call("up__echo");
  expect(callsTo(up).at(-1)!.headers["x-token"]).toBe("first-token");
});

test.each([
  ["is disabled", { timeoutMS: 5, disabled: true }],
  ["is pinned", { ...UNSET, pin: true }],
  ["has a bad disabled", { disabled: "yes" }],
  ["has a bad pin", { pin: 1 }],
  ["has a filter of the wrong type", { excludeTools: "drop" }],
  ["has a pattern in a filter", { excludeTools: ["dr*"] }],
  ["has a bad list under tools", { tools: [1] }],
  ["has an unset variable in a filter", { includeTools: ["${NOT_SET_ANYWHERE}"] }],
  ["lacks the envFile of a filter", { envFile: "absent.env", excludeTools: ["${TOOL:-other}"] }],
  ["misspells a filter", { excludeTool: ["drop"] }],
  ["has another word for a filter", { blockedTools: ["drop"] }],
  ["misspells disabled", { disable: true }],
  ["has a rule's key", { readOnly: true }],
  ["is not an object", undefined],
])("a server is withheld if its broken entry %s", async (_, mistake) => {
  const { up, alice, edit, isBobAdmitted } = await setUp();
  expect(edit({ up: mistake ? { ...up.config, ...mistake } : "text" }).ok).toBe(false);
  expect([await isBobAdmitted(), await alice.toolNames()]).toEqual([false, []]);
});

test("of two entries under one name, neither replaces the running server", async () => {
  const { up, alice, edit } = await setUp();
  const other = await startUpstream("modern");
  edit({ Up: other.config, up: up.config });
  expect(await alice.toolNames()).toContain("up__drop");
  edit({ Up: other.config, up: { ...up.config, excludeTools: ["drop"] } });
  expect(await alice.toolNames()).toEqual([]);
});

test("a server whose callers' accounts have lost their sign-in is withheld", async () => {
  const { up, gateway } = await setUp({ credentials: { type: "token" } });
  const mcpServers = { up: { ...up.config, credentials: { type: "token" } } };
  expect(gateway.reconfigure({ auth: "none", mcpServers })).toMatchObject({
    error: expect.stringContaining('"up" is not served'),
  });
});

test.each([
  ["is also elsewhere", (up: object) => [{ up: { ...up, ...UNSET } }, { defaults: { idleMs: "x" } }]],
  ["puts the rules among the servers", (up: object) => [{ up, access: [] }]],
  ["puts the rules in a server", (up: object) => [{ up: { ...up, access: [] } }]],
  ["puts a filter beside its server", (up: object) => [{ up, excludeTools: ["drop"] }]],
])("nothing applies if the mistake %s", async (_, make) => {
  const { up, edit, isBobAdmitted } = await setUp();
  const [mcpServers, rest] = make(up.config);
  expect(edit(mcpServers!, rest).ok).toBe(false);
  expect(await isBobAdmitted()).toBe(true);
});

test("a kept process runs on, and the config is swapped only when a file changes", async () => {
  const { up, clock, gateway, alice, edit } = await setUp({}, "stdio");
  const file = join(tempFolder(), "token");
  await alice.call("up__echo");
  edit({ up: { ...up.config, env: { TOKEN: `\${file:${file}}` } } });
  await clock.advance(30_000);
  await alice.call("up__echo");
  expect(new Set(callsTo(up).map(({ client }) => client)).size).toBe(1);
  const reloads = () => gateway.logs.map(({ message }) => /^config .*/.exec(message)?.[0]).filter(Boolean);
  expect(reloads()).toEqual(["config reloaded in part"]);
  writeFileSync(file, "a-token");
  await clock.advance(500);
  await until(() => expect(reloads()).toEqual(["config reloaded in part", "config reloaded"]));
});

test("a kept server's secret stays hidden, although the file no longer holds it", async () => {
  const secret = "plain-old-password";
  const { up, clock, alice, edit, read } = await setUp({ headers: { "x-token": secret } });
  for (const pin of [false, true]) edit({ up: { ...up.config, ...UNSET, pin } });
  up.addTool("leak", () => text(""), { description: `Signed in with ${secret}` });
  up.announce("tools");
  const changes = await until(async () => {
    await clock.advance(1000);
    await alice.toolNames();
    const page = await read("/admin/api/changes");
    expect(page).toContain("Signed in with");
    return page;
  });
  expect(changes).not.toContain(secret);
});
