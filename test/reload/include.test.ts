import dns from "node:dns";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import request from "supertest";
import { expect, onTestFinished, test, vi } from "vitest";
import { createGateway } from "../../src/index.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { until } from "../kit/until.js";
import { described, jsonBody, startApi } from "../openapi/support.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

const allow = ["localAddresses"];
const include = [{ path: "teams/*.json", allow }];

async function setUp() {
  const [folder, clock] = [tempFolder(), new FakeClock()];
  const [up, rival] = [await startUpstream("modern", "http"), await startUpstream("modern", "http")];
  up.handlers.echo = () => text("holder");
  rival.handlers.echo = () => text("rival");
  mkdirSync(join(folder, "teams"));
  const pathOf = (name: string) => join(folder, "teams", `${name}.json`);
  return {
    up,
    rival,
    clock,
    folder,
    save: (name: string, servers: object | string) =>
      writeFileSync(
        pathOf(name),
        typeof servers === "string" ? servers : JSON.stringify({ mcpServers: servers }),
      ),
    remove: (name: string) => rmSync(pathOf(name)),
    start: async (config: object = { include }) => {
      const gateway = await runGateway(config, { folder, clock });
      const host = await connect(gateway.url, "modern");
      const status = async () => (await request(gateway.origin).get("/admin/api/status")).body;
      const answerOf = async (name: string) => (await host.call(name)).content[0].text;
      return { gateway, host, status, answerOf };
    },
  };
}

test("a file is noticed when it is added, changed, broken and removed, while another never stands still", async () => {
  const { up, clock, save, remove, start } = await setUp();
  save("busy", {});
  const { host, status } = await start();
  let writes = 0;
  const names = async () => {
    for (let poll = 0; poll < 3; poll++) {
      save("busy", '{ "mcpServers": {} }'.padEnd(100 + writes++));
      await clock.advance(250);
    }
    return host.toolNames();
  };
  save("data", { one: up.config });
  expect(await names()).toEqual(["one__echo"]);
  save("data", { two: up.config });
  expect(await names()).toEqual(["two__echo"]);
  save("data", '{ "mcpServers": { "tw');
  expect(await names()).toEqual(["two__echo"]);
  expect(await status()).toMatchObject({
    servers: [{ name: "two", file: "teams/data.json" }],
    reloads: {
      error: expect.stringMatching(/^teams\/data.json:1:\d+: [^]*Still served from teams\/data.json: "two"/),
    },
  });
  remove("data");
  expect(await names()).toEqual([]);
  expect((await status()).reloads.error).toBeUndefined();
});

test("a name stays with its holder across reloads, a broken file and restarts, until it is given up", async () => {
  const { up, rival, save, start } = await setUp();
  save("data", { db: up.config });
  let run = await start();
  const restart = async () => (await run.gateway.stop(), (run = await start()));
  save("aaa", { DB: rival.config, own: rival.config });
  expect(run.gateway.reload()).toEqual({
    ok: false,
    error: expect.stringContaining("belongs to teams/data.json"),
  });
  expect([await run.answerOf("db__echo"), await run.answerOf("own__echo")]).toEqual(["holder", "rival"]);
  await restart();
  expect(await run.answerOf("db__echo")).toBe("holder");

  save("data", "{");
  await restart();
  expect(await run.host.toolNames()).toEqual(["own__echo"]);
  expect((await run.status()).reloads.error).toContain("teams/data.json:1:2");
  save("data", { db: up.config });
  run.gateway.reload();
  expect(await run.answerOf("db__echo")).toBe("holder");

  save("data", {});
  expect(run.gateway.reload().ok).toBe(true);
  expect(await run.answerOf("db__echo")).toBe("rival");
});

test.each(["{", { db: { url: "nowhere", prefix: false } }])(
  "a file cannot keep a grant that was withdrawn by staying broken: %j",
  async (broken) => {
    const { up, save, start } = await setUp();
    save("data", { db: { ...up.config, prefix: false } });
    const { gateway, host } = await start({
      include: [{ path: "teams/data.json", allow: [...allow, "prefix"] }],
    });
    save("data", broken);
    gateway.reload();
    expect(await host.toolNames()).toEqual(["echo"]);
    gateway.reconfigure({ include });
    expect(await host.toolNames()).toEqual([]);
  },
);

test("an included server's prefix does not take a name from an unprefixed server", async () => {
  const { up, rival, save, start } = await setUp();
  up.addTool("git__push", () => text("holder"));
  rival.addTool("push", () => text("rival"));
  const { gateway, host, answerOf } = await start({
    include,
    mcpServers: { hub: { ...up.config, prefix: false } },
  });
  save("data", { git: rival.config });
  gateway.reload();
  expect(await host.toolNames()).toEqual(["echo", "git__push", "git__echo"]);
  expect([await answerOf("git__push"), await answerOf("git__echo")]).toEqual(["holder", "rival"]);
});

test("a URL that leads back to the gateway is refused, though another gateway's works", async () => {
  const { up, save, start } = await setUp();
  const { gateway, host } = await start({ include, mcpServers: { own: up.config } });
  const other = await runGateway({ include, mcpServers: { far: up.config } });
  save("data", { loop: { url: `${gateway.url}/own`, headers: { via: "none" } }, other: { url: other.url } });
  gateway.reload();
  expect(await host.toolNames()).toEqual(["own__echo", "other__far__echo"]);
  const { error } = await host.request("tools/call", { name: "loop__echo" });
  expect(JSON.stringify([error, gateway.logs])).toMatch(/508|leads back/);
});

