import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Layer } from "../../src/index.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import {
  GATEWAY_CLIENT,
  startIdentityProvider,
  type IdentityProviderOptions,
} from "../kit/identity-provider.js";
import { OAuthHost } from "../kit/oauth-host.js";
import { RawHost } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { startUpstream } from "../kit/upstream.js";

export const ALICE = { key: "alice-key" };
export const INVALID_GRANT = { status: 400, body: { error: "invalid_grant" } };

export async function statusOf(url: string, key?: string): Promise<number> {
  return (await new RawHost(url, "modern", { key }).start("tools/list").ended).status;
}

interface Setup {
  readonly auth?: object;
  readonly settings?: object;
  readonly clock?: FakeClock;
}

/** A gateway that signs hosts in by key, and a host that has registered with it. */
export async function withKeys({ auth, settings, clock = new FakeClock() }: Setup = {}) {
  const trail = tempFolder();
  const config = {
    mcpServers: { s: (await startUpstream("modern")).config },
    views: { v: {} },
    audit: { dir: trail },
    auth: { ...AUTH, oauthServer: true, ...auth },
    ...settings,
  };
  const seen: Parameters<Layer>[0]["caller"][] = [];
  const layers: Layer[] = [(call, next) => (seen.push(call.caller), next(call))];
  const gateway = await runGateway(config, { clock, layers });

  /** Who the gateway takes the holder of a token for. */
  async function callerOf(key: string) {
    await new RawHost(gateway.url, "modern", { key }).call("s__echo");
    return seen.at(-1)!;
  }

  /** Stops the gateway, so that all is written. */
  async function audited(): Promise<any[]> {
    await gateway.stop();
    const text = readdirSync(trail).map((file) => readFileSync(join(trail, file), "utf8"));
    return text
      .join("")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  }

  return { ...gateway, config, clock, callerOf, audited, host: await OAuthHost.register(gateway.origin) };
}

/** As `withKeys`, but people sign in at a provider. `accounts` can be changed. */
export async function withProvider(
  options: Setup & { oidc?: object; provider?: IdentityProviderOptions } = {},
) {
  const clock = new FakeClock();
  const accounts: Record<string, Record<string, unknown>> = {
    ann: { groups: ["eng"], hd: "example.com" },
    ben: { groups: [], hd: "example.org" },
  };
  const idp = await startIdentityProvider({
    accounts,
    clock,
    refreshTokens: "rotating",
    ...options.provider,
  });
  const oidc = { issuer: idp.issuer, ...GATEWAY_CLIENT, ...options.oidc };
  const gateway = await withKeys({ ...options, clock, auth: { oidc, ...options.auth } });
  return { ...gateway, idp, oidc, accounts, ann: { idp, login: "ann" }, ben: { idp, login: "ben" } };
}

/** Two replicas, and one host as it reaches each of them. */
export async function withReplicas(auth?: object) {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const first = await withProvider({ auth, settings: { store: redis.url, secret: "s".repeat(40) } });
  const startAnother = () => runGateway({ ...first.config, audit: undefined }, { clock: first.clock });
  const second = await startAnother();
  const hostAtSecond = Object.assign(new OAuthHost("", ""), first.host, { origin: second.origin });
  return { ...first, redis, second, hostAtSecond, startAnother };
}
