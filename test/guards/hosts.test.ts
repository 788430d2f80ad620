import { expect, test } from "vitest";
import { CONFIG, sandbox } from "../cli/support.js";
import { sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { REDACT_ALL, refuserOf } from "./support.js";

test.each(SDKS)(
  "over --stdio, SDK %s is denied, and accepts a redacted result by its outputSchema",
  async (sdk) => {
    const upstream = await startUpstream("modern");
    const properties = { mail: { type: "string", format: "email" }, card: { type: "integer" } };
    const structuredContent = { mail: "ann@example.com", card: 4111111111111111 };
    const outputSchema = { type: "object", properties, required: ["mail", "card"] };
    upstream.addTool("find", () => ({ ...text("found"), structuredContent }), { outputSchema });
    const guards = [
      REDACT_ALL,
      { on: ["up/echo"], when: "args.url.matches(r'\\.internal\\b')", action: "deny" },
    ];
    const config = writeConfig({ mcpServers: { up: upstream.config }, guards });
    const client = await sdkHost(sdk, {
      command: process.execPath,
      args: [CLI, "serve", "--stdio", "--config", config],
    });
    await client.listTools();
    const found = await client.callTool({ name: "up__find", arguments: {} });
    expect(found.structuredContent).toEqual({ mail: "redacted@redacted.invalid", card: 0 });
    const refuser = async (url: string) =>
      refuserOf(await client.callTool({ name: "up__echo", arguments: { url } }));
    expect([await refuser("db.internal/x"), await refuser("example.com")]).toEqual(["guards[1]", undefined]);
  },
);

test("doctor fails a guard whose pattern matches no tool", async () => {
  const upstream = await startUpstream("modern");
  const guards = [{ on: ["up/ecko"], action: "deny" }];
  const { code, stdout } = await sandbox({ [CONFIG]: { mcpServers: { up: upstream.config }, guards } }).run(
    "doctor",
  );
  expect([code, stdout]).toEqual([3, expect.stringContaining('"up/ecko" matches no tool')]);
});
