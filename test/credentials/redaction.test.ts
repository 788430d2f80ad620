import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect } from "../kit/raw-host.js";
import { RpcError, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { connectAccount } from "./support.js";

/** Longer than the part of an upstream's message that a failure quotes. */
const TOKEN = `personal/${"t".repeat(600)}`;

async function connected(config: any) {
  const credentials = { type: "token", ...(config.command && { env: "TOKEN" }) };
  const { url, logs } = await runGateway({ mcpServers: { up: { ...config, credentials } } });
  const host = await connect(url, "modern");
  await connectAccount(host, TOKEN);
  return { host, logs };
}

test.each(UPSTREAMS)(
  "a token is hidden in the errors of a $era $transport upstream",
  async ({ era, transport }) => {
    const upstream = await startUpstream(era, transport);
    const link = "https://example.com/help?topic=tokens";
    upstream.addTool("error", () => new RpcError(1, `bad ${TOKEN}`, { tried: [TOKEN], link }));
    upstream.addTool("result", () =>
      JSON.stringify({ ...text(`bad ${TOKEN}`), isError: true }).replace("/", "\\/"),
    );
    upstream.handlers["prompts/list"] = () => new RpcError(1, `no prompts for ${TOKEN}`);
    upstream.addTool("log", (context) => (context.log("error", TOKEN), text("done")));
    const { host, logs } = await connected(upstream.config);
    expect((await host.request("tools/call", { name: "up__error" })).error).toEqual({
      code: 1,
      message: "bad [redacted]",
      data: { tried: ["[redacted]"], link },
    });
    expect(textOf(await host.call("up__result"))).toBe("bad [redacted]");
    const _meta = { "io.modelcontextprotocol/logLevel": "error" };
    const { messages } = await host.start("tools/call", { name: "up__log", _meta }).ended;
    expect(messages[0].params.data).toBe("[redacted]");
    await host.request("prompts/list");
    expect(JSON.stringify(logs)).toContain("no prompts for [redacted]");
  },
);

test("a token is hidden in the body of an HTTP refusal", async () => {
  const upstream = await startUpstream("modern");
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: null,
    error: { code: 1, message: `slow down, ${TOKEN}` },
  });
  upstream.intercept = (_request, response, message) =>
    message?.method === "tools/call" && Boolean(response.writeHead(429).end(body));
  const { host } = await connected(upstream.config);
  expect(textOf(await host.call("up__echo"))).toContain("(HTTP 429: slow down, [redacted])");
});

test("a token is hidden in what a process prints", async () => {
  const script = "for (const print of [console.log, console.error]) print('using', process.env.TOKEN)";
  const { host, logs } = await connected({ command: process.execPath, args: ["-e", script] });
  await host.toolNames();
  await until(() =>
    expect(logs.filter(({ stream }) => stream).map(({ stream }) => stream)).toEqual(
      expect.arrayContaining(["stdout", "stderr"]),
    ),
  );
  expect(JSON.stringify(logs)).toContain("using [redacted]");
  expect(JSON.stringify(logs)).not.toContain("personal/");
});

test.each(["http", "stdio"] as const)(
  "a fixed secret is hidden in errors over %s, and a setting is not",
  async (transport) => {
    const upstream = await startUpstream("modern", transport);
    const said = "hunter2-hunter2 is no good in europe-north1";
    upstream.addTool("error", () => new RpcError(1, said));
    upstream.addTool("result", () => ({ ...text(said), isError: true }));
    const given =
      transport === "stdio"
        ? { env: { DB_PASSWORD: "hunter2-hunter2", REGION: "europe-north1" } }
        : { headers: { Authorization: "Bearer hunter2-hunter2", "X-Region": "europe-north1" } };
    const { url } = await runGateway({ mcpServers: { up: { ...upstream.config, ...given } } });
    const host = await connect(url, "modern");
    const hidden = "[redacted] is no good in europe-north1";
    expect((await host.request("tools/call", { name: "up__error" })).error.message).toBe(hidden);
    expect(textOf(await host.call("up__result"))).toBe(hidden);
  },
);
