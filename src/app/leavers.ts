import { openState } from "../pipeline/questions.js";
import { nameCalledBy } from "../pipeline/search-views.js";
import { localArrival, type Call } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock, Timer } from "../protocol/clock.js";
import { PROMPTS, TOOLS } from "../protocol/mcp.js";
import { failure, type Outcome } from "../protocol/outcome.js";
import type { Sealer } from "../store/sealer.js";
import type { Edition } from "./edition.js";
import type { Server } from "./server.js";

interface Leaver {
  /** The last one that had the server. */
  readonly edition: Edition;
  /** Otherwise it was edited, and its successor may have no list until the old process has gone. */
  readonly isRemoved: boolean;
  readonly expiry: Timer;
}

/** Servers that a reload has taken away, kept within reach of the answers that their parked calls wait for. */
export class Leavers {
  readonly #leavers = new Map<string, Leaver>();

  constructor(
    private readonly clock: Clock,
    private readonly sealer: Sealer,
    private readonly inputTimeoutMs: number,
  ) {}

  note(previous: Edition, next: Edition): void {
    for (const name of next.servers.keys()) if (this.#removed(name)) this.#forget(name);
    for (const [name, server] of previous.servers) {
      const { config, shelf } = server;
      const isRemoved = !next.servers.has(name);
      // One that never had a list has no parked call, and must not take the place of one that has.
      if (!isRemoved && (next.servers.get(name) === server || !shelf.list(TOOLS).base)) continue;
      this.#forget(name);
      const expiry = this.clock.after(config.maxTimeoutMs + this.inputTimeoutMs, () => this.#forget(name));
      this.#leavers.set(name, { edition: previous, isRemoved, expiry });
    }
  }

  server(name: string): Server | undefined {
    return this.#removed(name)?.servers.get(name);
  }

  /** Whether `/mcp/<name>` was this caller's way to a removed server. */
  wasReached(name: string, caller: Caller): boolean {
    return this.#removed(name)?.catalog.reaches(localArrival(caller), name) ?? false;
  }

  /** Takes a call from the edition in force if it is for a leaver, which accepts nothing but answers. */
  intercept(call: Call, current: Edition): Promise<Outcome> | undefined {
    if (this.#leavers.size === 0) return undefined;
    const edition = this.#editionFor(call, current);
    if (edition) return edition.pipeline.handle(call);
    if (!this.#removed(call.host.endpoint ?? "")) return undefined;
    return Promise.resolve(failure("unknown_method", "This server has been removed"));
  }

  /**
   * The edition that alone can route the call, if it brings answers to a leaver. Only a state that was sealed
   * for that server shows this, so that old rules never apply to anything else.
   */
  #editionFor(call: Call, current: Edition): Edition | undefined {
    if (!call.params.get("requestState")?.string) return undefined;
    for (const [server, { edition, isRemoved }] of this.#leavers) {
      const name = ownNameIn(call, edition, server);
      const state = name === undefined ? undefined : openState(this.sealer, call, { server, name });
      if (!state) continue;
      if (isRemoved || (state.parked !== undefined && awaitsList(call, current, server))) return edition;
    }
    return undefined;
  }

  #removed(name: string): Edition | undefined {
    const leaver = this.#leavers.get(name);
    return leaver?.isRemoved ? leaver.edition : undefined;
  }

  #forget(name: string): void {
    this.#leavers.get(name)?.expiry.cancel();
    this.#leavers.delete(name);
  }
}

function awaitsList({ host }: Call, { catalog }: Edition, server: string): boolean {
  return catalog.reaches(host, server) && catalog.shelf(server)!.list(TOOLS).known(host) === undefined;
}

/** What the server would call the thing that is asked for. */
function ownNameIn(call: Call, { catalog }: Edition, server: string): string | undefined {
  const { host, method, params } = call;
  const isMerged = host.endpoint === undefined;
  if (method === "resources/read") {
    const uri = params.get("uri")?.string ?? "";
    return (isMerged ? catalog.terms.namespaces.splitUri(uri)?.uri : undefined) ?? uri;
  }
  if (method !== "tools/call" && method !== "prompts/get") return method;
  const name = nameCalledBy(catalog, call);
  if (name === undefined) return undefined;
  const feed = catalog.shelf(server)!.list(method === "tools/call" ? TOOLS : PROMPTS);
  const part = feed.known(host);
  // An app calls its server's tools by their own names.
  return (isMerged ? part?.byExposed : part?.byShown)?.get(name)?.name ?? name;
}
