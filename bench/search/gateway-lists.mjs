import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { createGateway } from "../../dist/gateway/gateway.js";
import { FAMILIAR, listTools, withRealServers } from "./real-tools.mjs";

/** What a host is shown by a gateway in front of the real servers: in full, and in a view with search. */
export function listThroughGateway() {
  return withRealServers(FAMILIAR, async (launches, home) => {
    const file = join(home, "config.json");
    const mcpServers = Object.fromEntries(launches);
    writeFileSync(
      file,
      JSON.stringify({
        mcpServers,
        logLevel: "error",
        views: { lean: { search: true } },
        dataDir: join(home, "data"),
      }),
    );
    const gateway = await createGateway({ config: file }, { port: 0 });
    const url = await gateway.listen();
    const list = (path) => listTools(path, new StreamableHTTPClientTransport(new URL(path, url)));
    try {
      await gateway.discovered;
      return { full: await list("/mcp"), lean: await list("/mcp/lean") };
    } finally {
      await gateway.close();
    }
  });
}
