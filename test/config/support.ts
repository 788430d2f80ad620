import { createPrivateKey } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ServerConfig } from "../../src/config/config.js";
import { loadConfig, type LoadedConfig, type LoadOptions } from "../../src/config/load.js";
import { ConfigError, type ConfigIssue } from "../../src/config/reader/issue.js";
import type { HttpEndpoint } from "../../src/net/config.js";
import { WAYS_OUT } from "../../src/sandbox/support.js";
import type { StdioConfig } from "../../src/upstream/kinds/stdio/config.js";
import { tempFolder } from "../kit/gateway.js";

export const SAMPLES = join(import.meta.dirname, "samples");
export const REPOSITORY = join(import.meta.dirname, "..", "..");
export const CERTIFICATE = readFileSync(join(SAMPLES, "localhost.crt"), "utf8");
export const CERTIFICATE_KEY = privateKey(0);

/** An Ed25519 key whose seed is one repeated byte, so that no key file is checked in. */
export function privateKey(seed: number): string {
  const key = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), Buffer.alloc(32, seed)]);
  return createPrivateKey({ key, format: "der", type: "pkcs8" })
    .export({ format: "pem", type: "pkcs8" })
    .toString();
}

export interface Setup extends Partial<LoadOptions> {
  /** The config file's path in a fresh folder. */
  readonly name?: string;
  readonly files?: Record<string, string>;
}

/** Text and bytes are saved as they are. An object gets an empty `mcpServers` if it has none. */
export function load(
  source: string | Uint8Array | object,
  setup: Setup = {},
): LoadedConfig & { folder: string } {
  const { name = "gateway.json", files, ...options } = setup;
  const folder = tempFolder();
  const isRaw = typeof source === "string" || source instanceof Uint8Array;
  const content = isRaw ? source : JSON.stringify({ mcpServers: {}, ...source }, null, 2);
  for (const [path, data] of Object.entries({ ...files, [name]: content })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), data);
  }
  return { ...loadOnAnyMachine(join(folder, name), { env: {}, ...options }), folder };
}

/** Leaves out the warning that is about a machine without Landlock, and not about the config. */
export function loadOnAnyMachine(file: string, options: LoadOptions): LoadedConfig {
  const { config, warnings } = loadConfig(file, options);
  return { config, warnings: warnings.filter(({ fix }) => fix !== WAYS_OUT) };
}

export function failure(source: string | Uint8Array | object, setup?: Setup): ConfigError {
  try {
    load(source, setup);
  } catch (error) {
    if (error instanceof ConfigError) return error;
    throw error;
  }
  throw new Error("the config loaded");
}

/** The config's one error, as "problem | fix". */
export function onlyError(source: string | Uint8Array | object, setup?: Setup): string {
  const error = failure(source, setup);
  if (error.issues.length !== 1) throw error;
  return summary(error.issues[0]!);
}

export function summary({ problem, fix }: ConfigIssue): string {
  return `${problem} | ${fix}`;
}

export function withServer(server: object): object {
  return { mcpServers: { one: server } };
}

export function loadServer(server: object, setup?: Setup): ServerConfig {
  return load(withServer(server), setup).config.servers[0]!;
}

export function loadStdio(server: object, setup?: Setup): StdioConfig {
  return loadServer({ command: "node", ...server }, setup).transport as StdioConfig;
}

export function loadHttp(server: object, setup?: Setup): HttpEndpoint {
  return loadServer({ url: "https://mcp.example.com/mcp", ...server }, setup).transport.endpoint!;
}
