import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { sdkHost, SDKS } from "./sdk-hosts.js";
import {
  answerTo,
  ASK,
  asking,
  CAPABLE,
  form,
  isQuestion,
  ROOTS,
  SAMPLE,
  valueIn,
  VISIT,
} from "./support.js";

const serve = (config: object) => ({
  command: process.execPath,
  args: [CLI, "serve", "--stdio", "--config", writeConfig(config)],
});

test.each(SDKS)("serve --stdio gives SDK %s the catalog and the questions of both eras", async (sdk) => {
  const rounds = [[form(), VISIT, SAMPLE, ROOTS], [form("again")]];
  const ask = asking(...rounds);
  const mcpServers: Record<string, object> = {};
  for (const era of ERAS) {
    const upstream = await startUpstream(era);
    upstream.prompts = [{ name: "ask" }];
    upstream.addTool("ask", ask);
    Object.assign(upstream.handlers, { "prompts/get": ask, "resources/read": ask });
    mcpServers[era] = upstream.config;
  }
  const client = await sdkHost(sdk, serve({ mcpServers }));
  const { tools } = await client.listTools();
  expect(tools.map(({ name }: any) => name)).toEqual([
    "modern__echo",
    "modern__ask",
    "legacy__echo",
    "legacy__ask",
  ]);
  for (const era of ERAS) {
    const named = { name: `${era}__ask` };
    const results = [
      await client.callTool(named),
      await client.getPrompt(named),
      await client.readResource({ uri: `${era}+file:///a` }),
    ];
    for (const result of results) expect(valueIn(result)).toEqual(rounds.map((round) => round.map(answerTo)));
  }
});

test("serve --stdio survives bad lines, and exits when its input ends during a question", async () => {
  const upstream = await startUpstream("legacy");
  upstream.addTool("ask", asking([form()], [form()]));
  const { command, args } = serve({ mcpServers: { up: upstream.config }, limits: { shutdownMs: 600_000 } });
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  const send = (id: number, method: string, params: object) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
  child.stdin.write("\n{broken\n");
  send(1, "tools/list", {});
  send(2, "initialize", {
    protocolVersion: "2025-11-25",
    capabilities: CAPABLE,
    clientInfo: { name: "test", version: "1" },
  });
  const messages = [];
  for await (const line of createInterface({ input: child.stdout })) {
    const message = JSON.parse(line);
    messages.push(message);
    if (message.id === 2) send(3, "tools/call", ASK);
    if (isQuestion(message)) child.stdin.end();
  }
  expect(messages.slice(0, 2).map(({ error }) => error.code)).toEqual([-32700, -32602]);
  expect(messages.find(({ id }) => id === 3).result.content[0].text).toContain("The host has gone");
  expect(await closed).toEqual([0, null]);
});

test("serve --stdio cancels a listen request that it ends", async () => {
  const { command, args } = serve({ mcpServers: { up: (await startUpstream("modern")).config } });
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const params = { notifications: { toolsListChanged: true }, _meta };
  child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "subscriptions/listen", params })}\n`);
  const messages = [];
  for await (const line of createInterface({ input: child.stdout })) {
    messages.push(JSON.parse(line));
    child.stdin.end();
  }
  expect(messages.slice(-2)).toMatchObject([
    { id: 1, result: {} },
    { method: "notifications/cancelled", params: { requestId: 1 } },
  ]);
});

test("serve --stdio announces nothing before it has answered initialize", async () => {
  const [quick, slow] = [await startUpstream("legacy"), await startUpstream("modern")];
  const described = gate();
  slow.handlers["server/discover"] = (context) => described.opened.then(() => slow.answer(context));
  const { command, args } = serve({ mcpServers: { quick: quick.config, slow: slow.config } });
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const send = (id: number, method: string, params: object) =>
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
  const seen: unknown[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    seen.push(id ?? method);
  });
  send(1, "initialize", { protocolVersion: "2025-11-25", capabilities: {} });
  send(2, "tools/call", { name: "quick__echo" });
  await until(() => expect(seen).toEqual([2]));
  // On a call's own stream, so that the gateway has heard it once the call is answered.
  quick.handlers.echo = (context) => (context.notify("tools/list_changed"), { content: [] });
  send(3, "tools/call", { name: "quick__echo" });
  await until(() => expect(seen).toContain(3));
  described.open();
  await until(() => expect(seen.slice(0, 4)).toEqual([2, 3, 1, "notifications/tools/list_changed"]));
});