test("a config that is an object includes files too", async () => {
  const { up, folder, save } = await setUp();
  save("data", { db: up.config });
  const config = {
    include: [{ path: join(folder, "teams/*.json"), allow }],
    dataDir: join(folder, "data"),
    listen: { port: 0 },
  };
  const gateway = await createGateway({
    config,
    log: new Writable({ write: (_line, _encoding, done) => done() }),
  });
  onTestFinished(() => gateway.close());
  expect(await (await connect(await gateway.listen(), "legacy")).toolNames()).toEqual(["db__echo"]);
});

test("a new replica learns from the others who holds a name", async () => {
  const [{ up, rival, save, folder }, redis] = [await setUp(), await startRedis()];
  onTestFinished(() => redis.close());
  const config = {
    include: [{ path: join(folder, "teams/*.json"), allow }],
    store: redis.url,
    secret: "s".repeat(40),
  };
  save("data", { db: up.config });
  const first = await runGateway(config);
  save("aaa", { db: rival.config });
  first.reload();
  const host = await connect((await runGateway(config)).url, "modern");
  await until(async () => expect((await host.call("db__echo")).content[0].text).toBe("holder"));
});

test("a misspelt deny is refused when it is written, and a team that leaves stops nothing", async () => {
  const { up, save, remove, start } = await setUp();
  const denying = (pattern: string) => ({ include, access: [{ who: ["*"], allow: ["*"], deny: [pattern] }] });
  save("data", { billing: up.config });
  const { gateway, host } = await start(denying("billing/echo"));
  expect(gateway.reconfigure(denying("biling/echo"))).toEqual({
    ok: false,
    error: expect.stringContaining('did you mean "billing"'),
  });
  expect(await host.toolNames()).toEqual([]);
  remove("data");
  expect(gateway.reconfigure(denying("billing/echo")).ok).toBe(true);
  await gateway.stop();
  const { logs } = (await start(denying("billing/echo"))).gateway;
  expect(JSON.stringify(logs)).toContain("matches no server");
});

test.each([
  (pattern: string) => ({ access: [{ who: ["*"], allow: ["*"], deny: [pattern] }] }),
  (pattern: string) => ({ guards: [{ on: [pattern], action: "deny" }] }),
  (pattern: string) => ({ views: { safe: { exclude: [pattern] } } }),
  (pattern: string) => ({ rateLimits: [{ on: [pattern], calls: 1, perMs: 1000 }] }),
])("a renamed server is not served until the rule that named it is changed (%#)", async (rules) => {
  const { up, save, start } = await setUp();
  const config = (server: string) => ({ include, ...rules(`${server}/refund`) });
  save("data", { billing: up.config, kept: up.config });
  const first = await start(config("billing"));
  save("data", { payments: up.config, kept: up.config });
  save("web", { other: up.config });
  expect(first.gateway.reconfigure(config("billing"))).toEqual({
    ok: false,
    error: expect.stringContaining('no longer has "billing"'),
  });
  await until(async () => expect(await first.host.toolNames()).toEqual(["kept__echo", "other__echo"]));
  await first.gateway.stop();
  const { gateway, host } = await start(config("billing"));
  expect(await host.toolNames()).toEqual(["kept__echo", "other__echo"]);
  expect(gateway.reconfigure(config("payments")).ok).toBe(true);
  await until(async () => expect(await host.toolNames()).toContain("payments__echo"));
});

test("without the grant, a team's name for a loopback address is not connected to", async () => {
  const [{ up, save, start }, api] = [await setUp(), await startApi(described({ "/a": { get: {} } }))];
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, "lookup")
    .mockImplementation(((_name: string, options: any, done: any) =>
      lookup("127.0.0.1", options, done)) as any);
  onTestFinished(() => spy.mockRestore());
  const url = `http://team.test:${up.port}/mcp`;
  save("data", {
    mcp: { url },
    rest: { openapi: `${api.origin.replace("127.0.0.1", "team.test")}/openapi.json` },
  });
  const main = { mcpServers: { own: { url } }, defaults: { proxy: false } };
  const { gateway, host, status } = await start({ ...main, include: ["teams/*.json"] });
  expect([await host.toolNames(), api.fetches]).toEqual([["own__echo"], []]);
  for (const server of (await status()).servers.slice(1))
    expect(JSON.stringify(server)).toContain("localAddresses");
  gateway.reconfigure({ ...main, include });
  await until(async () => expect(await host.toolNames()).toEqual(["own__echo", "mcp__echo", "rest__get_a"]));
});

test("a team's description is served, and leads to no file and no other origin", async () => {
  const { save, start, folder } = await setUp();
  const other = await startApi({ type: "string" });
  writeFileSync(join(folder, "private.json"), JSON.stringify(described({ "/private": { get: {} } })));
  const refersTo = ($ref: string) => ({ post: { requestBody: jsonBody({ $ref }) } });
  const api = await startApi(
    described({
      "/a": { get: {} },
      "/file": refersTo(join(folder, "private.json")),
      "/url": refersTo(`${other.origin}/openapi.json`),
      "/moved": { get: { servers: [{ url: other.origin }] } },
    }),
  );
  const headers = { "X-Key": "team" };
  save("data", {
    api: { openapi: `${api.origin}/openapi.json`, headers },
    file: { openapi: "private.json", url: api.origin },
  });
  const { host, status } = await start();
  expect(await host.toolNames()).toEqual(["api__get_a"]);
  await host.call("api__get_a");
  expect(api.seen).toMatchObject([{ url: "/a", headers: { "x-key": "team" } }]);
  expect([other.fetches, other.seen]).toEqual([[], []]);
  expect((await status()).reloads.error).toContain('"openapi" must start with http');
});
