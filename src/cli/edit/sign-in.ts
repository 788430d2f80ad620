import { parseChallenge } from "../../auth/upstream/challenge.js";
import type { HttpEndpoint } from "../../net/config.js";
import { createFetch, type Fetch } from "../../net/fetch.js";
import { Outbound } from "../../net/outbound.js";
import type { ServerEntry } from "./server-entry.js";

export const OFFLINE_OPTION = ["--offline", "do not ask remote servers whether they want OAuth"] as const;

const WAIT_MS = 3_000;
const OAUTH = '"credentials": { "type": "oauth" }';
const UNKNOWN = `if it wants OAuth, add ${OAUTH}`;
const PING = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });

export interface SignInOptions {
  readonly offline: boolean;
  /** Loads the config with this entry. Gives how the server is reached, or the first thing that is wrong. */
  readonly load: (entry: ServerEntry) => HttpEndpoint | string;
}

export function lacksCredential({ url, openapi, credentials, headers }: ServerEntry): boolean {
  const hasHeader = Object.keys(headers ?? {}).some((name) => name.toLowerCase() === "authorization");
  return url !== undefined && openapi === undefined && credentials === undefined && !hasHeader;
}

/** Gives a remote server that wants OAuth its `credentials`, or a note for the user where that cannot be done. */
export async function withSignIn(
  entry: ServerEntry,
  { offline, load }: SignInOptions,
): Promise<{ entry: ServerEntry; notes: string[] }> {
  const asIs = (...notes: string[]): { entry: ServerEntry; notes: string[] } => ({ entry, notes });
  const isVariable = (text: unknown): boolean => String(text).includes("$");
  const headers = Object.entries(entry.headers ?? {});
  if (!lacksCredential(entry)) return asIs();
  // Nobody has read the entry yet, so it must not be able to send a variable's value anywhere.
  const transport = offline || [entry.url, ...headers.flat()].some(isVariable) ? "" : load(entry);
  if (typeof transport === "string") return asIs(`it was not contacted (${UNKNOWN})`);

  const wanted = await askServer(transport).catch(() => "unknown" as const);
  if (wanted === "nothing") return asIs();
  if (wanted === "unknown") return asIs(`it did not answer (${UNKNOWN})`);
  if (wanted === "token")
    return asIs('it wants a credential (add its token to "headers", or set "credentials")');
  const signedIn = { ...entry, credentials: { type: "oauth" } };
  const loaded = load(signedIn);
  return typeof loaded === "string"
    ? asIs(`it wants OAuth: add ${OAUTH} once this is mended: ${loaded}`)
    : { entry: signedIn, notes: [`it wants OAuth, so it has ${OAUTH}`] };
}

async function askServer(transport: HttpEndpoint): Promise<"nothing" | "oauth" | "token" | "unknown"> {
  const { url, headers } = transport;
  const outbound = new Outbound(process.env);
  const signal = AbortSignal.timeout(WAIT_MS);
  const send = createFetch(outbound, transport);
  const fetch: Fetch = (to, init) => send(to, { ...init, signal });
  try {
    const accept = "application/json, text/event-stream";
    let answer = await fetch(url, {
      method: "POST",
      headers: { ...headers, accept, "content-type": "application/json" },
      body: PING,
    });
    // An HTTP+SSE server takes only a GET here. If it wants nothing, its answer never ends.
    if (answer.status === 404 || answer.status === 405)
      answer = await fetch(url, { headers: { ...headers, accept } }).catch(() => answer);
    if (answer.status !== 401 && answer.status !== 403) return answer.status < 500 ? "nothing" : "unknown";
    if (parseChallenge(answer.headers.get("www-authenticate") ?? undefined).metadataUrl) return "oauth";
    return (await publishesOAuth(fetch, new URL(url))) ? "oauth" : "token";
  } finally {
    outbound.close();
  }
}

/** A challenge need not point to the metadata, and older servers publish only their authorization server's. */
async function publishesOAuth(fetch: Fetch, { origin, pathname }: URL): Promise<boolean> {
  const names = [
    `oauth-protected-resource${pathname}`,
    "oauth-protected-resource",
    "oauth-authorization-server",
  ];
  const documents = names.map(async (name) => {
    const answer = await fetch(`${origin}/.well-known/${name}`);
    const found = (await answer.json()) as Record<string, unknown>;
    return answer.ok && (found.authorization_servers ?? found.authorization_endpoint) !== undefined;
  });
  return (await Promise.allSettled(documents)).some((each) => each.status === "fulfilled" && each.value);
}
