import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import net, { type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { needs } from "./programs.js";

export interface TestRedis {
  readonly url: string;
  /** Kills the server. What it had confirmed is there again after `start`. */
  stop(): Promise<void>;
  start(): Promise<void>;
  /** Freezes the server: its connections stay open, and nothing is answered. */
  hang(): void;
  resume(): void;
  close(): Promise<void>;
}

export interface RedisOptions {
  readonly password?: string;
  /** More lines of redis.conf. */
  readonly config?: Readonly<Record<string, string | readonly string[]>>;
}

/** A real `redis-server`, from PATH, on a free loopback port. */
export async function startRedis({ password, config }: RedisOptions = {}): Promise<TestRedis> {
  const program = needs("redis-server");
  const folder = mkdtempSync(join(tmpdir(), "manifold-redis-"));
  const port = await freePort();
  const settings = { port, bind: "127.0.0.1", dir: folder, save: "", appendonly: "yes", appendfsync: "no" };
  const args = Object.entries({ ...settings, ...config, requirepass: password ?? "" }).flatMap(
    ([name, value]) => [`--${name}`, ...[value].flat().map(String)],
  );
  let server: ChildProcess | undefined;

  function start(): Promise<void> {
    const child = (server = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] }));
    let output = "";
    return new Promise((resolve, reject) => {
      child.on("error", reject).on("close", () => reject(new Error(`redis-server ended:\n${output}`)));
      child.stdout.on("data", (chunk: Buffer) => {
        output += chunk.toString();
        if (output.includes("Ready to accept connections")) resolve();
      });
    });
  }

  async function stop(): Promise<void> {
    if (server?.kill("SIGKILL")) await once(server, "exit");
    server = undefined;
  }

  await start();
  return {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ""}127.0.0.1:${port}`,
    start,
    stop,
    hang: () => void server?.kill("SIGSTOP"),
    resume: () => void server?.kill("SIGCONT"),
    async close() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export async function freePort(): Promise<number> {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
