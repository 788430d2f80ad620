import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import tls from "node:tls";
import request from "supertest";
import { expect, test } from "vitest";
import {
  answerTo,
  ASK,
  asking,
  CAPABLE,
  form,
  lastOf,
  questionOn,
  reply,
  retryOf,
  valueIn,
} from "../eras/support.js";
import { createCertificates } from "../kit/certificates.js";
import { FakeClock } from "../kit/fake-clock.js";
import { GatewayProcess } from "../kit/gateway-process.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { at } from "../replicas/support.js";
import { arrival, callsTo, failureOf, isRunning } from "../upstream/support.js";

const URI = "file:///a";
const [ALICE, BOB] = [{ key: "alice-key" }, { key: "bob-key" }];

/** Updates a folder as Kubernetes does a mounted volume. */
function mount(folder: string, version: string, name: string, content: string): void {
  mkdirSync(join(folder, version));
  writeFileSync(join(folder, version, name), content);
  symlinkSync(version, join(folder, "..data_tmp"));
  renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
}

test("a write, a rename and a symlink swap each reload, and a bad file leaves the last good one", async () => {
  const [up, clock] = [await startUpstream("modern"), new FakeClock()];
  const gateway = await runGateway({ mcpServers: { first: up.config } }, { clock });
  const { file, folder } = gateway;
  const host = await connect(gateway.url, "legacy");
  const naming = (name: string) =>
    JSON.stringify({ dataDir: join(folder, "data"), mcpServers: { [name]: up.config } });
  const names = async () => (await clock.advance(500), host.toolNames());

  writeFileSync(file, naming("written"));
  expect(await names()).toEqual(["written__echo"]);
  writeFileSync(`${file}~`, naming("renamed"));
  renameSync(`${file}~`, file);
  expect(await names()).toEqual(["renamed__echo"]);
  writeFileSync(file, '{ "mcpServers": {}, "acess": [] }');
  expect(await names()).toEqual(["renamed__echo"]);
  await clock.advance(10_000);
  expect(gateway.logs.filter(({ level }) => level === "error")).toMatchObject([
    { message: expect.stringMatching(/not reloaded[^]*json:1:\d+[^]*"access"/) },
  ]);
  rmSync(file);
  expect(await names()).toEqual(["renamed__echo"]);
  symlinkSync("..data/config", file);
  for (const name of ["mounted", "swapped"]) {
    mount(folder, name, "config", naming(name));
    expect(await names()).toEqual([`${name}__echo`]);
  }
});

test("a secret's file is waited for, and followed through a symlink swap", async () => {
  const [up, clock, secrets] = [await startUpstream("modern"), new FakeClock(), tempFolder()];
  const gateway = await runGateway({ mcpServers: { up: up.config } }, { clock });
  const host = await connect(gateway.url, "modern");
  const headers = { "x-token": `\${file:${secrets}/token}` };
  expect(gateway.reconfigure({ mcpServers: { up: { ...up.config, headers } } }).ok).toBe(false);
  symlinkSync("..data/token", join(secrets, "token"));
  for (const token of ["first-token", "second-token"]) {
    mount(secrets, token, "token", token);
    await clock.advance(5000);
    await host.call("up__echo");
    expect(callsTo(up).at(-1)!.headers["x-token"]).toBe(token);
  }
});

test("the command reloads on SIGHUP, and drains on SIGTERM", async () => {
  const [up, held] = [await startUpstream("modern"), gate()];
  up.addTool("slow", () => held.opened.then(() => text("done")));
  const cli = await new GatewayProcess({ mcpServers: { up: up.config } }, { folder: tempFolder() }).start();
  cli.child.signal("SIGHUP");
  await until(() => expect(cli.child.output).toContain("config reloaded"));
  const host = await connect(cli.url, "modern");
  const [stream, slow] = [await host.listen(), host.call("up__slow")];
  await arrival(up, 1);
  cli.child.signal("SIGTERM");
  expect(await lastOf(stream)).toHaveProperty("result");
  await request(new URL(cli.url).origin).get("/readyz").expect(503);
  held.open();
  expect(textOf(await slow)).toBe("done");
  expect(await cli.child.exited).toBe(0);
});

test("untouched servers keep their processes, caches and open breakers", async () => {
  const [up, broken] = [await startUpstream("legacy", "stdio"), await startUpstream("modern")];
  const mcpServers = {
    up: { ...up.config, era: "legacy" },
    broken: { ...broken.config, breaker: { failures: 1 } },
  };
  const gateway = await runGateway({ mcpServers }, { clock: new FakeClock() });
  const host = await connect(gateway.url, "modern");
  broken.intercept = (_request, response, message) =>
    message?.method === "tools/call" && !!response.writeHead(500).end();
  for (const name of ["up__echo", "broken__echo"]) await host.call(name);
  await host.toolNames();
  const before = [up.clients.length, up.requests("tools/list").length];
  expect(gateway.reconfigure({ mcpServers, views: { all: { include: ["*"] } } })).toEqual({
    ok: true,
    notes: [],
  });
  await host.toolNames();
  await host.call("up__echo");
  expect([up.clients.length, up.requests("tools/list").length]).toEqual(before);
  expect(failureOf(await host.call("broken__echo")).code).toBe("breaker_open");
});

