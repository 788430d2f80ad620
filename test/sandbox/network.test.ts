import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo, ListenOptions } from "node:net";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config/load.js";
import { isListed } from "../../src/sandbox/egress-proxy.js";
import { AUTH, runGateway, writeConfig } from "../kit/gateway.js";
import { needsFeature } from "../kit/programs.js";
import { evaluator, folderWith, processOf } from "./support.js";

beforeEach(() => needsFeature("Landlock"));

async function site(where: ListenOptions = { host: "127.0.0.1", port: 0 }) {
  const server = createServer((request, response) => response.end(`hello ${request.headers.host}`));
  const seen = { connections: 0 };
  server.on("connection", () => seen.connections++).listen(where);
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return { seen, port: (server.address() as AddressInfo).port };
}

async function confinedTo(network: unknown, rest: object = {}) {
  const gateway = await runGateway({
    auth: AUTH,
    mcpServers: { s: evaluator({ sandbox: { network }, ...rest }) },
  });
  const { run, env } = await processOf(gateway.url, "alice");
  return {
    gateway,
    run,
    env,
    connect: (to: object) =>
      run(
        `await once(net.connect(${JSON.stringify(to)}).on("error", () => {}), "connect", { signal: AbortSignal.timeout(500) })`,
      ),
    udp: (port: number) =>
      run(
        `const socket = dgram.createSocket("udp4"); socket.bind(); await once(socket, "listening"); socket.send("x", ${port}, "127.0.0.1")`,
      ),
    viaProxy: (request: string) =>
      run(`const socket = net.connect(new URL(process.env.HTTPS_PROXY).port, "127.0.0.1");
        socket.write(${JSON.stringify(request)}); return (await socket.toArray()).join("")`),
  };
}

const get = (target: string) => `GET ${target} HTTP/1.1\r\nHost: elsewhere\r\nConnection: close\r\n\r\n`;
const tunnel = (host: string) => `CONNECT ${host} HTTP/1.1\r\n\r\n${get("/")}`;

test("without a setting the network is open", async () => {
  const { port } = await site();
  expect(await (await confinedTo(undefined)).connect({ host: "127.0.0.1", port })).toBe("done");
});

test.each([false, ["127.0.0.1"]])(
  "with %j, a process that ignores the proxy reaches nothing",
  async (network) => {
    const path = folderWith()("engine.sock");
    const abstract = `\0${path}`;
    const sites = [await site(), await site({ path }), await site({ path: abstract })];
    const datagrams = createSocket("udp4").bind(0, "127.0.0.1");
    onTestFinished(() => void datagrams.close());
    await once(datagrams, "listening");
    const { connect, udp, run } = await confinedTo(network, { env: { ENGINE_HOST: `unix://${path}` } });
    expect(await connect({ host: "127.0.0.1", port: sites[0]!.port })).toBe("EACCES");
    expect(await connect({ host: "::ffff:127.0.0.1", port: sites[0]!.port })).toBe("EAFNOSUPPORT");
    expect(await udp(datagrams.address().port)).toBe("EACCES");
    for (const each of [path, abstract])
      expect(await connect({ path: each })).toMatch(/^(EACCES|EPERM|ECONNREFUSED)$/);
    expect(await run(`await once(net.createServer().listen(0, "127.0.0.1"), "listening")`)).toBe("EACCES");
    expect(sites.map(({ seen }) => seen.connections)).toEqual([0, 0, 0]);
    expect(await run(`return String(child.execSync("echo pipes work"))`)).toBe("pipes work\n");
  },
);

test("the proxy's port leads nowhere at another address", async () => {
  const { connect, env } = await confinedTo(["127.0.0.1"]);
  const port = Number(new URL((await env()).HTTP_PROXY!).port);
  const { seen } = await site({ host: "127.0.0.2", port });
  expect(await connect({ host: "127.0.0.2", port })).toBe("EACCES");
  expect(seen.connections).toBe(0);
  expect(await connect({ host: "127.0.0.1", port })).toBe("done");
});

test("the proxy leads to the listed hosts and ports alone", async () => {
  const [listed, other] = [await site(), await site()];
  const { viaProxy, gateway } = await confinedTo([`LocalHost:${listed.port}`]);
  const host = `localhost:${listed.port}`;
  expect(await viaProxy(get(`http://${host}/`))).toContain(`hello ${host}`);
  expect(await viaProxy(tunnel(host))).toMatch(/^HTTP\/1.1 200 Connection.*hello/s);
  const names = ["localhost", "127.0.0.1", `${host}@127.0.0.1`];
  for (const name of names)
    for (const request of [get(`http://${name}:${other.port}/`), tunnel(`${name}:${other.port}`)])
      expect(await viaProxy(request), request).toMatch(/^HTTP\/1.1 40[03]/);
  expect(other.seen.connections).toBe(0);
  expect(JSON.stringify(gateway.logs)).toContain(`localhost:${other.port} is not in`);
});

test.each([
  ["https://api.example.com", true],
  ["https://A.b.Example.com.:8443", true],
  ["https://example.com", false],
  ["https://badexample.com", false],
  ["https://api.example.com.test", false],
])("*.example.com lists %s: %s", (url, expected) => {
  expect(isListed(["*.example.com"], new URL(url))).toBe(expected);
});

test("with the network open, only the Unix sockets that its settings name can be reached", async () => {
  const at = folderWith();
  for (const name of ["named.sock", "other.sock"]) await site({ path: at(name) });
  const { connect } = await confinedTo(undefined, {
    args: [at()],
    env: { DB: `unix://${at("named.sock")}` },
  });
  expect(await connect({ path: at("named.sock") })).toBe("done");
  expect(await connect({ path: at("other.sock") })).toBe("EACCES");
});

test.each([
  [{ network: ["https://example.com"] }, "this is not a host"],
  [{ network: ["*"] }, "this is not a host"],
  [{ network: true }, "false, or a list of hosts"],
  [{ netwrok: false }, "network"],
  ["off", "false, or an object"],
])("the setting %j is refused", (sandbox, message) => {
  const file = writeConfig({ mcpServers: { s: evaluator({ sandbox }) } });
  expect(() => loadConfig(file, { env: {} })).toThrow(message);
});
