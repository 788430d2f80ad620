import assert from "node:assert/strict";
import http from "node:http";
import type { GatewayProcess } from "../kit/gateway-process.js";
import { CALLERS, keyOf, KEYS } from "../kit/keep-alive-host.js";
import type { Era } from "../kit/messages.js";
import type { Stage } from "../kit/stage.js";
import { waitFor } from "../kit/wait.js";
import { textOf } from "./checks.js";
import { Client } from "./client.js";
import { Meter, type Cost } from "./meter.js";
import { Mock, type Script } from "./mock.js";

const ADMIN = CALLERS.at(-1)!;
const AUTH = { keys: KEYS, admins: [`key:${ADMIN}`] };

type Config = Readonly<Record<string, unknown>>;

export interface Scene {
  /** The era and the script of `a`, the upstream that is tried. */
  readonly era?: Era;
  readonly script?: Script;
  /** Its settings, or with `command` its whole entry. */
  readonly server?: Config;
  /** Other servers' whole entries. */
  readonly servers?: Config;
  /** More names for it. */
  readonly aliases?: readonly string[];
  /** Without keys, all hosts are one caller, who may use all of a limit. */
  readonly hasKeys?: boolean;
  readonly config?: Config;
}

/** One gateway under a cap on memory, with the upstream that a row tries and one that must not suffer. */
export class Trial {
  gateway!: GatewayProcess;
  upstream!: Mock;
  readonly #other = new Mock("modern");
  readonly #agent = new http.Agent({ keepAlive: true });
  #meter: Meter | undefined;

  /** `setting` is the path and the value of the limit, unless it is left at its default. */
  constructor(
    readonly stage: Stage,
    private readonly memoryMiB: number,
    private readonly setting: readonly [string, number] | undefined,
  ) {}

  async start({
    era = "modern",
    script,
    server = {},
    servers,
    aliases = [],
    hasKeys,
    config,
  }: Scene = {}): Promise<void> {
    this.upstream = new Mock(era, script);
    const entry = server.command ? server : { ...(await this.upstream.listen()), ...server };
    const mcpServers = {
      ...Object.fromEntries(["a", ...aliases].map((name) => [name, entry])),
      ...servers,
      other: await this.#other.listen(),
    };
    const whole = { mcpServers, auth: hasKeys ? AUTH : undefined, ...config };
    this.gateway = await this.stage.startGateway(
      "gateway",
      this.setting ? withValue(whole, this.setting[0].split("."), this.setting[1]) : whole,
      [`--max-old-space-size=${this.memoryMiB / 2}`],
    );
    this.#meter = new Meter(this.gateway, this.memoryMiB);
  }

  /** A clean stop, which writes all that is due, and a new start. */
  async restart<T>(meanwhile: () => T): Promise<T> {
    assert.equal(await this.gateway.child.stop("SIGTERM"), 0);
    const outcome = meanwhile();
    await this.gateway.start();
    return outcome;
  }

  /** A host that has not begun a session. */
  client(era: Era, caller = 0, path = "/mcp"): Client {
    return new Client(this.gateway.origin + path, this.#agent, era, CALLERS[caller]!);
  }

  host(era: Era = "modern", caller = 0, path?: string): Promise<Client> {
    return this.client(era, caller, path).open();
  }

  /** Another caller, on another upstream. */
  async servesOthers(): Promise<void> {
    assert.equal(textOf(await this.client("modern", 1).call({}, "other__work")), "done");
  }

  /** As an admin. With a body, it is a POST. */
  async fetch(path: string, body?: string): Promise<string> {
    const headers = {
      authorization: `Bearer ${keyOf(ADMIN)}`,
      "content-type": "application/json",
      origin: this.gateway.origin,
    };
    const response = await fetch(
      this.gateway.origin + path,
      body ? { method: "POST", headers, body } : { headers },
    );
    assert.equal(response.status, 200, `${path} answered ${response.status}`);
    return response.text();
  }

  /** The sum of the samples that begin so. */
  async metric(prefix: string): Promise<number> {
    const samples = (await this.fetch("/metrics"))
      .split("\n")
      .filter((line) => line.startsWith(`manifold_${prefix}`));
    return samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }

  untilUsed(pool: string, used: number): Promise<void> {
    return waitFor(
      `${pool} to hold ${used}`,
      async () => (await this.metric(`pool_used{pool="${pool}"`)) === used,
    );
  }

  close(): Cost | undefined {
    const cost = this.#meter?.stop();
    this.#agent.destroy();
    for (const mock of [this.upstream, this.#other]) void mock?.stop();
    return cost;
  }
}

function withValue(config: Config, [key, ...rest]: readonly string[], value: number): Config {
  return {
    ...config,
    [key!]: rest.length > 0 ? withValue((config[key!] ?? {}) as Config, rest, value) : value,
  };
}
