import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { modern, serve } from "./fleet.js";

const object = (properties: object, rest: object = {}) => ({ type: "object", properties, ...rest });
const STRING = { type: "string" };

async function sdkClient(url: string): Promise<Client> {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)) as any);
  onTestFinished(() => client.close());
  return client;
}

describe("an outputSchema", () => {
  test.each([
    ["a dangling $ref", object({ a: { $ref: "#/$defs/Gone" } })],
    ["a remote $ref", object({ a: { $ref: "https://example.com/a.json" } })],
    ["a circle of $refs", object({ a: { $ref: "#/$defs/a" } }, { $defs: { a: { $ref: "#/$defs/a" } } })],
    ["a bad pattern", object({ a: { pattern: "(?P<name>a)" } })],
    ["an unknown type", object({ a: { type: "int" } })],
    ["a boolean bound", object({ a: { minimum: 0, exclusiveMinimum: true } })],
    ["nullable without a type", object({ a: { nullable: true } })],
    ["an unknown dialect", object({}, { $schema: "http://json-schema.org/draft-04/schema#" })],
    ["a required that is no list", object({}, { required: "a" })],
    ["no object at all", "text"],
  ])("with %s is left out, and costs no tool", async (_title, outputSchema) => {
    const [a, b] = [await modern(), await modern()];
    a.tools = [tool("odd", { outputSchema })];
    const { url, logs } = await runGateway({ mcpServers: { a: a.config, b: b.config } });
    const client = await sdkClient(url);
    expect((await client.listTools()).tools).toEqual([tool("a__odd"), tool("b__echo")]);
    expect((await client.callTool({ name: "a__odd" })).isError).toBeUndefined();
    expect((await (await connect(`${url}/a`, "modern")).result("tools/list")).tools).toEqual([tool("odd")]);
    expect(logs).toContainEqual(
      expect.objectContaining({ server: "a", name: "odd", message: expect.stringContaining("outputSchema") }),
    );
  });

  test("that shares an $id with another server's still checks its own tool's results", async () => {
    const mcpServers: Record<string, object> = {};
    const $id = "https://example.com/result";
    for (const [name, value, outputSchema] of [
      ["a", "text", object({ value: STRING }, { $id })],
      ["b", 1, object({ value: { $ref: `${$id}#/$defs/n` } }, { $id, $defs: { n: { type: "number" } } })],
      ["c", true, object({ value: { $ref: $id } }, { $defs: { b: { $id, type: "boolean" } } })],
    ] as const) {
      const upstream = await modern();
      upstream.addTool("get", ({ params }) => ({ content: [], structuredContent: params.arguments }), {
        outputSchema,
        _meta: { value },
      });
      mcpServers[name] = upstream.config;
    }
    const client = await sdkClient((await runGateway({ mcpServers })).url);
    const tools = (await client.listTools()).tools.filter(({ outputSchema }) => outputSchema);
    expect(tools).toHaveLength(3);
    for (const { name, _meta } of tools) {
      await client.callTool({ name, arguments: _meta });
      await expect(client.callTool({ name, arguments: { value: null } })).rejects.toThrow("output schema");
    }
  });
});

describe("an inputSchema", () => {
  const EITHER = [{ required: ["a"] }, { required: ["b"] }];
  const conditional = (rules: object) =>
    JSON.parse(`{"if":{"type":"object"},"then":${JSON.stringify(rules)}}`);

  test.each([
    ["an array with no items", object({ a: { type: "array" } }), object({ a: { type: "array", items: {} } })],
    [
      "allOf at its root",
      object({ a: STRING }, { allOf: [object({ A: STRING }, { required: ["A"] })] }),
      object({ a: STRING, A: STRING }, { required: ["A"] }),
    ],
    [
      "a choice of required properties at its root",
      object({ a: STRING, b: STRING }, { anyOf: EITHER }),
      object({ a: STRING, b: STRING }, conditional({ anyOf: EITHER })),
    ],
  ])("with %s is mended", async (_title, inputSchema, mended) => {
    const a = await modern();
    a.tools = [{ name: "odd", inputSchema }];
    const { at, logs } = await serve({ a });
    for (const era of ERAS)
      expect((await (await at("", era)).result("tools/list")).tools[0].inputSchema).toEqual(mended);
    expect(logs.filter(({ level }) => level === "warn")).toEqual([]);
  });

  test.each([
    [
      object({}, { anyOf: [object({ a: STRING }), object({ b: STRING })] }),
      /"anyOf" at its root.*Anthropic.*OpenAI/,
    ],
    [object({ "Since<": STRING }), /named "Since<".*Claude Code/],
    [object({ a: { type: "array", unevaluatedItems: false } }), /no "items" at #\/properties\/a.*VS Code/],
    [object({ a: { type: "string", required: true } }), /invalid "required".*VS Code/],
  ])("that cannot be mended is relayed, and the log names the hosts: %j", async (inputSchema, words) => {
    const a = await modern();
    a.tools = [{ name: "odd", inputSchema }];
    const { host, logs } = await serve({ a });
    expect((await host.result("tools/list")).tools[0].inputSchema).toEqual(inputSchema);
    expect(logs).toContainEqual(
      expect.objectContaining({ name: "odd", message: expect.stringMatching(words) }),
    );
  });

  test("keeps its bytes if it needs nothing, and its numbers if it is mended", async () => {
    const a = await modern();
    const sound = '{ "type" : "object", "properties": {"\\u0061": {"maximum": 1.0e2}} }';
    const odd = '{"type":"object","properties":{"a":{"type":"array","maxItems":18446744073709551615}}}';
    a.handlers["tools/list"] = () =>
      `{"resultType":"complete","tools":[{"name":"sound","inputSchema":${sound},"outputSchema":${sound}},{"name":"odd","inputSchema":${odd}}]}`;
    const { host } = await serve({ a });
    const { text } = await host.start("tools/list").ended;
    expect(text).toContain(`"inputSchema":${sound},"outputSchema":${sound}`);
    expect(text).toContain('"maxItems":18446744073709551615,"items":{}');
  });
});

test("an approval is of the definition as the server gave it, however that is mended", async () => {
  const a = await modern();
  a.tools = [
    { name: "odd", inputSchema: object({ a: { type: "array" } }), outputSchema: { $ref: "#/gone" } },
  ];
  const { url, origin } = await runGateway({ mcpServers: { a: { ...a.config, pin: true } } });
  // What version 0.1.0 stores for this tool.
  const digest = "13c26afe6e0a7c678f95c1637b8fdf5ea7025f34228e0c79aeebf1043fac5615";
  const approval = await fetch(`${origin}/admin/api/approve`, {
    method: "POST",
    headers: { "content-type": "application/json", origin },
    body: JSON.stringify({ changes: [{ server: "a", tool: "odd", digest }] }),
  });
  expect(await approval.json()).toMatchObject({ approved: 1 });
  expect((await (await connect(url, "modern")).result("tools/list")).tools).toEqual([
    { name: "a__odd", inputSchema: object({ a: { type: "array", items: {} } }) },
  ]);
});
