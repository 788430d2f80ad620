import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { onTestFinished } from "vitest";
import type { Layer } from "../../src/index.js";
import { createGateway } from "../../src/gateway/gateway.js";
import { systemClock, type Clock } from "../../src/util/clock.js";
import { forThisMachine } from "./programs.js";

/** For tests that need distinct callers. Each one's key is `<name>-key`. */
export const AUTH = { keys: ["alice", "bob", "carol"].map((name) => ({ name, key: `${name}-key` })) };

export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "manifold-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function writeConfig(config: object, folder = tempFolder()): string {
  const file = join(folder, "gateway.config.json");
  writeFileSync(file, JSON.stringify({ dataDir: join(folder, "data"), ...forThisMachine(config) }));
  return file;
}

export interface GatewayOptions {
  clock?: Clock;
  layers?: Layer[];
  env?: NodeJS.ProcessEnv;
  /** Give the same folder and port twice to restart a gateway. */
  folder?: string;
  port?: number;
  /** Set to false when an upstream is not going to answer. */
  awaitDiscovery?: boolean;
}

/** A gateway in this process, on a real port, from a real config file. It stops when the test ends. */
export async function runGateway(settings: object, options: GatewayOptions = {}) {
  const { clock = systemClock, folder = tempFolder(), port = 0, awaitDiscovery = true } = options;
  const env = { ...process.env, ...options.env };
  const file = writeConfig(settings, folder);
  const logs: Record<string, any>[] = [];
  const stream = new Writable({
    write(line, _encoding, done) {
      if (line.length > 0) logs.push(JSON.parse(String(line)));
      done();
    },
  });
  const gateway = await createGateway(
    { config: file, layers: options.layers, log: stream },
    { clock, env, port },
  );
  onTestFinished(() => gateway.close({ drain: false }));
  const url = await gateway.listen();
  if (awaitDiscovery) await gateway.discovered;
  const reconfigure = (changed: object) => (writeConfig(changed, folder), gateway.reload());
  return {
    ...gateway,
    stop: gateway.close,
    reconfigure,
    file,
    url,
    origin: new URL(url).origin,
    port: Number(new URL(url).port),
    folder,
    logs,
  };
}
