// The suite is a host, and signs in at the gateway. This plays the person at the browser.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { Child } from "../../kit/child.js";
import { GatewayProcess } from "../../kit/gateway-process.js";
import { freePort } from "../../kit/net.js";
import { FormBrowser, OAuthHost } from "../../kit/oauth-host.js";
import { appendTo } from "./gateway.mjs";
import { readResult } from "./results.mjs";
import { SUITE_COMMAND } from "./tools.mjs";

export const AUTHORIZATION_SCENARIOS = [
  "authorization-server-metadata-endpoint",
  "authorization-code-grant",
].map((name) => ({ name, group: "authorization server" }));

const KEY = "conformance-key";

/** The suite runs all its scenarios, since the second needs what the first found. */
export async function executeAuthorizationRun(run, output) {
  const config = { mcpServers: {}, auth: { keys: [{ name: "suite", key: KEY }], oauthServer: true } };
  const folder = mkdtempSync(join(output, "gateway-"));
  const onStart = (child) => child.on("line", appendTo(join(folder, "gateway.log")));
  const gateway = await new GatewayProcess(config, { folder, onStart }).start();
  let suite;
  try {
    const port = await freePort();
    const host = await OAuthHost.register(gateway.origin, {
      redirect_uris: [`http://127.0.0.1:${port}/callback`],
    });
    const settings = {
      url: gateway.origin,
      resource: gateway.url,
      "client-id": host.clientId,
      port,
      "spec-version": run.revision,
      "output-dir": output,
    };
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
    suite = new Child("suite", [process.execPath, SUITE_COMMAND, "authorization", ...args], {
      onLine: appendTo(join(output, "suite.log")),
    });
    const link = await suite.says("/oauth/authorize?");
    await fetch(await new FormBrowser().allow(link.trim(), { key: KEY }));
    await suite.exited;
  } finally {
    await suite?.stop("SIGKILL");
    await gateway.child.stop("SIGKILL");
  }
  return run.scenarios.map((scenario) => readResult(scenario, output));
}
