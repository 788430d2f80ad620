import type { Credential } from "../auth/credential.js";
import { Json } from "../json/json.js";
import { ignore, newCall } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import { failure } from "../protocol/outcome.js";
import { SessionPool } from "../upstream/session-pool.js";
import { within } from "../util/clock.js";
import { hostOf } from "./admin/own-lists.js";
import type { Runtime } from "./runtime.js";

const REFUSED = failure("needs_account", "it does not accept the token");

/** Whether the server turns a pasted token away, on a connection of its own. Any other trouble is no refusal. */
export async function refusesToken(
  { generation, services }: Runtime,
  name: string,
  caller: Caller,
  credential: Credential,
): Promise<boolean> {
  const server = generation.servers.get(name);
  if (!server) return false;
  const { config, log } = server;
  const { startsProcess, listsLocally } = config.transport.traits;
  // A process does not say what it thinks of a token, and a browser has no host's headers to forward.
  if (startsProcess || listsLocally || config.forwardHeaders.length > 0) return false;
  const source = { isPerCaller: true, for: () => credential, replace: () => Promise.resolve(REFUSED) };
  const credentials = services.credentials.sourceFor(config, source);
  const listener = { notify: ignore, findHost: () => undefined };
  const pool = new SessionPool({ config, services, credentials, listener, log });
  try {
    const listing = pool.call(newCall(hostOf(caller), "tools/list", Json.of({})));
    const outcome = await within(services.clock, config.listTimeoutMs, listing);
    return outcome?.kind === "failed" && outcome.code === REFUSED.code;
  } finally {
    void pool.close({ drain: false });
  }
}
