import { isDeepStrictEqual } from "node:util";
import type { Config } from "../config/config.js";
import type { Holders } from "../config/include/holders.js";
import { explain } from "../config/reader/issue.js";
import { ServerEntriesError, type LoadedConfig } from "../config/load.js";
import type { Timer } from "../util/clock.js";
import { ConfigWatcher } from "./config-watcher.js";
import { HolderRecord } from "./holder-record.js";
import type { Runtime } from "./runtime.js";

/** A config may be bad only for want of a file that it names, which is not watched until the config has loaded. */
const RETRY_MS = 5000;
const RESTART_KEYS = ["store", "secret", "dataDir", "limits", "logLevel"] as const;

export type ReloadResult =
  { readonly ok: true; readonly notes: readonly string[] } | { readonly ok: false; readonly error: string };

/**
 * Loads the config again when it changes, or when told to. A mistake within a server's entry costs only that
 * server, and any other leaves the old config serving.
 */
export class Reloader {
  readonly #watcher: ConfigWatcher;
  readonly #holders: HolderRecord;
  #retry: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly load: (running: Config) => LoadedConfig,
    private readonly applied: (config: Config) => void,
  ) {
    this.#watcher = new ConfigWatcher(runtime.services.clock, () => this.reload());
    this.#holders = new HolderRecord(runtime, (holders) => this.reload(undefined, holders));
    const { config } = runtime.generation;
    this.#watcher.watch(watchedBy(config));
    this.#holders.update();
    const mistakes = includedMistakes(config);
    if (mistakes) this.#report("some included servers are not served", mistakes);
  }

  /** `reported` is an error that need not be logged again. `holders` replace those of the running config. */
  reload(reported?: string, holders?: Holders): ReloadResult {
    this.#retry?.cancel();
    const { runtime } = this;
    const { log, secrets, activity, clock, gatewayStats } = runtime.services;
    const running = runtime.generation.config;
    if (activity.isDraining) return { ok: false, error: "The gateway is shutting down" };
    this.#watcher.watch(watchedBy(running));
    try {
      const included = holders && running.included && { ...running.included, holders };
      const { loaded, mistakes: own } = this.#load(included ? { ...running, included } : running);
      secrets.learn(loaded.config.secrets);
      const { config, deferred } = reconcile(running, loaded.config);
      this.#watcher.rewatch(watchedBy(config));
      runtime.swap(config);
      this.applied(config);
      this.#holders.update();
      const mistakes = [own, includedMistakes(config)].filter(Boolean).join("\n");
      const notes = [
        ...loaded.warnings.map(explain),
        ...deferred.map((key) => `${key} has changed, which takes a restart`),
      ];
      for (const note of notes) log.warn(note);
      if (mistakes === "") {
        gatewayStats.reloadApplied();
        log.info("config reloaded");
        return { ok: true, notes: notes.map(secrets.redact) };
      }
      // This needs no retry, as the files that the entries name are watched, present or not.
      return { ok: false, error: this.#report("config reloaded in part", mistakes) };
    } catch (cause) {
      const error = secrets.redact((cause as Error).message);
      if (error !== reported) {
        gatewayStats.reloadFailed(error);
        log.error(`config not reloaded; the last good one is still serving\n${error}`);
      }
      this.#retry = clock.after(RETRY_MS, () => this.reload(error, holders));
      return { ok: false, error };
    }
  }

  close(): void {
    this.#retry?.cancel();
    this.#watcher.close();
  }

  #report(summary: string, mistakes: string): string {
    const { log, secrets, gatewayStats } = this.runtime.services;
    const error = secrets.redact(mistakes);
    gatewayStats.reloadFailed(error);
    log.error(`${summary}\n${error}`);
    return error;
  }

  #load(running: Config): { loaded: LoadedConfig; mistakes?: string } {
    try {
      return { loaded: this.load(running) };
    } catch (error) {
      if (!(error instanceof ServerEntriesError)) throw error;
      const loaded = error.rest(running);
      const consequences = error.servers.map((name) =>
        loaded.config.servers.some((server) => server.name === name)
          ? `"${name}" keeps its last good connection`
          : `"${name}" is not served`,
      );
      return {
        loaded,
        mistakes: `${error.message}\n${consequences.join("; ")}. The rest of the file is in force.`,
      };
    }
  }
}

function watchedBy({ files, included }: Config): string[] {
  return [...new Set([...files, ...(included?.watched ?? [])])];
}

function includedMistakes({ included, servers }: Config): string | undefined {
  if (!included?.errors.length) return undefined;
  const consequences = [...new Set(included.errors.map(({ file }) => file))].map((file) => {
    const served = servers.flatMap(({ name, file: own }) => (own === file ? `"${name}"` : []));
    return `Still served from ${file}: ${served.join(", ") || "nothing"}.`;
  });
  return [...included.errors.map(explain), ...consequences].join("\n");
}

/**
 * The loaded config, with what only a restart can change left as it is and named in `deferred`. Throws if
 * that would be unsafe.
 */
function reconcile(running: Config, loaded: Config): { config: Config; deferred: string[] } {
  const { host, port } = running.listen;
  const keepsTls = (running.listen.tls === undefined) === (loaded.listen.tls === undefined);
  const keepsAddress = loaded.listen.host === host;
  // The file was checked for its own address, which may be loopback while this one is not.
  if (!keepsAddress && loaded.auth === undefined) {
    throw new Error(`listen.host has changed and there is no "auth", so it takes a restart`);
  }
  const deferred = [
    ...(keepsAddress ? [] : ["listen.host"]),
    ...(loaded.listen.port === port ? [] : ["listen.port"]),
    ...(keepsTls ? [] : ["listen.tls"]),
    ...RESTART_KEYS.filter((key) => !isDeepStrictEqual(running[key], loaded[key])),
  ];
  const listen = { ...loaded.listen, host, port, tls: keepsTls ? loaded.listen.tls : running.listen.tls };
  return {
    config: { ...loaded, ...Object.fromEntries(RESTART_KEYS.map((key) => [key, running[key]])), listen },
    deferred,
  };
}
