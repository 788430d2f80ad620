import { randomUUID } from "node:crypto";
import http from "node:http";
import { join } from "node:path";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { listenOnLoopback } from "../kit/net.js";
import { connect, type Era } from "../kit/raw-host.js";
import { NEVER } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { createServer } from "./fixtures/both-eras.mjs";
import { converse, valueIn } from "./support.js";

const overStdio = (legacy: string) => ({
  command: process.execPath,
  args: [join(import.meta.dirname, "fixtures/both-eras.mjs"), legacy],
});

async function overHttp(legacy: "sessions" | "stateless" | "reject") {
  const handler = createMcpHandler(createServer, { legacy: legacy === "reject" ? legacy : "stateless" });
  const stateless = toNodeHandler(handler);
  const sessions = new Map<unknown, NodeStreamableHTTPServerTransport>();
  async function newSession() {
    const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await createServer({ era: "legacy" }).connect(transport);
    return transport;
  }
  async function serve(request: http.IncomingMessage, response: http.ServerResponse) {
    if (legacy !== "sessions" || request.headers["mcp-method"]) return stateless(request, response);
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
    return transport.handleRequest(request, response);
  }
  const server = http.createServer((request, response) => void serve(request, response));
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${await listenOnLoopback(server)}/mcp` };
}

async function front(entry: object) {
  const gateway = await runGateway({ auth: AUTH, mcpServers: { up: entry } });
  return async (era: Era, name: string) => {
    const host = await connect(gateway.url, era, { key: "alice-key", capabilities: { elicitation: {} } });
    return valueIn((await converse(host, "tools/call", { name: `up__${name}` })).result);
  };
}

describe("a server of both eras", () => {
  test.each([
    ["stdio", async () => overStdio("serve")],
    ["HTTP", () => overHttp("sessions")],
    [
      "several urls",
      async () => ({ urls: [(await overHttp("sessions")).url, (await overHttp("sessions")).url] }),
    ],
    ["a caller's own headers", async () => ({ ...(await overHttp("sessions")), forwardHeaders: ["x-team"] })],
  ])("over %s serves each host in the host's era", async (_, entry) => {
    const call = await front(await entry());
    expect(await call("legacy", "old_way")).toEqual({ name: "Name?" });
    expect(await call("legacy", "new_way")).toEqual({ name: "Name?" });
    expect(await call("modern", "new_way")).toEqual({ name: "Name?" });
    expect([await call("legacy", "era"), await call("modern", "era")]).toEqual(["legacy", "modern"]);
  });

  test.each([
    ["its legacy side is stateless, and so cannot ask", () => overHttp("stateless")],
    ["it refuses initialize over HTTP", () => overHttp("reject")],
    ["it refuses initialize over stdio", async () => overStdio("reject")],
    ["its era is set", async () => ({ ...(await overHttp("sessions")), era: "modern" })],
    ["all callers share its process", async () => ({ ...overStdio("serve"), isolation: "shared" })],
  ])("serves a legacy host in the modern era if %s", async (_, entry) => {
    const call = await front(await entry());
    expect(await call("legacy", "era")).toBe("modern");
    expect(await call("legacy", "new_way")).toEqual({ name: "Name?" });
  });
});

describe("a modern server", () => {
  async function legacyHostOf(transport: "http" | "stdio") {
    const [upstream, clock] = [await startUpstream("modern", transport), new FakeClock()];
    const gateway = await runGateway({ mcpServers: { up: upstream.config } }, { clock });
    return { upstream, clock, host: await connect(gateway.url, "legacy") };
  }

  test.each(["http", "stdio"] as const)(
    "over %s is asked once whether it has a legacy side",
    async (transport) => {
      const { upstream, host } = await legacyHostOf(transport);
      await Promise.all([host.call("up__echo"), host.call("up__echo")]);
      await host.call("up__echo");
      expect(upstream.requests("initialize")).toHaveLength(1);
    },
  );

  test("that ignores initialize holds a call up for two seconds", async () => {
    const { upstream, clock, host } = await legacyHostOf("stdio");
    upstream.handlers.initialize = () => (void clock.advance(2000), NEVER);
    expect((await host.call("up__echo")).isError).toBeUndefined();
  });

  test("that was failing when it was asked is asked again a minute later", async () => {
    const { upstream, clock, host } = await legacyHostOf("http");
    upstream.intercept = (_request, response, message) =>
      message?.method === "initialize" && !!response.writeHead(503).end();
    expect((await host.call("up__echo")).isError).toBeUndefined();
    upstream.intercept = undefined;
    await host.call("up__echo");
    expect(upstream.requests("initialize")).toHaveLength(0);
    await clock.advance(60_000);
    await host.call("up__echo");
    expect(upstream.requests("initialize")).toHaveLength(1);
  });
});
