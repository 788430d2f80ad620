import { once } from "node:events";
import { connect, isIPv6 } from "node:net";
import { ConfigError } from "../../config/reader/issue.js";
import { openConfig } from "../../config/load.js";
import { LISTEN } from "../../downstream/http/config.js";

const CONNECT_MS = 2_000;
const LOOPBACK_FOR: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

export const DEFAULT_URL = `http://${LISTEN.shape.host.parse(undefined)}:${LISTEN.shape.port.parse(undefined)}`;

/**
 * Where the config listens, unless nothing there takes a connection and it has a `publicUrl`. It reads `listen`
 * alone, so that the rest may be broken, or need secrets that this user does not have.
 */
export async function listenUrlIn(file: string, env: NodeJS.ProcessEnv): Promise<string> {
  const { top } = openConfig(file, env);
  const { report } = top.context;
  const unrelated = new Set(report.errors);
  const listen = top.section("listen", LISTEN);
  const written = listen.get("host").replace(/^\[(.*)\]$/, "$1");
  const host = LOOPBACK_FOR[written] ?? written;
  const port = listen.get("port");
  // A certificate is for the public name.
  const isPublic = listen.has("publicUrl") && (listen.has("tls") || !(await isListening(host, port)));
  const publicUrl = isPublic ? listen.find("publicUrl") : undefined;
  const errors = report.errors.filter((error) => !unrelated.has(error));
  if (errors.length > 0) throw new ConfigError(errors);
  if (port === 0 && !publicUrl)
    throw new Error("listen.port is 0, so the config does not say where the gateway is\n  fix: give --url");
  return (
    publicUrl ?? `${listen.has("tls") ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}:${port}`
  );
}

async function isListening(host: string, port: number): Promise<boolean> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(CONNECT_MS) });
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
