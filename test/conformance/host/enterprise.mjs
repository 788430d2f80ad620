// The suite's identity provider has no login page. It hands over an ID token, which is stored here as a sign-in would.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { decodeJwt } from "jose";
import { DIST } from "../../kit/paths.js";
import { startGateway } from "../runner/gateway.mjs";
import { connect } from "./connect.mjs";

const SECRET = "a secret for the conformance run";

const built = (file) => import(pathToFileURL(join(DIST, file)).href);

async function signIn(configFile, { idp_issuer: issuer, idp_client_id: clientId, idp_id_token: idToken }) {
  const { loadConfig } = await built("config/load.js");
  const { callerOf } = await built("auth/oidc/claims.js");
  const { People } = await built("auth/server/people.js");
  const { GatewayTokens } = await built("auth/server/gateway-tokens.js");
  const { newSignInId } = await built("auth/server/sign-ins.js");
  const { openStore } = await built("store/open.js");
  const { Sealer } = await built("store/sealer.js");
  const { systemClock: clock } = await built("util/clock.js");

  const { auth, dataDir } = loadConfig(configFile, { env: process.env }).config;
  const claims = decodeJwt(idToken);
  const expiresAt = claims.exp * 1000;
  const services = {
    store: await openStore({ dataDir, clock, log: console }),
    sealer: new Sealer(SECRET),
    clock,
  };
  const { caller } = await new People(services).record({
    caller: callerOf(claims, undefined, auth.oidc, clock.now()),
    tokens: { issuer, clientId, subject: claims.sub, accessToken: "unused", expiresAt, idToken },
  });
  await services.store.close();
  return new GatewayTokens(services).issue({ signInId: newSignInId(caller.id), caller, expiresAt });
}

export async function connectSignedIn(server, context, output) {
  const oidc = { issuer: context.idp_issuer, clientId: context.idp_client_id };
  const gateway = await startGateway(server, output, { secret: SECRET, auth: { oauthServer: true, oidc } });
  return connect(gateway.url, "legacy", await signIn(gateway.file, context));
}
