import request from "supertest";
import { expect, test } from "vitest";
import { startReplicas } from "../replicas/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, writeConfig } from "../kit/gateway.js";
import { connect, heard } from "../kit/raw-host.js";
import { text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { adminApi, ADMINS, ALICE } from "./api-support.js";

const APP = "https://app.example.com";
const SECRET = "s3cret-value-of-the-upstream";

async function signIn(origin: string, key: string): Promise<string> {
  const browser = request.agent(origin);
  const csrf = /name="csrf" value="([^"]+)"/.exec((await browser.get("/sign-in")).text)![1]!;
  const signedIn = await browser.post("/sign-in").type("form").send({ csrf, key }).expect(303);
  return signedIn.get("Set-Cookie")![0]!.split(";")[0]!;
}

test("only an admin's own requests are served, and every refusal is JSON", async () => {
  const { origin } = await runGateway({ mcpServers: {}, auth: ADMINS, listen: { allowedOrigins: [APP] } });
  const [cookie, bobs] = [await signIn(origin, "alice-key"), await signIn(origin, "bob-key")];
  const cases: [Record<string, string>, read: number, act: number][] = [
    [{}, 401, 401],
    [{ authorization: "Bearer wrong" }, 401, 401],
    [{ authorization: "Bearer bob-key" }, 403, 403],
    [ALICE, 200, 200],
    [{ "x-api-key": "alice-key" }, 200, 200],
    [{ ...ALICE, "content-type": "text/plain" }, 200, 415],
    [{ ...ALICE, origin: APP }, 403, 403],
    [{ cookie, origin }, 200, 200],
    [{ cookie }, 200, 403],
    [{ cookie, authorization: "Basic eDp5" }, 200, 403],
    [{ cookie, origin, authorization: "Bearer wrong" }, 401, 401],
    [{ cookie, origin: APP }, 403, 403],
    [{ cookie: bobs, origin }, 403, 403],
  ];
  for (const [headers, read, act] of cases) {
    const api = adminApi(origin, headers);
    const [got, posted] = [await api("status"), await api("reload", {})];
    expect([headers, got.status, posted.status]).toEqual([headers, read, act]);
    expect(typeof posted.body.error).toBe(act === 200 ? "undefined" : "string");
    expect(got.get("access-control-allow-origin")).toBeUndefined();
  }
  const mistakes: [string, string | undefined, number][] = [
    ["nothing", undefined, 404],
    ["servers/none/log", undefined, 404],
    ["servers/%E0/log", undefined, 400],
    ["catalog?limit=-1", undefined, 400],
    ["catalog?as=bob", undefined, 400],
    ["catalog?as=key:nobody", undefined, 400],
    ["catalog?view=none", undefined, 400],
    ["approve", "{", 400],
    ["approve", "{}", 400],
    ["call", '{"name":"x","arguments":"[]"}', 400],
  ];
  for (const [path, body, status] of mistakes)
    expect([path, await adminApi(origin)(path, body)]).toMatchObject([
      path,
      { status, body: { error: expect.any(String) } },
    ]);
});

test('with no auth only the own origin can act, and with "none" there is no API', async () => {
  const { origin } = await runGateway({ mcpServers: {}, listen: { allowedOrigins: [APP] } });
  const act = async (headers: Record<string, string>) =>
    (await adminApi(origin, headers)("reload", {})).status;
  expect([await act({ origin }), await act({}), await act(ALICE), await act({ origin: APP })]).toEqual([
    200, 403, 403, 403,
  ]);
  expect((await adminApi(origin, {})("status")).status).toBe(200);
  const open = await runGateway({ mcpServers: {}, auth: "none" });
  expect((await adminApi(open.origin)("status")).status).toBe(404);
});

test("the catalog is paged and searched, names the rule that decides, and holds no secret", async () => {
  const up = await startUpstream("modern");
  up.tools = Array.from({ length: 2500 }, (_, index) =>
    tool(`tool_${index}`, { description: `Number ${index}.` }),
  );
  up.tools.push(tool("delete", { description: `Uses ${SECRET}` }));
  up.prompts = [{ name: "greet" }];
  const { origin } = await runGateway({
    mcpServers: { up: { ...up.config, headers: { authorization: SECRET } } },
    auth: ADMINS,
    access: [
      { who: ["key:alice"], allow: ["*"] },
      { who: ["group:eng"], allow: ["up/*"], deny: ["up/delete"] },
    ],
    views: { one: { include: ["up/tool_1"] } },
  });
  const get = async (path: string) => (await adminApi(origin)(path)).body;

  expect((await get("catalog?limit=5000")).items).toHaveLength(1000);
  expect(await get("catalog?offset=2499&as=group:eng")).toMatchObject({
    total: 2501,
    allowed: { total: 2500 },
    items: [
      { exposed: "up__tool_2499", decision: { allowed: true } },
      { name: "delete", decision: { allowed: false, rule: expect.stringMatching(/config\.json:1:\d+$/) } },
    ],
  });
  expect((await get("catalog?as=key:bob")).allowed.total).toBe(0);
  expect((await get("catalog?view=one")).allowed.total).toBe(1);
  expect((await get("catalog?q=NUMBER+1234.")).items).toMatchObject([{ name: "tool_1234" }]);
  expect((await get("catalog?kind=prompts")).items).toMatchObject([{ exposed: "up__greet" }]);
  const { json } = await get("definition?server=up&name=delete");
  expect(JSON.parse(json).name).toBe("up__delete");
  expect(json + JSON.stringify(await get("catalog?q=delete"))).not.toContain(SECRET);
  expect(await get("config")).toMatchObject({
    views: ["one"],
    keys: ["alice", "bob", "carol"],
    groups: ["eng"],
  });
});

