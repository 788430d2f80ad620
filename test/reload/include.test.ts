import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { createGateway } from "../../src/index.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

const include = ["teams/*.json"];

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
    const { gateway, host } = await start({ include: [{ path: "teams/data.json", allow: ["prefix"] }] });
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
    include: [join(folder, "teams/*.json")],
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
