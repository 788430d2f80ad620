import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import type { Config } from "../config/config.js";
import { GATEWAY } from "../protocol/caller.js";
import { changesBetween, type ConfigItem, itemsOf } from "../telemetry/audit-changes.js";
import type { Audit, AuditEntry } from "../telemetry/audit.js";
import { newTraceId } from "../telemetry/trace-context.js";
import { attempt } from "../util/attempt.js";
import { ownPath } from "../util/own-entries.js";
import type { ProcessServices } from "./process-services.js";

const PURPOSE = "audited-config/1";

/** Writes each change of config to the audit trail. A file of digests lets it see those made while stopped. */
export class ConfigAuditor {
  readonly #path: string;
  #items: readonly ConfigItem[] | undefined;

  constructor(
    dataDir: string,
    private readonly services: Pick<ProcessServices, "clock" | "log" | "sealer">,
  ) {
    this.#path = ownPath(dataDir, "audited-config");
  }

  /** With no trail nothing is noted, so what changes meanwhile is recorded once there is one again. */
  record(config: Config, audit: Audit | undefined, during: AuditEntry["during"]): void {
    if (!audit) return;
    const common = {
      time: this.services.clock.now(),
      caller: GATEWAY.id,
      decision: "allowed",
      during,
      durationMs: 0,
      traceId: newTraceId(),
    } as const;
    const items = itemsOf(config);
    const before = this.#items ?? (existsSync(this.#path) ? this.#read() : items);
    this.#items = items;
    if (!before) audit.record({ ...common, method: "config/all", outcome: "not_compared" });
    for (const { item, outcome, settings } of before ? changesBetween(before, items) : []) {
      const { kind, name, file } = item;
      const server = kind === "server" ? name : undefined;
      audit.record({ ...common, method: `config/${kind}`, server, name, file, outcome, settings });
    }
    // In this order, so that a crash repeats a change at the next start, and never hides one.
    audit.whenWritten(() => {
      if (this.#items === items) this.#write(items);
    });
  }

  #read(): ConfigItem[] | undefined {
    return attempt(() => this.services.sealer.open(PURPOSE, GATEWAY.id, readFileSync(this.#path, "utf8")));
  }

  /** Sealed, since a weak password can be guessed from its digest. */
  #write(items: readonly ConfigItem[]): void {
    const { sealer, log } = this.services;
    const draft = `${this.#path}.${process.pid}`;
    try {
      writeFileSync(draft, sealer.seal(PURPOSE, GATEWAY.id, items), { mode: 0o600 });
      renameSync(draft, this.#path);
    } catch (error) {
      log.warn("could not note the config, so the next start may audit its changes again", { error });
    }
  }
}
