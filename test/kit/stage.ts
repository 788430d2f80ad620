import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { Child } from "./child.js";
import type { Options } from "./command.js";
import { GatewayProcess, writeWhole } from "./gateway-process.js";

/** The folder and the processes of one chaos scenario or one row of limits. */
export class Stage {
  isClosed = false;
  readonly folder = mkdtempSync(join(tmpdir(), "manifold-stage-"));
  readonly #children: Child[] = [];
  readonly #cleanups: (() => unknown)[] = [];

  constructor(readonly options: Options) {}

  /** The end of what each process has printed. */
  get output(): string {
    return this.#children.map(({ output }) => output).join("");
  }

  scaled(full: number, least: number): number {
    return Math.max(least, Math.round(full * this.options.scale));
  }

  write(name: string, text: string): string {
    return writeWhole(join(this.folder, name), text);
  }

  start(name: string, command: readonly string[]): Child {
    return this.#adopt(new Child(name, command));
  }

  startGateway(name: string, config: object, nodeFlags?: readonly string[]): Promise<GatewayProcess> {
    const { folder, options } = this;
    const onStart = (child: Child): Child => this.#adopt(child);
    return new GatewayProcess(config, { folder, name, dist: options.dist, nodeFlags, onStart }).start();
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #adopt(child: Child): Child {
    if (this.isClosed) {
      child.signal("SIGKILL");
      throw new Error("the scenario is over");
    }
    this.#children.push(child);
    this.defer(() => child.stop());
    return child;
  }
}

/** Lends a new stage, and clears it away afterwards or on a signal. */
export async function onStage<T>(options: Options, play: (stage: Stage) => Promise<T>): Promise<T> {
  const stage = new Stage(options);
  const interrupt = (signal: NodeJS.Signals): void =>
    void stage.close().then(() => process.exit(128 + constants.signals[signal]));
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await play(stage);
  } finally {
    await stage.close();
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}
