// The built gateway, as a process with one upstream.
import { execSync } from "node:child_process";
import { appendFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { GatewayProcess } from "../../kit/gateway-process.js";
import { ROOT } from "../../kit/paths.js";

export function buildGateway() {
  execSync("npm run --silent build", { cwd: ROOT, stdio: "inherit" });
}

export const appendTo = (file) => (line) => appendFileSync(file, `${line}\n`);

const isReady = (origin) =>
  fetch(`${origin}/readyz`, { signal: AbortSignal.timeout(1000) }).then(
    ({ status }) => status === 200,
    () => false,
  );

/** Its config, data and log go in a new folder under `parent`. */
export async function startGateway(server, parent, settings) {
  const folder = mkdtempSync(join(parent, "gateway-"));
  // Most scenarios call tools by fixed names, which then cannot have a prefix.
  const mcpServers = { fixture: { ...server, prefix: server.prefix ?? false } };
  const onStart = (child) => child.on("line", appendTo(join(folder, "gateway.log")));
  const gateway = await new GatewayProcess({ mcpServers, ...settings }, { folder, onStart }).start();
  await gateway.child.until("become ready", () => isReady(gateway.origin), { limitMs: 15_000 });
  return gateway;
}
