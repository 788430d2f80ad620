import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

test.each([
  ["one line", JSON.stringify(text("x".repeat(300_000)))],
  ["many lines", `{"content":[],"rows":[${'"a row of data",\ndata: '.repeat(2000)}0]}`],
])("over HTTP+SSE, an oversized event of %s fails only its own call", async (_, result) => {
  const upstream = await startUpstream("legacy", "sse");
  let finish: ((result: object) => void) | undefined;
  upstream.addTool("slow", () => new Promise((resolve) => (finish = resolve)));
  upstream.addTool("large", () => result);
  const { url } = await runGateway({
    mcpServers: { up: upstream.config },
    limits: { maxResponseBytes: 10_000 },
  });
  const host = await connect(url, "modern");
  const slow = host.call("up__slow");
  await until(() => expect(finish).toBeDefined());
  expect((await host.call("up__large")).content[0].text).toContain("limits.maxResponseBytes");
  finish!(text("done"));
  expect(await slow).toMatchObject(text("done"));
});
