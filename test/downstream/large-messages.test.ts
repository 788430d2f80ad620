import { describe, expect, test } from "vitest";
import { MAX_INLINE_SCAN_BYTES } from "../../src/json/off-thread.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { setUp } from "./support.js";

const FAILURE = "mcp-manifold/failure";
const TOKEN = "tok-9fQ2xLm7Tz4Rb8WcKp3V";
/** Enough that a worker reads the message. */
const PADDING = `"${"x".repeat(MAX_INLINE_SCAN_BYTES)}"`;
const withData = (data: string) => `{"content":[],"structuredContent":{"pad":${PADDING},"data":${data}}}`;

describe.each(UPSTREAMS)("from a $era upstream over $transport", ({ era, transport }) => {
  async function behind(result: string, settings: object = {}) {
    const upstream = await startUpstream(era, transport);
    upstream.addTool("large", (call) => (call.progress(1), result));
    const { url } = await runGateway({ mcpServers: { up: upstream.config }, ...settings });
    return { upstream, host: await connect(url, "modern") };
  }

  test("a very large result keeps its bytes", async () => {
    const { host } = await behind(withData("[12345678901234567890, 1.0]"));
    const reply = await host.start("tools/call", { name: "up__large" }).ended;
    expect(reply.text.includes(`{"pad":${PADDING},"data":[12345678901234567890, 1.0]}`)).toBe(true);
  });

  test("a very large result that is too deep fails only its call", async () => {
    const { host } = await behind(withData("[".repeat(300) + "]".repeat(300)));
    expect((await host.call("up__large"))._meta[FAILURE].code).toBe("too_large");
    expect((await host.call("up__echo")).isError).toBeUndefined();
  });

  test("a result may have 1,000 members, and no more", async () => {
    const { host, upstream } = await behind("{}");
    const wide = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, at) => [at, 0]));
    upstream.handlers.large = ({ params }) => ({
      ...wide(params.arguments.count - 2),
      content: [],
      resultType: "complete",
    });
    expect(await host.call("up__large", { count: 1000 })).toHaveProperty("997");
    expect((await host.call("up__large", { count: 1001 })).content[0].text).toContain("at most 1000 members");
  });
});

test("a very large answer arrives though its stream ends just after it", async () => {
  const upstream = await startUpstream("legacy", "sse");
  upstream.addTool("last", ({ client }) => (setImmediate(() => client.drop()), withData("1")));
  const { url } = await runGateway({ mcpServers: { up: upstream.config } });
  expect((await (await connect(url, "modern")).call("up__last")).structuredContent.data).toBe(1);
});

test("a very large request keeps its bytes, and a broken one is told so", async () => {
  const { url, upstream } = await setUp();
  upstream.handlers.echo = () => text("done");
  const host = await connect(url, "modern");
  const post = (args: string) => {
    const message = host.message("tools/call", { name: "up__echo", arguments: "ARGS" });
    return host.post(message, { body: JSON.stringify(message).replace('"ARGS"', args) }).ended;
  };
  const args = `{"pad":${PADDING},"n":12345678901234567890}`;
  expect((await post(args)).messages[0].result).toMatchObject(text("done"));
  expect(upstream.requests("tools/call")[0]!.raw.includes(args)).toBe(true);
  expect((await post(`{"pad":${PADDING},}`)).messages[0].error.code).toBe(-32700);
});

test.each([300_000, MAX_INLINE_SCAN_BYTES])(
  "a credential is hidden in a result of %i bytes",
  async (length) => {
    const upstream = await startUpstream("modern");
    upstream.addTool("leak", () => text("x".repeat(length) + TOKEN));
    const up = { ...upstream.config, headers: { authorization: `Bearer ${TOKEN}` } };
    const { url } = await runGateway({ auth: AUTH, mcpServers: { up } });
    const [block] = (await (await connect(url, "modern", { key: "bob-key" })).call("up__leak")).content;
    expect([block.text.length, block.text.slice(-11)]).toEqual([length + 10, "x[redacted]"]);
  },
);

test.each([
  ["modern", undefined, { type: "resource_link", uri: "up+file:///4999", name: "a" }],
  ["legacy", "2025-03-26", { type: "text", text: "Resource up+file:///4999 (a)" }],
] as const)("every one of 5,000 links is mapped for a %s host", async (era, version, last) => {
  const { url, upstream } = await setUp();
  const content = Array.from({ length: 5000 }, (_, at) => ({
    type: "resource_link",
    uri: `file:///${at}`,
    name: "a",
  }));
  upstream.handlers.echo = () => ({ content });
  const result = await (await connect(url, era, { version })).call("up__echo");
  expect([result.content.length, result.content.at(-1)]).toEqual([5000, last]);
});
