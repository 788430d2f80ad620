import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { startGateway } from "../../dist/gateway/gateway.js";
import { loadConfig } from "../../dist/config/load.js";
import { systemClock } from "../../dist/util/clock.js";
import { createLog } from "../../dist/telemetry/log.js";
import { KnownSecrets } from "../../dist/telemetry/secrets.js";
import { FAMILIAR, listTools, withRealServers } from "./real-tools.mjs";

/** What a host is shown by a gateway in front of the real servers: in full, and in a view with search. */
export function listThroughGateway() {
  return withRealServers(FAMILIAR, async (launches, home) => {
    const file = join(home, "config.json");
    const mcpServers = Object.fromEntries(launches);
    writeFileSync(
      file,
      JSON.stringify({ mcpServers, views: { lean: { search: true } }, dataDir: join(home, "data") }),
    );
    const { env, stderr } = process;
    const load = () => loadConfig(file, { env, port: 0 });
    const secrets = new KnownSecrets();
    const log = createLog({ level: "error", stream: stderr, redact: secrets.redact });
    const gateway = await startGateway(load().config, { clock: systemClock, log, secrets, env, load });
    const list = (path) => listTools(path, new StreamableHTTPClientTransport(new URL(path, gateway.url)));
    try {
      await gateway.discovered;
      return { full: await list("/mcp"), lean: await list("/mcp/lean") };
    } finally {
      await gateway.stop();
    }
  });
}
