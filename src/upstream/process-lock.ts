import type { ServerConfig } from "../config/config.js";
import type { Cancellation } from "../protocol/cancellation.js";
import type { Clock } from "../util/clock.js";
import { failure } from "../protocol/outcome.js";
import type { JsonRpcConnection } from "./json-rpc-connection.js";

/** Lets one process run at a time for one affinity key of one server, across restarts and reloads. */
export interface ProcessLock {
  readonly isHeld: boolean;
  /** Holds the lock until the connection's process has exited. */
  hold(connection: JsonRpcConnection): void;
  /** Settles when the process that holds it now has exited. */
  released(): Promise<unknown>;
  /** The same, for one that needs the lock. The holder's calls get as long to finish as they would at shutdown. */
  demand(withdrawal: Cancellation): Promise<void>;
}

export class ProcessLocks {
  readonly #holders = new Map<string, Set<JsonRpcConnection>>();

  constructor(
    private readonly clock: Clock,
    private readonly shutdownMs: number,
  ) {}

  /**
   * Only a server that may keep a file has locks, since two of its processes at once would spoil that file.
   * Its config shows this: everyone shares its process, or each caller's is started differently.
   */
  lockFor(config: ServerConfig, key: string): ProcessLock | undefined {
    const { startsProcess, differsByCaller } = config.transport.traits;
    if (!startsProcess || (config.isolation !== "shared" && !differsByCaller)) return undefined;
    const name = `${config.name} ${key}`;
    const holders = (): JsonRpcConnection[] => [...(this.#holders.get(name) ?? [])];
    const released = (): Promise<unknown> => Promise.all(holders().map(({ gone }) => gone));
    return {
      get isHeld(): boolean {
        return holders().length > 0;
      },
      hold: (connection) => this.#hold(name, connection),
      released,
      demand: async (withdrawal) => {
        const timer = this.clock.after(this.shutdownMs, () => {
          for (const connection of holders())
            connection.closed(failure("crashed", "its process was ended to make way for a new one"));
        });
        await withdrawal.race(released());
        timer.cancel();
      },
    };
  }

  #hold(name: string, connection: JsonRpcConnection): void {
    const holders = this.#holders.get(name) ?? new Set();
    this.#holders.set(name, holders.add(connection));
    void connection.gone.then(
      () => holders.delete(connection) && holders.size === 0 && this.#holders.delete(name),
    );
  }
}
