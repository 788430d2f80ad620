import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { openConfig } from "../../config/load.js";
import { ConfigError } from "../../config/reader/issue.js";
import { readSecret, readStore } from "../../store/config.js";
import { generatedSecretIn, secretFileIn } from "../../store/data-dir.js";
import { openStore, type StoreOptions } from "../../store/open.js";
import { Sealer } from "../../store/sealer.js";
import type { Store } from "../../store/store.js";
import { createLog } from "../../telemetry/log.js";
import { KnownSecrets } from "../../telemetry/redact.js";
import { systemClock } from "../../util/clock.js";
import { ownPath } from "../../util/own-entries.js";

export interface StorageSettings extends StoreOptions {
  /** Empty: the generated one is used. */
  readonly secrets: readonly string[];
  /** The config, and the files that these settings were read from. */
  readonly files: readonly string[];
}

/** Where a config keeps its data. It needs none of the servers' variables. */
export function loadStorage(file: string): StorageSettings {
  const { top, dataDir } = openConfig(file, process.env);
  const [secrets, url] = [[readSecret(top) ?? []].flat(), readStore(top)];
  const { report, files } = top.context;
  if (report.errors.length > 0) throw new ConfigError(report.errors);
  const known = new KnownSecrets();
  known.learn(top.context.secrets.list());
  const log = createLog({ level: "warn", stream: process.stderr, redact: known.redact });
  return { dataDir, url, secrets, files: [resolve(file), ...files.paths], clock: systemClock, log };
}

/** Opens a store that a gateway has used, and creates none. */
export async function withStore<T>(
  settings: StorageSettings,
  work: (store: Store, sealer: Sealer, generatedSecret: string | undefined) => Promise<T>,
): Promise<T> {
  const { dataDir, url, secrets } = settings;
  const fix = 'run this as the gateway\'s user, with its config, or set "dataDir"';
  if (url === undefined && !existsSync(ownPath(dataDir, "store.mdb")))
    throw new Error(`there is no store in ${dataDir}\n  fix: ${fix}`);
  const generated = secrets.length > 0 ? undefined : generatedSecretIn(dataDir);
  if (secrets.length === 0 && !generated)
    throw new Error(`"secret" is not set, and ${secretFileIn(dataDir)} is missing\n  fix: ${fix}`);
  const store = await openStore(settings);
  try {
    return await work(store, new Sealer(generated ?? secrets), generated);
  } finally {
    await store.close();
  }
}
