import { openState } from "../pipeline/layers/questions.js";
import { nameCalledBy } from "../pipeline/layers/search-views.js";
import { localContext, type Call } from "../protocol/call.js";
import type { Caller } from "../protocol/caller.js";
import type { Clock, Timer } from "../util/clock.js";
import { PROMPTS, TOOLS } from "../protocol/mcp.js";
import { failure, type Outcome } from "../protocol/outcome.js";
import type { Sealer } from "../store/sealer.js";
import type { ConfigGeneration } from "./config-generation.js";
import type { ConfiguredServer } from "./configured-server.js";

interface DrainingServer {
  /** The last one that had the server. */
  readonly generation: ConfigGeneration;
  /** Otherwise it was edited, and its successor may have no list until the old process has gone. */
  readonly isRemoved: boolean;
  readonly expiry: Timer;
}

/** Servers that a reload has taken away, kept within reach of the answers that their parked calls wait for. */
export class DrainingServers {
  readonly #servers = new Map<string, DrainingServer>();

  constructor(
    private readonly clock: Clock,
    private readonly sealer: Sealer,
    private readonly inputTimeoutMs: number,
  ) {}

  note(previous: ConfigGeneration, next: ConfigGeneration): void {
    for (const name of next.servers.keys()) if (this.#removed(name)) this.#forget(name);
    for (const [name, server] of previous.servers) {
      const { config, serverCatalog } = server;
      const isRemoved = !next.servers.has(name);
      // One that never had a list has no parked call, and must not take the place of one that has.
      if (!isRemoved && (next.servers.get(name) === server || !serverCatalog.list(TOOLS).base)) continue;
      this.#forget(name);
      const expiry = this.clock.after(config.maxTimeoutMs + this.inputTimeoutMs, () => this.#forget(name));
      this.#servers.set(name, { generation: previous, isRemoved, expiry });
    }
  }

  server(name: string): ConfiguredServer | undefined {
    return this.#removed(name)?.servers.get(name);
  }

  /** Whether `/mcp/<name>` was this caller's way to a removed server. */
  wasReached(name: string, caller: Caller): boolean {
    return this.#removed(name)?.catalog.reaches(localContext(caller), name) ?? false;
  }

  /** Takes a call from the config generation in force if it is for a draining server, which accepts nothing but answers. */
  intercept(call: Call, current: ConfigGeneration): Promise<Outcome> | undefined {
    if (this.#servers.size === 0) return undefined;
    const generation = this.#generationFor(call, current);
    if (generation) return generation.pipeline.handle(call);
    if (!this.#removed(call.host.endpoint ?? "")) return undefined;
    return Promise.resolve(failure("unknown_method", "This server has been removed"));
  }

  /**
   * The config generation that alone can route the call, if it brings answers to a draining server. Only a state that was sealed
   * for that server shows this, so that old rules never apply to anything else.
   */
  #generationFor(call: Call, current: ConfigGeneration): ConfigGeneration | undefined {
    if (!call.params.get("requestState")?.string) return undefined;
    for (const [server, { generation, isRemoved }] of this.#servers) {
      const name = ownNameIn(call, generation, server);
      const state = name === undefined ? undefined : openState(this.sealer, call, { server, name });
      if (!state) continue;
      if (isRemoved || (state.parked !== undefined && awaitsList(call, current, server))) return generation;
    }
    return undefined;
  }

  #removed(name: string): ConfigGeneration | undefined {
    const draining = this.#servers.get(name);
    return draining?.isRemoved ? draining.generation : undefined;
  }

  #forget(name: string): void {
    this.#servers.get(name)?.expiry.cancel();
    this.#servers.delete(name);
  }
}

function awaitsList({ host }: Call, { catalog }: ConfigGeneration, server: string): boolean {
  return (
    catalog.reaches(host, server) && catalog.serverCatalog(server)!.list(TOOLS).getCached(host) === undefined
  );
}

/** What the server would call the thing that is asked for. */
function ownNameIn(call: Call, { catalog }: ConfigGeneration, server: string): string | undefined {
  const { host, method, params } = call;
  const isMerged = host.endpoint === undefined;
  if (method === "resources/read") {
    const uri = params.get("uri")?.string ?? "";
    return (isMerged ? catalog.namespaces.splitUri(uri)?.uri : undefined) ?? uri;
  }
  if (method !== "tools/call" && method !== "prompts/get") return method;
  const name = nameCalledBy(catalog, call);
  if (name === undefined) return undefined;
  const cache = catalog.serverCatalog(server)!.list(method === "tools/call" ? TOOLS : PROMPTS);
  const listed = cache.getCached(host);
  // An app calls its server's tools by their own names.
  return (isMerged ? listed?.byExposed : listed?.byShown)?.get(name)?.name ?? name;
}
