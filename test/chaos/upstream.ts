import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Child } from "../kit/child.js";
import type { Era } from "../kit/messages.js";
import { freePort } from "../kit/net.js";
import type { Stage } from "../kit/stage.js";

const MAIN = join(import.meta.dirname, "upstream-main.js");
/** For the journal and the faults. A confined process may write it, as its `env` names it. */
const FOLDER = "upstreams";

/** HTTP of either era, or legacy stdio. */
export const KINDS = ["modern", "legacy", "stdio"] as const;
export type Kind = (typeof KINDS)[number];

export const FAULTS = ["kill", "hang", "flood"] as const;

/** What every process of one upstream does until a time. It is a file, so it reaches the gateway's children too. */
export interface Fault {
  readonly kind: (typeof FAULTS)[number];
  readonly until: number;
}

/** What a call does in place of its work: draws HTTP 500, is never answered, or hangs the whole process. */
export type Mischief = "break" | "hold" | "freeze";

export interface Settings {
  readonly name: string;
  readonly era: Era;
  /** Where each call's query is written before it runs, so that the note outlasts a kill. */
  readonly journal?: string | undefined;
  readonly faultFile?: string | undefined;
  /** Absent on stdio. */
  readonly port?: number | undefined;
}

interface Traits {
  readonly name?: string;
  readonly keepsJournal?: boolean;
  readonly isFaulty?: boolean;
}

/** An upstream, which this starts if it is HTTP and the gateway starts if it is stdio. */
export class UpstreamProcess {
  readonly name: string;
  readonly #command: readonly [string, ...string[]];
  #child: Child | undefined;

  private constructor(
    private readonly stage: Stage,
    private readonly settings: Settings,
  ) {
    this.name = settings.name;
    const command = [process.execPath, MAIN, JSON.stringify(settings)] as const;
    // What a faulty upstream burns in starting and flooding would be another machine's time.
    this.#command = settings.faultFile ? ["nice", "-n", "10", ...command] : command;
  }

  static async launch(
    stage: Stage,
    kind: Kind,
    { name = kind, keepsJournal = true, isFaulty = false }: Traits = {},
  ): Promise<UpstreamProcess> {
    mkdirSync(join(stage.folder, FOLDER), { recursive: true });
    const upstream = new UpstreamProcess(stage, {
      name,
      era: kind === "modern" ? "modern" : "legacy",
      port: kind === "stdio" ? undefined : await freePort(),
      journal: keepsJournal ? join(stage.folder, FOLDER, "journal") : undefined,
      faultFile: isFaulty ? join(stage.folder, FOLDER, `${name}.fault`) : undefined,
    });
    await upstream.#start();
    return upstream;
  }

  /**
   * Its entry in `mcpServers`. Each result says which revision it ran under. Callers share a stdio process, which is
   * where they are likeliest to be mixed up.
   */
  entry(revision = 0): object {
    const { port } = this.settings;
    const [command, ...args] = this.#command;
    return port === undefined
      ? {
          command,
          args,
          isolation: "shared",
          env: { REVISION: String(revision), FOLDER: join(this.stage.folder, FOLDER) },
        }
      : { url: `http://127.0.0.1:${port}/mcp`, headers: { "X-Revision": String(revision) } };
  }

  async suffer(kind: Fault["kind"], ms: number): Promise<void> {
    this.stage.write(
      `${FOLDER}/${this.name}.fault`,
      JSON.stringify({ kind, until: Date.now() + ms } satisfies Fault),
    );
    await delay(ms);
    if (kind !== "kill") return;
    await this.#child?.stop("SIGKILL");
    await this.#start();
  }

  async #start(): Promise<void> {
    if (this.settings.port === undefined) return;
    this.#child = this.stage.start(this.name, this.#command);
    await this.#child.says("listening");
  }
}

export function entriesOf(upstreams: readonly UpstreamProcess[]): Record<string, object> {
  return Object.fromEntries(upstreams.map((upstream) => [upstream.name, upstream.entry()]));
}

/** The query of each call that ran, once for each time that it did. */
export function readRuns(stage: Stage): string[] {
  return readFileSync(join(stage.folder, FOLDER, "journal"), "utf8")
    .split("\n")
    .slice(0, -1);
}
