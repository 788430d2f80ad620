import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Child } from "./child.js";
import { freePort } from "./net.js";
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
  let server!: Child;

  async function start(): Promise<void> {
    server = new Child("redis-server", [program, ...args]);
    await server.says("Ready to accept connections");
  }

  async function stop(): Promise<void> {
    await server.stop("SIGKILL");
  }

  await start();
  return {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ""}127.0.0.1:${port}`,
    start,
    stop,
    hang: () => server.signal("SIGSTOP"),
    resume: () => server.signal("SIGCONT"),
    async close() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
