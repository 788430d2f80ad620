import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { AUTH, runGateway } from "./kit/gateway.js";

const ROOT = join(import.meta.dirname, "..");
const INFO = { name: "test", version: "1" };

/** The shipped servers, run from where the shipped file is. */
function shippedServers(): Record<string, object> {
  const { mcpServers } = JSON.parse(readFileSync(join(ROOT, "gateway.config.json"), "utf8"));
  return Object.fromEntries(
    Object.entries<object>(mcpServers).map(([name, server]) => [name, { cwd: ROOT, ...server }]),
  );
}

async function connectSdk(sdk: string, url: string, key: string): Promise<any> {
  const options = { requestInit: { headers: { authorization: `Bearer ${key}` } } };
  const [client, transport]: [any, unknown] =
    sdk === "1.x"
      ? [new ClientV1(INFO), new TransportV1(new URL(url), options)]
      : [
          new Client(INFO, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
          new StreamableHTTPClientTransport(new URL(url), options),
        ];
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

async function startModernServer(): Promise<string> {
  const build = () => {
    const server = new McpServer(INFO);
    const schemas = {
      inputSchema: z.object({ n: z.number() }),
      outputSchema: z.object({ twice: z.number() }),
    };
    server.registerTool("double", schemas, ({ n }) => ({ content: [], structuredContent: { twice: 2 * n } }));
    return server;
  };
  const handler = createMcpHandler(build, { legacy: "reject" });
  const handle = toNodeHandler(handler);
  const http = createServer((request, response) => void handle(request, response));
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    await handler.close();
    http.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
}

async function startEverything(transport: string): Promise<string> {
  const child = fork(
    join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
    [transport],
    {
      execArgv: ["--import", new URL("kit/loopback-only.mjs", import.meta.url).href],
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    },
  );
  onTestFinished(() => void child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return `http://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}`;
}

async function useEverything(client: any): Promise<void> {
  const call = async (name: string, args: object) =>
    client.callTool({ name: `everything__${name}`, arguments: args });
  expect((await client.listTools()).tools.map(({ name }: any) => name)).toContain("everything__echo");
  expect((await call("echo", { message: "héllo" })).content[0].text).toBe("Echo: héllo");
  expect((await call("get-structured-content", { location: "Chicago" })).structuredContent).toHaveProperty(
    "humidity",
  );

  const link = (await call("get-resource-links", { count: 1 })).content.find(({ uri }: any) => uri);
  const [listed] = (await client.listResources()).resources;
  for (const { uri } of [link, listed])
    expect((await client.readResource({ uri })).contents[0].uri).toBe(uri);
  expect((await client.listResourceTemplates()).resourceTemplates[0].uriTemplate).toMatch(/^everything\+/);

  expect((await client.listPrompts()).prompts.map(({ name }: any) => name)).toContain(
    "everything__args-prompt",
  );
  const prompt = await client.getPrompt({ name: "everything__args-prompt", arguments: { city: "Oslo" } });
  expect(prompt.messages[0].content.text).toContain("Oslo");
  const ref = { type: "ref/prompt", name: "everything__completable-prompt" };
  const { completion } = await client.complete({ ref, argument: { name: "department", value: "E" } });
  expect(completion.values).toEqual(["Engineering"]);
}

test("both SDK clients use the shipped servers and a modern one through one gateway", async () => {
  const mcpServers = { ...shippedServers(), modern: { url: await startModernServer() } };
  const { url, folder } = await runGateway({ mcpServers, auth: AUTH });
  const callers = { alice: "1.x", bob: "2.x" };

  for (const [name, sdk] of Object.entries(callers)) {
    const client = await connectSdk(sdk, url, `${name}-key`);
    const call = (tool: string, args: object = {}) => client.callTool({ name: tool, arguments: args });
    const { tools } = await client.listTools();
    expect([...new Set(tools.map((tool: any) => tool.name.split("__")[0]))]).toEqual(Object.keys(mcpServers));
    await useEverything(client);
    expect((await call("modern__double", { n: 21 })).structuredContent).toEqual({ twice: 42 });

    const path = join(ROOT, "examples/files/welcome.md");
    expect((await call("filesystem__read_text_file", { path })).content[0].text).toBe(
      readFileSync(path, "utf8"),
    );
    expect((await call("filesystem__read_text_file", { path: join(ROOT, "package.json") })).isError).toBe(
      true,
    );

    await call("memory__create_entities", { entities: [{ name, entityType: "person", observations: [] }] });
    expect((await call("memory__read_graph")).structuredContent.entities).toMatchObject([{ name }]);
  }

  const dataDir = join(folder, "data");
  const files = readdirSync(dataDir, { recursive: true, encoding: "utf8" }).filter((file) =>
    /memory-.*\.jsonl$/.test(file),
  );
  const remembered = files.map(
    (file) => JSON.parse(readFileSync(join(dataDir, file), "utf8")).name as string,
  );
  expect(remembered.sort()).toEqual(Object.keys(callers));
}, 60_000);

test.each(["streamableHttp", "sse"])("both SDK clients use server-everything over %s", async (transport) => {
  const everything = { url: await startEverything(transport) };
  const { url } = await runGateway({ mcpServers: { everything }, auth: AUTH });
  await useEverything(await connectSdk("1.x", url, "alice-key"));
  await useEverything(await connectSdk("2.x", url, "bob-key"));
});
