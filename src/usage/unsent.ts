import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import type { Log } from "../telemetry/log.js";
import { ownPath } from "../util/own-entries.js";
import { UsageBatch } from "./batch.js";

/** Keeps the batches that the store had not taken when the gateway stopped, for the next one that starts. */
export class UnsentBatches {
  readonly #folder: string;

  constructor(
    dataDir: string,
    private readonly log: Log,
  ) {
    this.#folder = ownPath(dataDir, "usage-unsent-1");
  }

  save(batch: UsageBatch): void {
    const path = this.#pathOf(batch);
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${path}.part`, JSON.stringify(batch), { mode: 0o600 });
      renameSync(`${path}.part`, path);
    } catch (error) {
      this.log.error("usage that the store has not taken could not be saved, and is lost", { error });
    }
  }

  /** In the order in which they must be sent. */
  load(): UsageBatch[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    return names
      .filter((name) => name.endsWith(".json"))
      .flatMap((name) => {
        const path = join(this.#folder, name);
        try {
          return UsageBatch.parse(readFileSync(path, "utf8"));
        } catch (error) {
          this.log.warn("saved usage cannot be read, and is left out", { path, error });
          return [];
        }
      })
      .sort((one, other) => one.serial - other.serial);
  }

  remove(batch: UsageBatch): void {
    rmSync(this.#pathOf(batch), { force: true });
  }

  #pathOf({ writer, serial }: UsageBatch): string {
    return join(this.#folder, `${writer}-${serial}.json`);
  }
}
