import type { ServerConfig } from "../config/config.js";
import type { Call } from "../protocol/call.js";
import { isListing } from "../protocol/mcp.js";
import { cancelled, failure, type Failure, type Outcome } from "../protocol/outcome.js";
import type { Link } from "./link.js";
import type { Links } from "./links.js";

/** Opening the primary link and then the caller's, each once more after a change of era, and sending. */
const MAX_STEPS = 5;

/** Makes one try at getting a request to an upstream, connecting first if need be. */
export class Sender {
  constructor(
    private readonly config: ServerConfig,
    private readonly links: Links,
  ) {}

  /** The link is chosen anew at each step, since a handshake can show the era to be another. */
  async send(call: Call, choose: () => Link): Promise<Outcome> {
    const { links } = this;
    const { host, cancellation } = call;
    for (let step = 0; step < MAX_STEPS; step++) {
      const choosing = isListing(call.method) ? undefined : links.chooseEraFor(host);
      if (choosing) await cancellation.race(choosing);
      if (choosing && cancellation.reason) return cancelled(false);
      const link = links.needsPrimary ? links.primary : choose();
      const { pass } = link.role;
      const renewal = pass.renew(host.caller);
      const refusal = renewal instanceof Promise ? await cancellation.race(renewal) : renewal;
      if (refusal) return this.#attribute(refusal, link);
      const { adapter } = link.connection;
      if (!adapter) {
        const opened = (await cancellation.race(link.connection.open())) ?? cancelled(false);
        // A link that was given up while it opened has a successor.
        if ("peer" in opened || (opened.code === "shutting_down" && !links.isClosed)) continue;
        return this.#attribute(opened, link);
      }
      const { credential } = pass;
      const outcome = await link.send(adapter, call);
      if (outcome.kind !== "failed") return outcome;
      if (outcome.remedy) return { ...outcome, server: this.config.name };
      const isReplaceable = !call.failures.some(({ remedy }) => remedy === "new_credential");
      const wasRefused = outcome.code === "needs_credentials" && !outcome.sent && isReplaceable;
      const lasting = wasRefused ? await cancellation.race(pass.replace(credential, outcome)) : outcome;
      if (lasting) return this.#attribute(lasting, link);
      return cancellation.reason ? cancelled(false) : { ...outcome, remedy: "new_credential" };
    }
    return failure("unreachable", "each connection to it ends as soon as it has begun", {
      server: this.config.name,
    });
  }

  #attribute(reason: Failure, link: Link): Failure {
    link.noteRefusal(reason);
    const isOwnProcess = link.owner !== undefined && this.config.transport.type === "stdio";
    // A call that timed out while running counts against its tool, whoever's process it ran in.
    const isolated = reason.isolated ?? (isOwnProcess && !(reason.code === "cancelled" && reason.sent));
    return { ...reason, server: this.config.name, isolated };
  }
}
