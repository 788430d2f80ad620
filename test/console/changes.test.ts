import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { startReplicas } from "../replicas/support.js";
import { AUTH, press, row, shows, useBrowser } from "./support.js";

const open = useBrowser();

test.each([1400, 360])(
  "at %i px a double click approves one change, nothing moves, and it is withdrawn on every replica",
  async (width) => {
    const upstream = await startUpstream("modern");
    upstream.tools = [tool("one"), tool("two")];
    const mcpServers = { docs: { ...upstream.config, pin: true } };
    const { replicas } = await startReplicas({ auth: AUTH, mcpServers }, 2);
    const host = await connect(replicas[1]!.url, "modern", { key: "bob-key" });
    const page = await open(`${replicas[0]!.origin}/admin/changes?state=pending`, {
      key: "alice-key",
      width,
    });
    await shows(page, "2 waiting for approval");
    const places = async () =>
      Promise.all((await page.locator("article button").all()).map((each) => each.boundingBox()));
    await page.getByRole("link", { name: /Changes\s*2/ }).waitFor();
    const before = await places();

    await page.getByRole("button", { name: "Approve docs/one" }).dblclick({ delay: 150 });
    await shows(page, "1 waiting for approval");
    await until(async () => expect(await host.toolNames()).toEqual(["docs__one"]));
    expect(await places()).toEqual(before);

    upstream.tools.push(tool("three"));
    upstream.announce("tools");
    await page.getByRole("button", { name: "Show 1 new" }).waitFor();
    expect(await places()).toEqual(before);

    await press(page, "Withdraw docs/one");
    await shows(page, "3 waiting for approval");
    await until(async () => expect(await host.toolNames()).toEqual([]));
    expect((await host.request("tools/call", { name: "docs__one" })).error).toBeDefined();
    await press(page, "Approve docs/one");
    await until(async () => expect(await host.toolNames()).toEqual(["docs__one"]));
  },
);

test.each(["modern", "legacy"] as const)(
  "with no host, a pinned %s server's change needs attention, its word is marked, and a removal shows",
  async (era) => {
    const upstream = await startUpstream(era, era === "legacy" ? "stdio" : "http");
    const lines = Array.from({ length: 17 }, (_, index) => `Line ${index} reads the file.`).join("\n");
    upstream.tools = [tool("echo", { description: lines }), tool("old")];
    const gateway = await runGateway({ mcpServers: { docs: { ...upstream.config, pin: true } } });
    const page = await open(`${gateway.origin}/admin/changes`);
    await press(page, "Approve these 2");
    await page.getByRole("dialog").getByRole("button", { name: "Approve" }).click();
    await shows(page, "Approved 2 definitions.");

    await page.goto(`${gateway.origin}/admin?show=problems`);
    await shows(page, "None needs attention");
    upstream.tools = [tool("echo", { description: lines.replace("9 reads", "9 deletes") })];
    upstream.announce("tools");
    await row(page, "docs").getByText("1 tool withheld until approved").waitFor();
    await shows(page, "1 needs attention");

    await page.getByRole("link", { name: /^Changes/ }).click();
    await shows(page, "1 waiting for approval");
    expect(await page.locator(".diff strong").allInnerTexts()).toEqual(["reads", "deletes"]);
    await page.locator("article", { hasText: "docs / old" }).getByText("Removed").waitFor();

    // What waits is again compared with what was approved before.
    await page.getByRole("button", { name: "Approve docs/echo" }).first().click();
    await shows(page, "0 waiting for approval");
    await page.getByRole("button", { name: "Withdraw docs/echo" }).first().click();
    await shows(page, "1 waiting for approval");
    await page.reload();
    await shows(page, "1 waiting for approval");
    expect(await page.locator(".diff strong").allInnerTexts()).toEqual(["reads", "deletes"]);
  },
);