test.each(["removed", "edited"])(
  "a server that is %s lets running, queued and parked calls finish",
  async (fate) => {
    const [up, held] = [await startUpstream("legacy", "stdio"), gate()];
    up.addTool("slow", () => held.opened.then(() => text("done")));
    up.addTool("ask", asking([form()]));
    const entry = { ...up.config, era: "legacy", maxConcurrent: 1 };
    const gateway = await runGateway({ auth: AUTH, mcpServers: { up: entry } });
    const modern = await connect(gateway.url, "modern", { ...ALICE, capabilities: CAPABLE });
    const legacy = await connect(gateway.url, "legacy", { ...BOB, capabilities: CAPABLE });
    const parked = await modern.result("tools/call", ASK);
    const asked = legacy.start("tools/call", ASK);
    const question = await questionOn(asked);
    const calls = [modern.call("up__slow"), modern.call("up__slow")];
    await arrival(up, 3);
    await modern.toolNames();
    const pids = up.clients.map((client) => client.process!.pid);

    const mcpServers = fate === "edited" ? { up: { ...entry, env: { NEW: "1" } } } : {};
    expect(gateway.reconfigure({ auth: AUTH, mcpServers }).ok).toBe(true);
    held.open();
    expect((await Promise.all(calls)).map(textOf)).toEqual(["done", "done"]);
    await until(() => expect(isRunning(pids[0]!)).toBe(false));
    await reply(legacy, question);
    const results = [(await lastOf(asked)).result, await modern.result("tools/call", retryOf(ASK, parked))];
    for (const result of results) expect(valueIn(result)).toEqual([[answerTo(form())]]);
    await until(() => expect(pids.filter(isRunning)).toEqual([]));
    expect(callsTo(up)).toHaveLength(4);
  },
);

test("a removed server's parked call resumes by a name without a prefix", async () => {
  const up = await startUpstream("legacy");
  up.addTool("ask", asking([form()]));
  const gateway = await runGateway({ mcpServers: { up: { ...up.config, prefix: false } } });
  const host = await connect(gateway.url, "modern", { capabilities: CAPABLE });
  const ask = { ...ASK, name: "ask" };
  const parked = await host.result("tools/call", ask);
  gateway.reconfigure({ mcpServers: {} });
  expect(valueIn(await host.result("tools/call", retryOf(ask, parked)))).toEqual([[answerTo(form())]]);
});

test("a removed server's parked call resumes at its own path, which takes nothing else", async () => {
  const up = await startUpstream("legacy");
  up.addTool("ask", asking([form()]));
  const access = [{ who: ["key:alice"], allow: ["*"] }];
  const gateway = await runGateway({ auth: AUTH, access, mcpServers: { up: up.config } });
  const url = `${gateway.url}/up`;
  const modern = await connect(url, "modern", { ...ALICE, capabilities: CAPABLE });
  const legacy = await connect(url, "legacy", { ...ALICE, capabilities: CAPABLE });
  const ask = { ...ASK, name: "ask" };
  const parked = await modern.result("tools/call", ask);
  const asked = legacy.start("tools/call", ask);
  const question = await questionOn(asked);
  expect(gateway.reconfigure({ auth: AUTH, access, mcpServers: {} }).ok).toBe(true);

  expect((await reply(legacy, question)).status).toBe(202);
  const results = [(await lastOf(asked)).result, await modern.result("tools/call", retryOf(ask, parked))];
  for (const result of results) expect(valueIn(result)).toEqual([[answerTo(form())]]);
  for (const method of ["tools/call", "tools/list"]) {
    expect((await modern.start(method, ask).ended).status).toBe(404);
    expect((await legacy.request(method, ask)).error.message).toContain("removed");
  }
  const stranger = await (await connect(url, "modern", BOB)).start("tools/list").ended;
  expect(stranger.text).toContain("No server or view has that name");
});

test("a search that names a removed server is still held to the new rules", async () => {
  const up = await startUpstream("modern");
  up.addTool("ask", asking([form()]));
  const views = { lean: { search: true } };
  const gateway = await runGateway({ mcpServers: { up: up.config, other: up.config }, views });
  const host = await connect(`${gateway.url}/lean`, "modern", { capabilities: CAPABLE });
  const access = [{ who: ["*"], allow: ["other/ask"] }];
  expect(gateway.reconfigure({ mcpServers: { other: up.config }, views, access }).ok).toBe(true);
  const search = { name: "search_tools", arguments: { query: "echo", name: "up__ask" }, requestState: "x" };
  expect((await host.result("tools/call", search)).structuredContent.tools).toEqual([]);
});

