import { expect, test } from "vitest";
import { tool } from "../kit/scripted-server.js";
import { modern, serve } from "./fleet.js";

test("by default, names stay apart in VS Code and are short enough for Cursor", async () => {
  const a = await modern();
  const names = [43, 44, 50, 60].flatMap((length) => ["1", "2"].map((last) => last.padStart(length, "n")));
  a.tools = names.map((name) => tool(name));
  const { host } = await serve({ a });
  const exposed = await host.toolNames();
  expect(exposed[0]).toBe(`a__${names[0]}`);
  expect(new Set(exposed.map((name) => `mcp_thirteen-char_${name}`.slice(0, 64))).size).toBe(names.length);
  expect(exposed.filter((name) => `mcp-manifold${name}`.length >= 60)).toEqual([]);
  for (const name of exposed) await host.call(name);
  expect(a.requests("tools/call").map(({ params }) => params.name)).toEqual(names);
});
