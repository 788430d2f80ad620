import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import express from "express";
import { expect, onTestFinished, test } from "vitest";
import { createGateway, type GatewayOptions } from "../../src/index.js";
import { AUTH, tempFolder, writeConfig } from "../kit/gateway.js";
import { startIdentityProvider } from "../kit/identity-provider.js";
import { forThisMachine } from "../kit/programs.js";
import { connect, ERAS, exchange, RawHost } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";

async function open(options: GatewayOptions) {
  const gateway = await createGateway({ log: new PassThrough().resume(), ...options });
  onTestFinished(() => gateway.close());
  return gateway;
}

/** A gateway with the one server `a`, whose `echo` gives back its arguments. */
async function withEcho(settings: object = {}, layers?: GatewayOptions["layers"]) {
  const upstream = await startUpstream("modern");
  upstream.handlers.echo = ({ params }) => text(params.arguments);
  const config = { dataDir: tempFolder(), mcpServers: { a: upstream.config }, ...settings };
  return { ...(await open({ config, layers })), upstream };
}

/** A program's own server. With `peer`, its connections claim to come from that address. */
async function serve(listener: http.RequestListener, peer?: string): Promise<string> {
  const server = http.createServer(listener);
  if (peer)
    server.on("connection", (socket) => Object.defineProperty(socket, "remoteAddress", { value: peer }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const get = (url: string, headers = {}) => exchange(url, { method: "GET", headers }).ended;
const ownRoutes: express.RequestHandler = (_request, response) => void response.send("own");

function run(program: string, ...args: string[]) {
  const env = { PATH: process.env.PATH, HOME: tempFolder(), PORT: "0" };
  const child = spawn(process.execPath, [join(import.meta.dirname, program), ...args], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stderr.resume();
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { child, exited: once(child, "exit"), line: async () => (await lines.next()).value as string };
}

test.each(ERAS)("a %s host is served in a node:http server, until the gateway is closed", async (era) => {
  const gateway = await withEcho();
  const host = await connect(`${await serve(gateway.handler)}/mcp`, era);
  expect(await host.call("a__echo", { n: 1 })).toMatchObject(text({ n: 1 }));
  await gateway.close();
  expect((await host.start("tools/list").ended).status).toBe(503);
  await expect(gateway.listen()).rejects.toThrow("closed");
});

test("a program's own routes are reached, whatever their Host and Origin", async () => {
  const origin = await serve(express().use((await withEcho()).handler, ownRoutes));
  const foreign = { host: "app.example.com", origin: "https://app.example.com" };
  for (const path of ["/", "/admin/users", "/accounts/42", "/assets/app.js", "/mcp-docs", "/members"])
    expect((await get(origin + path, foreign)).text, path).toBe("own");
  expect((await get(`${origin}/mcp`, { host: foreign.host })).status).toBe(403);
  expect((await get(`${origin}/mcp`, { origin: foreign.origin })).status).toBe(403);
  expect((await get(`${origin}/mcp`, { origin })).status).toBe(405);
});

test("every page and file that the console links to is served beside a program's routes", async () => {
  const origin = await serve(express().use((await withEcho()).handler, ownRoutes));
  const paths = new Set(["/admin", "/accounts", "/healthz", "/readyz", "/admin/api/config"]);
  for (const path of paths) {
    const page = await get(origin + path);
    expect([page.status, page.text === "own"], path).toEqual([200, false]);
    for (const [, link] of page.text.matchAll(/(?:href|src)="(\/[^"]+)"/g)) paths.add(link!);
  }
  expect(paths).toContain("/assets/client/console.js");
  expect((await get(`${origin}/admin/api/config`)).messages[0].url).toBe(`${origin}/mcp`);
});

test("without auth, a peer that is not on loopback is refused, whatever its headers say", async () => {
  const statusFrom = async (peer: string, { handler }: { handler: http.RequestListener }) => {
    const host = new RawHost(`${await serve(handler, peer)}/mcp`, "modern", { key: "alice-key" });
    return (await host.start("tools/list").ended).status;
  };
  const gateway = await withEcho();
  for (const peer of ["192.0.2.1", "::ffff:192.0.2.1", "::12"])
    expect(await statusFrom(peer, gateway)).toBe(403);
  for (const peer of ["::1", "::ffff:127.0.0.1"]) expect(await statusFrom(peer, gateway)).toBe(200);
  expect((await get(`${await serve(gateway.handler, "192.0.2.1")}/admin/api/status`)).status).toBe(403);
  expect(await statusFrom("192.0.2.1", await withEcho({ auth: AUTH }))).toBe(200);
});

test("under a path prefix, a token works and layers never see it, and pages say what they need", async () => {
  const provider = await startIdentityProvider();
  onTestFinished(() => provider.close());
  const publicUrl = "https://app.example.com/tools";
  const seen: string[] = [];
  const gateway = await withEcho({ listen: { publicUrl }, auth: { oidc: { issuer: provider.issuer } } }, [
    (call, next) => (seen.push(JSON.stringify(call)), next(call)),
  ]);
  const base = `${await serve(express().use("/tools", gateway.handler))}/tools`;
  const metadata = "/.well-known/oauth-protected-resource/mcp";
  expect((await get(`${base}/mcp`)).headers["www-authenticate"]).toContain(publicUrl + metadata);
  expect((await get(base + metadata)).messages[0].resource).toBe(`${publicUrl}/mcp`);
  const key = await provider.sign({ sub: "ann", aud: `${publicUrl}/mcp`, groups: ["eng"], scope: "mcp" });
  await (await connect(`${base}/mcp`, "legacy", { key })).call("a__echo");
  expect(JSON.parse(seen[0]!).caller).toMatchObject({ groups: ["eng"], scopes: ["mcp"] });
  expect(seen[0]).not.toContain(key);
  expect(await get(`${base}/sign-in`)).toMatchObject({
    status: 501,
    text: expect.stringContaining("prefix"),
  });
});

test("links never take their origin from a request's Host header", async () => {
  const gateway = await withEcho({ auth: { ...AUTH, admins: ["key:alice"] } });
  const origin = await serve(gateway.handler);
  const headers = { host: "other.example.com", authorization: "Bearer alice-key" };
  expect((await get(`${origin}/admin/api/config`, headers)).messages[0].url).toBe(`${origin}/mcp`);
});

test.each([
  ["json", express.json(), 500, "Mount the gateway before the body parser"],
  ["raw", express.raw({ type: "*/*" }), 200, "content"],
])("behind express.%s(), calls work and no number is rounded", async (_name, parser, status, said) => {
  const { handler, upstream } = await withEcho({ limits: { maxRequestBytes: 2000 } });
  const host = await connect(`${await serve(express().use(parser, handler))}/mcp`, "legacy");
  expect(await host.call("a__echo", { n: "é" })).toMatchObject(text({ n: "é" }));
  expect((await host.start("ping", { pad: "x".repeat(2000) }).ended).status).toBe(413);
  const message = host.message("tools/call", { name: "a__echo", arguments: { id: "ID" } });
  const body = JSON.stringify(message).replace('"ID"', "9007199254740993");
  expect(await host.post(message, { body }).ended).toMatchObject({
    status,
    text: expect.stringContaining(said),
  });
  expect(upstream.received.map(({ raw }) => raw).join()).not.toContain("9007199254740992");
});

test("a file is reloaded when it changes, and the layers stay", async () => {
  const [folder, upstream] = [tempFolder(), await startUpstream("modern")];
  const write = (name: string) =>
    writeConfig({ listen: { port: 0 }, mcpServers: { [name]: upstream.config } }, folder);
  const gateway = await open({
    config: write("a"),
    layers: [({ server }) => ({ kind: "complete", result: text(server) })],
  });
  const host = await connect(await gateway.listen(), "modern");
  write("b");
  expect(await until(() => host.call("b__echo"))).toMatchObject(text("b"));
});

test.each([
  [undefined, 'needs "config"'],
  [{ config: {}, layer: [] }, 'not "layer"'],
  [{ config: {}, layers: [undefined] }, "an array of functions"],
  [{ config: { mcpServers: { a: { comand: "x" } } } }, "comand"],
  [{ config: { mcpServers: { a: { command: "x", timeoutMs: 0 } } } }, "config.mcpServers.a.timeoutMs: "],
  [{ config: { mcpServers: {}, layers: [] } }, 'beside "config"'],
  [{ config: {}, log: {} }, "a writable stream"],
  [{ config: "no/such/file.json" }, "does not exist"],
])("createGateway(%j) says what is wrong", async (options, message) => {
  await expect(createGateway(options as any)).rejects.toThrow(message);
});

test("a gateway takes no signal, and once closed leaves no process, timer or listener", async () => {
  const upstreams = await Promise.all(UPSTREAMS.map(({ era, transport }) => startUpstream(era, transport)));
  for (const upstream of upstreams) upstream.resources.push({ uri: "file:///a", name: "a" });
  const stopped = await startUpstream("modern");
  await stopped.stop();
  const mcpServers = Object.fromEntries(
    [...upstreams, stopped].map(({ config }, index) => [`s${index}`, config]),
  );
  const config = forThisMachine({ listen: { port: 0 }, auth: AUTH, mcpServers });
  const { child, exited, line } = run("fixtures/open-and-close.mjs", JSON.stringify(config));
  const url = await line();
  for (const era of ERAS) {
    const host = await connect(url, era, { key: "alice-key" });
    await host.listen((await host.result("resources/list")).resources.map(({ uri }: any) => uri));
    for (const name of await host.toolNames()) await host.call(name);
  }
  child.stdin.end();
  expect(JSON.parse(await line())).toEqual({ signals: [], timers: [], listeners: [] });
  expect(await exited).toEqual([0, null]);
  const pids = upstreams.flatMap(({ clients }) => clients.flatMap(({ process }) => process?.pid ?? []));
  expect(pids).not.toEqual([]);
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

test("the example serves its own page and a tool, refuses a call, and ends by itself", async () => {
  const { child, exited, line } = run("../../examples/express.mjs");
  const url = await line();
  expect((await get(new URL(url).origin)).text).toBe("The program's own page");
  const host = await connect(url, "legacy");
  expect(await host.call("demo__echo", { message: "hi" })).toMatchObject(text("Echo: hi"));
  expect(await host.call("demo__echo", { message: "my password" })).toMatchObject({ isError: true });
  child.kill("SIGINT");
  expect(await exited).toEqual([0, null]);
});
