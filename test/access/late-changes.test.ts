import http from "node:http";
import { once } from "node:events";
import { expect, test } from "vitest";
import { vi } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { startIdentityProvider } from "../kit/identity-provider.js";
import { connect, heard, RawHost } from "../kit/raw-host.js";
import { OPEN, stocked } from "./support.js";
test("a request whose body comes after its key was removed opens no stream", async () => {
  const mcpServers = { s: (await stocked()).config };
  const { url, reconfigure } = await runGateway({ mcpServers, auth: AUTH });
  const host = new RawHost(url, "modern", { key: "alice-key" });
  const message = host.message("subscriptions/listen", {
    notifications: { resourceSubscriptions: [`s+${OPEN}`] },
  });
  const given = Object.entries({ ...host.headers(message), expect: "100-continue" }).filter(([, v]) => v);
  const request = http
    .request(url, { method: "POST", headers: Object.fromEntries(given) })
    .on("error", () => {});
  await once(request, "continue");
  reconfigure({ mcpServers, auth: { keys: AUTH.keys.slice(1) } });
  const [response] = await once(request.end(JSON.stringify(message)), "response");
  expect(response.statusCode).toBe(401);
});
test("a session whose new token has other groups is told that its lists changed", async () => {
  const idp = await startIdentityProvider();
  const { url } = await runGateway({
    mcpServers: { s: (await stocked()).config },
    auth: { oidc: { issuer: idp.issuer } },
    access: ["get", "put"].map((name) => ({ who: [`group:${name}`], allow: [`s/${name}`] })),
  });
  const token = (group: string) => idp.sign({ sub: "ann", aud: url, groups: [group] });
  const host = await connect(url, "legacy", { key: await token("get") });
  host.options.key = await token("put");
  const stream = await host.listen();
  await vi.waitFor(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
});
