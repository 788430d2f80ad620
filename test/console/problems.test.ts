import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { MARKUP, row, shows, useBrowser } from "./support.js";

const open = useBrowser();

test("a denial that matches nothing, and a schema that breaks hosts, are shown as text", async () => {
  const db = await startUpstream("modern");
  db.tools = [
    tool("execute_sql"),
    { name: "odd", inputSchema: { type: "object", properties: { [MARKUP]: {} } } },
  ];
  const access = [{ who: ["*"], allow: ["*"], deny: ["db/execute_sq"] }];
  const { origin } = await runGateway({ mcpServers: { db: db.config }, access });
  const page = await open(`${origin}/admin/catalog`);
  await page.getByRole("alert").getByText('"db/execute_sq" matches no tool').waitFor();
  await row(page, "odd").getByText("Schema problem").waitFor();
  expect(await row(page, "Schema problem").count()).toBe(1);
  await page.getByRole("link", { name: "odd" }).click();
  await shows(page, /a property named "<img.*Claude Code/);
  expect(await page.locator("main img, main b").count()).toBe(0);
});
