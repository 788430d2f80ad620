import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { text, tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { publishedServer, sdkHost, SDKS } from "./sdk-hosts.js";
import { PAIRINGS } from "./support.js";

const MIME_TYPE = "text/html;profile=mcp-app";
const APPS = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [MIME_TYPE] } } };

test.each(PAIRINGS.filter(({ transport }) => transport === "http"))(
  "a $host host uses the app of a $era upstream",
  async ({ host: hostEra, era }) => {
    const [app, plain] = [await startUpstream(era), await startUpstream(era)];
    app.capabilities.extensions = APPS.extensions;
    app.tools.push(
      tool("show", { _meta: { ui: { resourceUri: "ui://view/main" }, "ui/resourceUri": "ui://view/main" } }),
    );
    app.addTool("refresh", () => text("fresh"), { _meta: { ui: { visibility: ["app"] } } });
    plain.tools.push(tool("other"));
    const { url } = await runGateway({ mcpServers: { app: app.config, plain: plain.config } });
    const host = await connect(url, hostEra, { capabilities: APPS });
    const { capabilities } = host.greeting ?? (await host.result("server/discover"));
    expect(capabilities.extensions).toHaveProperty(["io.modelcontextprotocol/ui"]);

    const uri = "ui://app/view/main";
    const { tools } = await host.result("tools/list");
    expect(tools.slice(1, 3).map(({ _meta }: any) => _meta)).toEqual([
      { ui: { resourceUri: uri }, "ui/resourceUri": uri },
      { ui: { visibility: ["app"] } },
    ]);
    expect((await host.result("resources/read", { uri })).contents[0].uri).toBe(uri);
    expect(app.requests("resources/read")[0]!.params.uri).toBe("ui://view/main");

    expect(await host.call("refresh")).toMatchObject(text("fresh"));
    const { client, params } = app.requests("tools/call")[0]!;
    expect(client.capabilities ?? params._meta["io.modelcontextprotocol/clientCapabilities"]).toEqual(APPS);
    // One name is on both servers, and the other on a server that has no app.
    for (const name of ["echo", "other"])
      expect((await host.request("tools/call", { name })).error.code).toBe(-32602);
  },
);

test("the published example app loads, and calls its tool by its bare name", async () => {
  const app = publishedServer("server-basic-vanillajs", "--stdio");
  const [direct, { url }] = await Promise.all([sdkHost(SDKS[0], app), runGateway({ mcpServers: { app } })]);
  const [own] = (await direct.listTools()).tools;
  const [page] = (await direct.readResource({ uri: own._meta.ui.resourceUri })).contents;
  expect(page).toMatchObject({ mimeType: MIME_TYPE, text: expect.stringContaining("<html") });
  for (const era of ERAS) {
    const host = await connect(url, era, { capabilities: APPS });
    const uri = (await host.result("tools/list")).tools[0]._meta.ui.resourceUri;
    expect(uri).toMatch(/^ui:\/\/app\//);
    expect((await host.result("resources/read", { uri })).contents).toEqual([{ ...page, uri }]);
    expect((await host.call(own.name)).content[0].text).toMatch(/\d{4}-\d\d-\d\dT/);
  }
});