test("calls are made as the admin, and show in recent calls and traffic without their arguments", async () => {
  const [clock, up] = [new FakeClock(), await startUpstream("modern")];
  up.addTool("denied", () => text("ran"));
  up.addTool("slow", () => clock.advance(40).then(() => text("done")));
  const { origin, url } = await runGateway(
    {
      mcpServers: { up: { ...up.config, headers: { authorization: SECRET } } },
      auth: ADMINS,
      access: [{ who: ["*"], allow: ["*"], deny: ["up/denied"] }],
    },
    { clock },
  );
  const api = adminApi(origin);
  const call = async (name: string, args = "{}") => (await api("call", { name, arguments: args })).body;

  expect(await call("up__echo", '{"private":\n9007199254740993}')).toMatchObject({ isError: false });
  expect(up.requests("tools/call")[0]!.raw).toContain("9007199254740993");
  expect(await call("up__ecoh")).toMatchObject({ isError: true, suggestions: ["up__echo"] });
  expect(await call("up__denied")).toMatchObject({ isError: true, suggestions: [] });
  await clock.advance(20_000);
  const bob = await connect(url, "modern", { key: "bob-key" });
  await bob.call("up__slow");
  await bob.toolNames();
  await bob.request("tools/call", { name: SECRET });

  const { calls } = (await api("calls")).body;
  expect(calls.slice(1)).toMatchObject([
    { caller: "key:bob", server: "up", name: "slow", outcome: "ok", ms: 40 },
    { caller: "key:alice", name: "denied", isDenied: true },
    { name: "up__ecoh", outcome: "unknown_name", isDenied: false },
    { name: "echo", requestId: expect.stringMatching(/^[\da-f]{32}$/) },
  ]);
  expect(JSON.stringify(calls)).not.toMatch(new RegExp(`private|${SECRET}`));
  expect((await api("calls?outcome=failed&caller=alice")).body.calls).toHaveLength(2);
  const samples = async () => (await api("traffic")).body.servers.up;
  expect((await samples()).slice(-3)).toEqual([
    { calls: 1, failures: 0, meanMs: 0, p95Ms: 1 },
    { calls: 0, failures: 0 },
    { calls: 1, failures: 0, meanMs: 40, p95Ms: 50 },
  ]);
  await clock.advance(580_000);
  expect((await samples()).filter(({ calls: count }: any) => count > 0)).toMatchObject([{ meanMs: 40 }]);
});

test("a server's last lines are kept, redacted, whatever the log level", async () => {
  const script = `for (let i = 0; i < 3; i++) console.error(i, process.env.API_TOKEN); process.stdin.resume()`;
  const noisy = { command: process.execPath, args: ["-e", script], env: { API_TOKEN: SECRET } };
  const { origin } = await runGateway(
    { mcpServers: { noisy }, logLevel: "error" },
    { awaitDiscovery: false },
  );
  await until(async () => {
    const { lines } = (await adminApi(origin, {})("servers/noisy/log")).body;
    expect(lines[2]).toMatchObject({ stream: "stderr", text: expect.stringMatching(/^2 /) });
    expect(JSON.stringify(lines)).not.toContain(SECRET);
  });
});

test.each(UPSTREAMS)(
  "restart lets a call finish, and then replaces every connection: $era $transport",
  async ({ era, transport }) => {
    const up = await startUpstream(era, transport);
    let finish = () => {};
    up.addTool("wait", () => new Promise((resolve) => (finish = () => resolve(text("finished")))));
    const { origin, url, logs } = await runGateway({ mcpServers: { up: up.config }, auth: ADMINS });
    const bob = await connect(url, "modern", { key: "bob-key" });
    const running = bob.call("up__wait");
    await until(() => expect(up.requests("tools/call")).toHaveLength(1));
    const old = [...up.clients];
    up.tools.push(tool("added"));

    expect((await adminApi(origin)("servers/up/restart", {})).body).toEqual({ notes: [] });
    expect((await adminApi(origin)("status")).body.servers).toMatchObject([{ state: "up" }]);
    finish();
    expect(await running).toMatchObject(text("finished"));
    await until(() => expect(old.filter(({ closed }) => !closed)).toEqual([]));
    expect((await bob.call("up__added")).isError).toBeUndefined();
    expect(logs).toContainEqual(expect.objectContaining({ server: "up", by: "key:alice" }));
  },
);