test("an answer does not get a call past rules that came with the removal of another server", async () => {
  const up = await startUpstream("modern");
  up.addTool("ask", asking([form()]));
  const gateway = await runGateway({ auth: AUTH, mcpServers: { up: up.config, other: up.config } });
  const alice = await connect(gateway.url, "modern", { ...ALICE, capabilities: CAPABLE });
  const retry = retryOf(ASK, await alice.result("tools/call", ASK));
  for (const rest of [
    { access: [{ who: ["key:bob"], allow: ["*"] }] },
    { access: [{ who: ["*"], allow: ["*"], deny: ["up/ask"] }] },
    { mcpServers: { up: { ...up.config, disabledTools: ["ask"] } } },
  ]) {
    expect(gateway.reconfigure({ auth: AUTH, mcpServers: { up: up.config }, ...rest }).ok).toBe(true);
    expect((await alice.request("tools/call", retry)).error?.code).toBe(-32602);
  }
  expect(callsTo(up)).toHaveLength(1);
});

test.each(ERAS)(
  "a %s host's stream follows edits, groups and keys, and hears only what concerns it",
  async (era) => {
    const [up, next, other] = [
      await startUpstream("legacy"),
      await startUpstream("modern"),
      await startUpstream("modern"),
    ];
    const settings = (entry: object, groups: string[] | undefined) => ({
      mcpServers: { up: entry, other: other.config },
      auth: { keys: [...(groups ? [{ name: "alice", ...ALICE, groups }] : []), { name: "bob", ...BOB }] },
      access: [
        { who: ["group:eng"], allow: ["up/*"] },
        { who: ["*"], allow: ["other/*"] },
      ],
    });
    const gateway = await runGateway(settings(up.config, ["eng"]));
    const [alice, bob] = [await connect(gateway.url, era, ALICE), await connect(gateway.url, era, BOB)];
    const [hers, his] = [
      await alice.listen([`up+${URI}`, `other+${URI}`]),
      await bob.listen([`other+${URI}`]),
    ];
    const updates = () => heard(hers, "resources/updated").map(({ params }) => params.uri);

    gateway.reconfigure(settings(next.config, ["eng"]));
    await until(() => expect([up.subscribers(URI), next.subscribers(URI)]).toEqual([0, 1]));
    next.update(URI);
    await until(() => expect(updates()).toEqual([`up+${URI}`]));
    expect(heard(hers, "tools/list_changed")).toHaveLength(1);

    gateway.reconfigure(settings(next.config, []));
    next.update(URI);
    expect(await alice.toolNames()).toEqual(["other__echo"]);
    other.update(URI);
    await until(() => expect(updates()).toEqual([`up+${URI}`, `other+${URI}`]));
    expect(heard(hers, "tools/list_changed")).toHaveLength(2);
    await until(() => expect(heard(his, "resources/updated")).toHaveLength(1));
    expect(heard(his, "tools/list_changed")).toEqual([]);

    gateway.reconfigure(settings(next.config, undefined));
    await hers.ended;
    expect((await alice.start("tools/list").ended).status).toBe(401);
  },
);

test("a renewed certificate is served, and what takes a restart is named", async () => {
  const [folder, clock] = [tempFolder(), new FakeClock()];
  const renew = () => {
    const made = createCertificates();
    for (const part of ["cert", "key"] as const) writeFileSync(join(folder, part), made[part]);
    return made;
  };
  renew();
  const settings = { mcpServers: {}, listen: { tls: { cert: "cert", key: "key" } } };
  const gateway = await runGateway(settings, { clock, folder });
  const { ca, cert } = renew();
  await clock.advance(500);
  const socket = tls.connect({ host: "127.0.0.1", port: gateway.port, ca });
  await once(socket, "secureConnect");
  expect(socket.getPeerCertificate().fingerprint256).toBe(new X509Certificate(cert).fingerprint256);
  socket.destroy();

  expect(gateway.reconfigure({ mcpServers: {}, limits: { maxSessions: 5 } })).toEqual({
    ok: true,
    notes: ["listen.tls has changed, which takes a restart", "limits has changed, which takes a restart"],
  });
});

test("a restart keeps a session's subscriptions and log level, and a DELETE stays", async () => {
  const up = await startUpstream("legacy");
  up.addTool("talk", (context) => (context.log("info", "quiet"), context.log("error", "loud"), text("done")));
  const settings = { mcpServers: { up: up.config } };
  const first = await runGateway(settings);
  const [kept, ended] = [await connect(first.url, "legacy"), await connect(first.url, "legacy")];
  await kept.listen([`up+${URI}`]);
  await kept.result("logging/setLevel", { level: "error" });
  await ended.post(undefined, { method: "DELETE" }).ended;
  await first.stop();

  const { url } = await runGateway(settings, { folder: first.folder });
  const stream = await at(url, kept).listen();
  await until(() => expect(up.subscribers(URI)).toBe(1));
  up.update(URI);
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  const call = await at(url, kept).start("tools/call", { name: "up__talk" }).ended;
  expect(heard(call, "message")).toMatchObject([{ params: { data: "loud" } }]);
  expect((await at(url, ended).start("ping").ended).status).toBe(404);
});
