import { isDeepStrictEqual } from "node:util";
import type { Config } from "../config/config.js";

export interface Reconciled {
  readonly config: Config;
  /** The settings that changed in the file, but keep their values until a restart. */
  readonly deferred: readonly string[];
}

const FIXED = ["store", "secret", "dataDir", "limits", "logLevel"] as const;

/** The loaded config, with what only a restart can change left as it is. Throws if that would be unsafe. */
export function reconcile(running: Config, loaded: Config): Reconciled {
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
    ...FIXED.filter((key) => !isDeepStrictEqual(running[key], loaded[key])),
  ];
  const listen = { ...loaded.listen, host, port, tls: keepsTls ? loaded.listen.tls : running.listen.tls };
  return {
    config: { ...loaded, ...Object.fromEntries(FIXED.map((key) => [key, running[key]])), listen },
    deferred,
  };
}
