import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { NEVER, tool } from "../kit/scripted-server.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { slips, soleAnswer } from "./answers.js";
import { mutate, mutations, sample, type Mutations } from "./mutation.js";

const uri = "file:///a";
const form = {
  mode: "form",
  message: "m",
  requestedSchema: { type: "object", properties: { a: { type: "string" } } },
};
const link = { mode: "url", message: "m", url: "http://127.0.0.1/", elicitationId: "e" };
const content = [
  { type: "resource_link", uri, name: "a" },
  { type: "resource", resource: { uri, text: "a" } },
];
const ANSWERS = [
  { result: { content, structuredContent: {}, isError: true, _meta: { ui: { resourceUri: "ui://a" } } } },
  {
    result: {
      resultType: "input_required",
      requestState: "s",
      inputRequests: { q: { method: "elicitation/create", params: form } },
    },
  },
  {
    result: {
      resultType: "task",
      taskId: "t",
      status: "completed",
      pollIntervalMs: 1,
      ttlMs: 9,
      result: { content },
    },
  },
  { error: { code: -32042, message: "m", data: { elicitations: [link] } } },
  { error: { code: -32021, message: "m", data: { requiredCapabilities: { roots: {} } } } },
];
const ASIDES = [
  { method: "notifications/progress", params: { progressToken: 3, progress: 1 } },
  { method: "notifications/message", params: { level: "info", logger: "l", data: { a: 1 } } },
  { method: "notifications/resources/updated", params: { uri } },
  { method: "notifications/cancelled", params: { requestId: "q" } },
  { method: "notifications/tasks", params: { taskId: "t", status: "working" } },
  { method: "notifications/elicitation/complete", params: { elicitationId: "e" } },
  { id: "q", method: "elicitation/create", params: form },
  { id: "q", method: "elicitation/create", params: link },
  { id: "q", method: "sampling/createMessage", params: { messages: [], maxTokens: 1, tools: [tool("a")] } },
];
const capabilities = {
  elicitation: { form: {}, url: {} },
  extensions: { "io.modelcontextprotocol/tasks": {} },
};
const patience = { timeoutMs: 500, breaker: { failures: 100_000, resetMs: 1 } };

test.each(UPSTREAMS)(
  "each mutated reply of a $era $transport upstream ends in one answer",
  async ({ era, transport }) => {
    const bad = await startUpstream(era, transport);
    const { url, logs } = await runGateway({ mcpServers: { bad: { ...bad.config, ...patience } } });
    const hosts = await Promise.all(ERAS.map((each) => connect(url, each, { capabilities })));
    const cases = fc.tuple(
      fc.constantFrom(...hosts),
      fc.constantFrom(...ASIDES),
      fc.constantFrom(...ANSWERS),
      mutations,
    );
    for (const [host, aside, answer, changes] of sample(cases, 25)) {
      const said = [
        mutate({ jsonrpc: "2.0", ...aside }, changes),
        mutate({ jsonrpc: "2.0", ...answer }, changes),
      ];
      bad.handlers.echo = (context) => {
        bad.handlers.echo = () => ({ content });
        context.write(said[0]!);
        context.write(`{"id":${context.message.id},${said[1]!.slice(1)}`);
        context.response?.end();
        return NEVER;
      };
      const onMessage = ({ id, method }: any) =>
        method &&
        id !== undefined &&
        host.post({ jsonrpc: "2.0", id, result: JSON.parse(mutate({ action: "decline" }, changes)) });
      const call = host.start(
        "tools/call",
        { name: "bad__echo", _meta: { progressToken: 1 } },
        { onMessage },
      );
      soleAnswer(await call.ended, said.join("\n"));
    }
    expect(slips(logs)).toEqual([]);
  },
);

