import { expect, test } from "vitest";
import { stocked } from "../access/support.js";
import { runGateway } from "../kit/gateway.js";
import { startIdentityProvider } from "../kit/identity-provider.js";
import { connect } from "../kit/raw-host.js";
import { adminApi, ADMINS } from "./api-support.js";

test("the view as a scope shows what its token gets, implied scopes included", async () => {
  const idp = await startIdentityProvider();
  const { origin, url } = await runGateway({
    mcpServers: { s: (await stocked()).config },
    auth: { ...ADMINS, oidc: { issuer: idp.issuer, scopeHierarchies: [["write", "read"]] } },
    access: [{ who: ["scope:read"], allow: ["s/get"] }],
  });
  const key = await idp.sign({ sub: "ann", aud: url, scope: "write" });
  expect(await (await connect(url, "modern", { key })).toolNames()).toEqual(["s__get"]);
  expect((await adminApi(origin)("catalog?as=scope:write")).body.allowed.total).toBe(1);
});
