import { expect, test } from "vitest";
import { runGateway } from "../kit/gateway.js";
import { startOAuthUpstream } from "../kit/oauth-upstream.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { startUpstream } from "../kit/upstream.js";

const EXTENSION = "io.modelcontextprotocol/oauth-client-credentials";

test.each(ERAS)("only a %s upstream with client credentials is told of that extension", async (era) => {
  const [{ upstream, authorizationServer }, plain] = [
    await startOAuthUpstream(era),
    await startUpstream(era),
  ];
  const credentials = {
    type: "clientCredentials",
    tokenUrl: `${authorizationServer.issuer}/token`,
    clientId: "manifold",
    clientSecret: "client-secret",
  };
  const { url } = await runGateway({
    mcpServers: { up: { url: upstream.url, credentials }, plain: plain.config },
  });
  const host = await connect(url, era);
  for (const name of ["up__echo", "plain__echo"]) expect(await host.call(name)).not.toHaveProperty("isError");
  const methods =
    era === "modern" ? ["server/discover", "subscriptions/listen", "tools/call"] : ["initialize"];
  for (const method of methods) {
    expect(JSON.stringify(upstream.requests(method)[0]!.params)).toContain(EXTENSION);
    expect(JSON.stringify(plain.requests(method)[0]!.params)).not.toContain(EXTENSION);
  }
});
