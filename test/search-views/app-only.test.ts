import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";

test("a model neither finds nor runs a tool that is for an app alone, which the app still calls", async () => {
  const up = await startUpstream("modern");
  up.tools = [tool("show_order"), tool("confirm_order", { _meta: { ui: { visibility: ["app"] } } })];
  const { url } = await runGateway({
    mcpServers: { up: { ...up.config, readOnlyTools: ["confirm_order"] } },
    views: { lean: { search: true } },
  });
  const host = await connect(`${url}/lean`, "modern");
  const { tools } = (await host.call("search_tools", { query: "confirm order" })).structuredContent;
  expect(tools.map(({ name }: any) => name)).toEqual(["up__show_order"]);
  for (const wrapper of ["call_tool", "call_read_only_tool"])
    expect((await host.call(wrapper, { name: "up__confirm_order" })).isError).toBe(true);
  expect(up.requests("tools/call")).toEqual([]);
  await host.call("up__confirm_order");
  expect(up.requests("tools/call")).toHaveLength(1);
});