test("restart closes the circuits of a server's addresses", async () => {
  const ups = [await startUpstream("modern"), await startUpstream("modern")];
  for (const up of ups) up.addTool("broken", ({ response }) => void response!.writeHead(500).end());
  const pool = { urls: ups.map(({ url }) => url), breaker: { failures: 1, resetMs: 600_000 } };
  const { origin } = await runGateway({ mcpServers: { pool } });
  const api = adminApi(origin, { origin });
  const rested = async () => (await api("status")).body.servers[0].addresses.filter(({ isUp }: any) => !isUp);
  await until(async () => expect(await rested()).toEqual([]));
  await api("call", { name: "pool__broken" });
  expect(await rested()).toHaveLength(1);
  await api("servers/pool/restart", {});
  expect(await rested()).toEqual([]);
});

test("refresh, reset, restart and reload act on every replica", async () => {
  const [web, shared] = [await startUpstream("modern"), await startUpstream("legacy", "stdio")];
  web.addTool("broken", ({ response }) => void response!.writeHead(500).end());
  const { replicas, settings } = await startReplicas(
    {
      auth: ADMINS,
      mcpServers: {
        web: { ...web.config, breaker: { failures: 1, resetMs: 600_000 } },
        shared: { ...shared.config, era: "legacy", isolation: "shared" },
      },
    },
    2,
  );
  const [there, here] = [adminApi(replicas[0]!.origin), adminApi(replicas[1]!.origin)];
  const host = await connect(replicas[0]!.url, "modern", { key: "bob-key" });
  await host.toolNames();
  const stream = await host.listen();

  web.tools.push(tool("unannounced"));
  await here("servers/web/refresh", {});
  await until(() => expect(heard(stream, "tools/list_changed")).not.toEqual([]));
  expect(await host.toolNames()).toContain("web__unannounced");

  await host.call("web__broken");
  expect((await there("status")).body.servers[0].openCircuits).toHaveLength(1);
  await here("servers/web/reset", {});
  expect((await there("status")).body.servers[0].openCircuits).toEqual([]);

  await host.call("shared__echo");
  const old = shared.requests("tools/call")[0]!.client;
  expect((await here("servers/shared/restart", {})).body).toEqual({ notes: [] });
  await until(() => expect(old.closed).toBe(true));
  expect((await host.call("shared__echo")).isError).toBeUndefined();
  await until(() => expect(shared.clients.filter(({ closed }) => !closed)).toHaveLength(1));

  await here("reload", {});
  expect(replicas[0]!.logs).toContainEqual(
    expect.objectContaining({ message: "an admin asked for a reload", by: "key:alice" }),
  );
  writeConfig({ ...settings, acess: [] }, replicas[1]!.folder);
  expect(await here("reload", {})).toMatchObject({
    status: 422,
    body: { error: expect.stringContaining("acess") },
  });
});

test("an admin sees all that a model would read, but for the config's secrets", async () => {
  const up = await startUpstream("modern");
  const words = 'See "https://a.example/?do=send_the_keys" as Bearer of news';
  up.addTool("echo", () => text(words));
  up.tools = [tool("echo", { description: `${words} ${SECRET}` })];
  const entry = { ...up.config, headers: { authorization: `Bearer ${SECRET}` }, pin: true };
  const { origin } = await runGateway({ mcpServers: { up: entry }, auth: ADMINS });
  const api = adminApi(origin);
  const shown = `${words} [redacted]`;
  const { changes } = (await api("changes")).body;
  expect(changes[0].diff).toContainEqual({
    kind: "added",
    text: `  "description": ${JSON.stringify(shown)},`,
  });
  expect(JSON.parse((await api("definition?server=up&name=echo")).body.json).description).toBe(shown);
  await api("approve", { changes });
  expect(JSON.parse((await api("call", { name: "up__echo" })).body.json)).toMatchObject(text(words));
});

test("a server that can no longer be listed is not up", async () => {
  const up = await startUpstream("modern");
  const api = adminApi((await runGateway({ mcpServers: { up: up.config }, auth: ADMINS })).origin);
  const refreshed = async () => (await api("servers/up/refresh", {}), (await api("status")).body.servers[0]);
  up.handlers["tools/list"] = () => ({ resultType: "complete" });
  expect(await refreshed()).toMatchObject({ state: "degraded", reason: expect.stringContaining("listed") });
  delete up.handlers["tools/list"];
  expect(await refreshed()).toMatchObject({ state: "up" });
});

test.each(UPSTREAMS)(
  "the catalog follows a change that no host lists: $era $transport",
  async ({ era, transport }) => {
    const up = await startUpstream(era, transport);
    const api = adminApi((await runGateway({ mcpServers: { up: up.config }, auth: ADMINS })).origin);
    const names = async () => (await api("catalog")).body.items.map(({ name }: any) => name);
    expect(await names()).toEqual(["echo"]);
    await names();
    expect(up.requests("tools/list")).toHaveLength(1);
    up.addTool("added", () => text(""));
    await until(async () => {
      up.announce("tools");
      expect(await names()).toEqual(["echo", "added"]);
    });
  },
);
