import { isDeepStrictEqual } from "node:util";
import type { Config } from "../config/config.js";
import { explain } from "../config/reader/issue.js";
import { ServerEntriesError, type LoadedConfig } from "../config/load.js";
import type { Timer } from "../util/clock.js";
import { ConfigWatcher } from "./config-watcher.js";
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
  #retry: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly load: () => LoadedConfig,
    private readonly applied: (config: Config) => void,
  ) {
    this.#watcher = new ConfigWatcher(runtime.services.clock, () => this.reload());
    this.#watcher.watch(runtime.generation.config.files);
  }

  /** `reported` is an error that need not be logged again. */
  reload(reported?: string): ReloadResult {
    this.#retry?.cancel();
    const { runtime } = this;
    const { log, secrets, activity, clock, gatewayStats } = runtime.services;
    const running = runtime.generation.config;
    if (activity.isDraining) return { ok: false, error: "The gateway is shutting down" };
    this.#watcher.watch(running.files);
    try {
      const { loaded, mistakes } = this.#load(running);
      secrets.learn(loaded.config.secrets);
      const { config, deferred } = reconcile(running, loaded.config);
      if (!isDeepStrictEqual(config.files, running.files)) this.#watcher.watch(config.files);
      runtime.swap(config);
      this.applied(config);
      const notes = [
        ...loaded.warnings.map(explain),
        ...deferred.map((key) => `${key} has changed, which takes a restart`),
      ];
      for (const note of notes) log.warn(note);
      if (mistakes === undefined) {
        gatewayStats.reloadApplied();
        log.info("config reloaded");
        return { ok: true, notes: notes.map(secrets.redact) };
      }
      // This needs no retry, as the files that the entries name are watched, present or not.
      const error = secrets.redact(mistakes);
      gatewayStats.reloadFailed(error);
      log.error(`config reloaded in part\n${error}`);
      return { ok: false, error };
    } catch (cause) {
      const error = secrets.redact((cause as Error).message);
      if (error !== reported) {
        gatewayStats.reloadFailed(error);
        log.error(`config not reloaded; the last good one is still serving\n${error}`);
      }
      this.#retry = clock.after(RETRY_MS, () => this.reload(error));
      return { ok: false, error };
    }
  }

  close(): void {
    this.#retry?.cancel();
    this.#watcher.close();
  }

  #load(running: Config): { loaded: LoadedConfig; mistakes?: string } {
    try {
      return { loaded: this.load() };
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
