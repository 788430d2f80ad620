import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { GatewayProcess } from "../../kit/gateway-process.js";
import { GATEWAY_CLIENT, startIdentityProvider } from "../../kit/identity-provider.js";
import { freePort } from "../../kit/net.js";
import { OAuthHost } from "../../kit/oauth-host.js";
import { RawHost } from "../../kit/raw-host.js";
import { startRedis } from "../../kit/redis.js";
import type { Stage } from "../../kit/stage.js";
import { range, times } from "../../kit/wait.js";
import { startNginx } from "../nginx.js";
import { none, some, type Figure } from "../report.js";

const REPLICAS = ["replica-1", "replica-2", "replica-3"];
const PEOPLE = 12;
const HOSTS_EACH = 2;
const ROUNDS = 4;
/** Longer than a replica keeps its idle connections, so that every stop meets a refresh that is under way. */
const PROVIDER_MS = 1_500;
const PAUSE_MS = 100;
const SETTLE_MS = 500;

/** Hosts refresh without pause, at a provider that is slow and takes each of its refresh tokens only once. */
export async function signIns(stage: Stage): Promise<Figure[]> {
  let providerMs = 0;
  const idp = await startIdentityProvider({
    refreshTokens: "rotating",
    beforeTokens: () => delay(providerMs),
  });
  const redis = await startRedis({ config: { appendonly: "no" } });
  stage.defer(() => Promise.all([idp.close(), redis.close()]));
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  const config = {
    listen: { publicUrl: origin },
    auth: { oidc: { issuer: idp.issuer, ...GATEWAY_CLIENT }, oauthServer: true },
    mcpServers: {},
    store: redis.url,
    secret: randomUUID(),
  };
  const gateways = await Promise.all(REPLICAS.map((name) => stage.startGateway(name, config)));
  await startNginx(
    stage,
    gateways.map((gateway) => gateway.port),
    port,
  );
  const hosts = await times(PEOPLE * HOSTS_EACH, async (index) => {
    const host = await OAuthHost.register(origin);
    const { refresh_token } = await host.signIn({ idp, login: `person-${index % PEOPLE}` });
    return { host, token: refresh_token as string };
  });
  providerMs = PROVIDER_MS;
  const askedBefore = idp.requests.length;

  const [failedRefreshes, refusedTokens]: [unknown[], unknown[]] = [[], []];
  let [refreshes, isDone] = [0, false];

  /** It never retries, so an answer that is lost counts as a failure. */
  async function refresh(each: (typeof hosts)[number]): Promise<boolean> {
    const answer = await each.host
      .refresh(each.token)
      .catch((error: Error) => ({ status: 0, body: error.message }));
    refreshes++;
    if (answer.status !== 200) return (failedRefreshes.push(answer.body), false);
    each.token = answer.body.refresh_token;
    const caller = new RawHost(`${origin}/mcp`, "modern", { key: answer.body.access_token });
    const { status, text } = await caller.start("tools/list").ended;
    if (status !== 200) refusedTokens.push(`HTTP ${status} ${text}`);
    return true;
  }

  const refreshing = hosts.map(async (each) => {
    while (!isDone && !stage.isClosed) await refresh(each).then(() => delay(PAUSE_MS));
  });
  const turns = range(stage.scaled(ROUNDS, 1)).flatMap(() => gateways);
  try {
    for (const gateway of turns) await reloadAndRestart(gateway, config);
  } finally {
    isDone = true;
    await Promise.all(refreshing);
  }
  const signedOut = (await Promise.all(hosts.map(refresh))).filter((isSignedIn) => !isSignedIn);

  return [
    { name: "Reloads, and as many restarts", value: turns.length },
    some("Refreshes", refreshes),
    some(
      "Of those, checked at the provider",
      idp.requests.slice(askedBefore).filter((line) => line === "POST /token").length,
    ),
    none("Failed refreshes", failedRefreshes),
    none("New tokens that were refused", refusedTokens),
    none("Hosts that were signed out", signedOut),
  ];
}

async function reloadAndRestart(gateway: GatewayProcess, config: object): Promise<void> {
  await delay(SETTLE_MS);
  await gateway.reload({ ...config, views: { [`view-${Date.now()}`]: {} } }, "signal");
  await delay(SETTLE_MS);
  await gateway.child.stop("SIGTERM");
  await gateway.start();
}
