import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Credential } from "../../src/auth/credential.js";
import type { Account } from "../../src/auth/upstream/account.js";
import type { CredentialContext } from "../../src/auth/upstream/context.js";
import { UpstreamCredentials } from "../../src/auth/upstream/credentials.js";
import type { SignedInBrowser } from "../../src/auth/upstream/oauth-flow.js";
import type { ServerConfig } from "../../src/config/config.js";
import { loadConfig } from "../../src/config/load.js";
import { createFetch } from "../../src/net/fetch.js";
import { Outbound } from "../../src/net/outbound.js";
import type { Caller } from "../../src/protocol/caller.js";
import type { Failure } from "../../src/protocol/outcome.js";
import { openStore } from "../../src/store/open.js";
import { Sealer } from "../../src/store/sealer.js";
import { FakeClock } from "../kit/fake-clock.js";
import { tempFolder, writeConfig } from "../kit/gateway.js";
import type { OAuthUpstream } from "../kit/oauth-upstream.js";
import { recordingLog } from "../kit/recording-log.js";

export const keyHolder = (name: string): Caller => ({ id: `key:${name}`, groups: [], authenticated: true });

export function configOf(settings: object) {
  return loadConfig(writeConfig(settings), { env: process.env, port: 0 }).config;
}

export const serverOf = (entry: object, settings = {}): ServerConfig =>
  configOf({ mcpServers: { crm: entry }, ...settings }).servers[0]!;

/** Give two the same store and clock to make them replicas. */
export async function startCredentials(overrides: Partial<CredentialContext> = {}) {
  const clock = (overrides.clock as FakeClock | undefined) ?? new FakeClock();
  const log = recordingLog();
  const store =
    overrides.store ?? (await openStore({ dataDir: join(tempFolder(), "data"), url: undefined, clock, log }));
  if (!overrides.store) onTestFinished(() => store.close());
  const outbound = new Outbound({});
  const changes: string[] = [];
  const context = {
    sealer: new Sealer("a secret for tests"),
    fetchFor: (settings) => createFetch(outbound, settings),
    baseUrl: () => "http://127.0.0.1:8420",
    oidc: () => undefined,
    changed: (server, callerId) => void changes.push(`${server} ${callerId}`),
    activity: { finishBeforeStop: (work) => work },
    ...overrides,
    store,
    clock,
    log,
  } satisfies CredentialContext;
  const credentials = new UpstreamCredentials(context);
  await credentials.start();
  return { ...context, credentials, changes };
}

/** Agrees to the account's terms, and gives the URL that the browser is sent to. */
export async function begin(account: Account, browser: SignedInBrowser): Promise<string> {
  return account.begin(browser, (await account.terms(browser.callerId))!.digest);
}

/** Approves as `person`, and gives what the browser would bring back. */
export async function approve(url: string, person: string): Promise<URL> {
  const response = await fetch(url, {
    method: "POST",
    body: new URLSearchParams({ person }),
    redirect: "manual",
  });
  return new URL(response.headers.get("location")!);
}

export async function connect(
  credentials: UpstreamCredentials,
  server: ServerConfig,
  person: string,
): Promise<void> {
  const account = credentials.accountFor(server)!;
  const browser = { callerId: keyHolder(person).id, sessionId: "session" };
  await account.finish(browser, await approve(await begin(account, browser), person));
}

/** Whom the upstream takes a credential for, or else the failure's code. */
export async function whose(crm: OAuthUpstream, given: Credential | Failure | Promise<Credential | Failure>) {
  const credential = await given;
  if (credential.kind === "failed") return credential.code;
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list", params: {} });
  const response = await fetch(crm.upstream.url, { method: "POST", headers: credential.headers, body });
  await response.text();
  return response.status === 401 ? "refused" : crm.calls.at(-1)!.person;
}
