import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child } from "./child.js";
import { cliIn, DIST } from "./paths.js";
import { forThisMachine } from "./programs.js";
import { vitest } from "./runner.js";

export interface GatewayProcessOptions {
  /** Where its config and its data go, under its name. */
  readonly folder: string;
  readonly name?: string;
  readonly dist?: string;
  readonly node?: string;
  readonly nodeFlags?: readonly string[];
  /** Sees each process before it has printed anything. */
  readonly onStart?: (child: Child) => void;
}

/** Writes by a rename, so that no reader sees half. Gives the path. */
export function writeWhole(path: string, text: string): string {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
  return path;
}

/** The built `serve` command. It stops when the test ends. */
export class GatewayProcess {
  child!: Child;
  /** Chosen at the first start, and kept for the others. */
  port = 0;
  readonly file: string;
  readonly #name: string;

  constructor(
    config: object,
    private readonly options: GatewayProcessOptions,
  ) {
    this.#name = options.name ?? "gateway";
    this.file = join(options.folder, `${this.#name}.json`);
    this.#configure(config);
  }

  get origin(): string {
    return `http://127.0.0.1:${this.port}`;
  }

  get url(): string {
    return `${this.origin}/mcp`;
  }

  async start(): Promise<this> {
    const { dist = DIST, node = process.execPath, nodeFlags = [], onStart } = this.options;
    const serve = [cliIn(dist), "serve", "--config", this.file, "--port", String(this.port)];
    const child = (this.child = new Child(this.#name, [node, ...nodeFlags, ...serve]));
    vitest?.onTestFinished(async () => {
      await child.stop("SIGKILL");
    });
    onStart?.(child);
    this.port = Number(/listening on [^\s"]+:(\d+)/.exec(await child.says("listening on"))![1]);
    return this;
  }

  async reload(config: object, by: "signal" | "watcher"): Promise<void> {
    const reloaded = this.child.says("config reloaded");
    this.#configure(config);
    if (by === "signal") this.child.signal("SIGHUP");
    await reloaded;
  }

  #configure(config: object): void {
    writeWhole(
      this.file,
      JSON.stringify({ dataDir: join(this.options.folder, this.#name), ...forThisMachine(config) }),
    );
  }
}