test.each(ERAS)("a %s upstream's mutated handshake and lists leave its neighbour listed", async (era) => {
  const [bad, good] = await Promise.all([startUpstream(era), startUpstream(era)]);
  const inputSchema = {
    type: "object",
    properties: { a: { type: "string", "x-mcp-header": "A" } },
    required: ["a"],
  };
  const details = {
    title: "t",
    description: "d",
    icons: [{ src: "a:b", sizes: ["1x1"], theme: "dark" }],
    _meta: { ui: { resourceUri: "ui://a" } },
  };
  bad.tools = [
    tool("a", {
      ...details,
      inputSchema,
      outputSchema: inputSchema,
      annotations: { title: "t", readOnlyHint: true },
      execution: { taskSupport: "optional" },
    }),
  ];
  bad.prompts = [{ name: "a", arguments: [{ name: "a", required: true }] }];
  bad.resources = [{ name: "a", uri, size: 1 }];
  bad.resourceTemplates = [{ name: "a", uriTemplate: "file:///{a}" }];
  bad.instructions = "i";
  const { url, logs, reconfigure } = await runGateway({ mcpServers: { good: good.config } });
  const host = await connect(url, "legacy");
  let current: Mutations = [];
  for (const method of [
    "initialize",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
  ])
    bad.handlers[method] = (context) => {
      const answer = bad.answer(context) as object;
      return "code" in answer ? answer : mutate(answer, current);
    };
  for (const [index, changes] of sample(mutations, 8).entries()) {
    current = changes;
    reconfigure({ mcpServers: { good: good.config, [`bad${index}`]: bad.config } });
    const input = JSON.stringify(changes);
    const { result } = soleAnswer(await host.start("tools/list").ended, input);
    expect(ListToolsResultSchema.parse(result).tools[0]!.name).toBe("good__echo");
    for (const method of ["prompts/list", "resources/list", "resources/templates/list"])
      expect(soleAnswer(await host.start(method).ended, input)).toHaveProperty("result");
  }
  expect(bad.requests("tools/list").length).toBeGreaterThan(3);
  expect(slips(logs)).toEqual([]);
});

const EVENTS = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n";

test("a broken HTTP reply fails its call at once", async () => {
  const bad = await startUpstream("modern");
  const { url } = await runGateway({ mcpServers: { bad: { ...bad.config, breaker: patience.breaker } } });
  const host = await connect(url, "modern");
  for (const reply of [
    "",
    "nonsense\r\n\r\n",
    "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n",
    "HTTP/1.1 101 Switching\r\n\r\n",
    "HTTP/1.1 100 Continue\r\n\r\n",
    "HTTP/1.1 999 X\r\n\r\n",
    "HTTP/1.1 307 X\r\nlocation: http://[\r\n\r\n",
    "HTTP/1.1 429 X\r\nretry-after: 1e999\r\n\r\n",
    "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{",
    `HTTP/1.1 200 OK\r\n\r\n[${"0,".repeat(200)}0]`,
    `${EVENTS}content-encoding: gzip\r\n\r\ndata: {}\n\n`,
    `${EVENTS}transfer-encoding: chunked\r\n\r\nzz\r\n`,
    `${EVENTS}x: ${"x".repeat(70_000)}\r\n\r\n`,
  ]) {
    bad.handlers.echo = ({ response }) => (response!.socket!.end(reply), NEVER);
    const { result } = soleAnswer(await host.start("tools/call", { name: "bad__echo" }).ended, reply);
    expect(result.isError).toBe(true);
  }
});

test("an answer behind a flood of lines arrives although the connection then breaks", async () => {
  const bad = await startUpstream("modern");
  const host = await connect((await runGateway({ mcpServers: { bad: bad.config } })).url, "modern");
  bad.handlers.echo = ({ response, message }) => {
    const answer = JSON.stringify({ jsonrpc: "2.0", id: message.id, result: { content: [] } });
    response!.socket!.end(`${EVENTS}content-length: 99999\r\n\r\n${":\r\n".repeat(4000)}data: ${answer}\n\n`);
    return NEVER;
  };
  expect((await host.call("bad__echo")).content).toEqual([]);
});

test("an oversized HTTP+SSE event that names no request is logged", async () => {
  const bad = await startUpstream("legacy", "sse");
  const { url, logs } = await runGateway({
    mcpServers: { bad: bad.config },
    limits: { maxResponseBytes: 100_000 },
  });
  bad.handlers.echo = ({ write }) => (write("x".repeat(200_000)), { content: [] });
  expect((await (await connect(url, "modern")).call("bad__echo")).content).toEqual([]);
  expect(JSON.stringify(logs)).toContain("limits.maxResponseBytes");
});
