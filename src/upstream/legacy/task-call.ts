import type { Timer } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import type { Answer } from "../../protocol/jsonrpc.js";
import { withMeta } from "../../protocol/mcp.js";
import { cancelled, complete, type Outcome } from "../../protocol/outcome.js";
import type { AdapterSetup } from "../adapter.js";
import type { JsonRpcConnection } from "../json-rpc-connection.js";
import type { RunningCall } from "./running-call.js";

const RELATED_TASK = "io.modelcontextprotocol/related-task";

/** Says which task of 2025-11-25 a message belongs to. */
function taskMarkOf(params: Json): Json | undefined {
  return params.get("_meta")?.get(RELATED_TASK);
}

export function withoutTaskMark(holder: Json): Json {
  return withMeta(holder, { [RELATED_TASK]: undefined });
}

/** An answer belongs to the same task as its question. */
export function withTaskMarkOf(question: Json, answer: Answer): Answer {
  return answer.result
    ? { result: withMeta(answer.result, { [RELATED_TASK]: taskMarkOf(question) }) }
    : answer;
}

function taskIdIn(created: Outcome): string | undefined {
  return created.kind === "complete" ? created.result.get("task")?.get("taskId")?.string : undefined;
}

type Send = (running: RunningCall, method: string, params: Json, id?: number) => Promise<Outcome>;

/** Runs tools that insist on the experimental tasks of 2025-11-25 as ordinary calls. */
export class TaskCalls {
  readonly areOffered: boolean;
  readonly #byTask = new Map<string | undefined, RunningCall>();
  readonly #byProgressToken = new Map<number, RunningCall>();

  /** `capability` is the server's `tasks`. */
  constructor(
    private readonly connection: JsonRpcConnection,
    private readonly setup: AdapterSetup,
    private readonly capability: Json | undefined,
    private readonly send: Send,
  ) {
    this.areOffered = capability?.get("requests")?.get("tools")?.get("call")?.isObject ?? false;
  }

  /** The call whose task a message belongs to. */
  owning(params: Json): RunningCall | undefined {
    return this.#byTask.size > 0 ? this.#byTask.get(taskMarkOf(params)?.get("taskId")?.string) : undefined;
  }

  /** A task's progress comes under the token of the request that created it. */
  progressed(params: Json): void {
    const token = params.get("progressToken");
    const running = this.#byProgressToken.get(Number(token?.number ?? token?.string));
    running?.call.emit({ kind: "progress", params: withoutTaskMark(params) });
  }

  async run(running: RunningCall, params: Json): Promise<Outcome> {
    if (running.call.cancellation.reason) return cancelled(false);
    const id = this.connection.nextId();
    this.#byProgressToken.set(id, running);
    const created = await this.#create(running, params, id);
    const taskId = taskIdIn(created);
    const outcome = taskId === undefined ? created : await this.#resultOf(running, taskId);
    this.#byProgressToken.delete(id);
    return outcome;
  }

  /** Only `tasks/cancel` can stop a task, so a request that is given up is left to say which task it made. */
  #create(running: RunningCall, params: Json, id: number): Promise<Outcome> {
    const { clock, config } = this.setup;
    const creating = this.send(running, "tools/call", params.with({ task: {} }), id);
    return new Promise((resolve) => {
      void creating.then(resolve);
      running.stop = () => {
        resolve(cancelled(true));
        const timer = clock.after(config.timeoutMs, () => this.connection.fail(id, cancelled(true)));
        void creating.then((created) => {
          timer.cancel();
          this.#cancel(taskIdIn(created));
        });
      };
    });
  }

  async #resultOf(running: RunningCall, taskId: string): Promise<Outcome> {
    const { clock, config } = this.setup;
    // A task need not report progress, so one that still answers for itself counts as alive.
    let timer: Timer;
    const poll = (): void => {
      timer = clock.after(config.timeoutMs / 2, poll);
      void this.#ask("tasks/get", taskId).then(
        ({ kind }) => kind === "complete" && running.call.emit({ kind: "alive" }),
      );
    };
    timer = clock.after(config.timeoutMs / 2, poll);
    this.#byTask.set(taskId, running);
    const outcome = await this.send(running, "tasks/result", Json.of({ taskId }));
    this.#byTask.delete(taskId);
    timer.cancel();
    if (outcome.kind === "complete") return complete(withoutTaskMark(outcome.result));
    if (outcome.kind === "error") return { ...outcome, status: undefined };
    if (outcome.kind !== "failed") return outcome;
    this.#cancel(taskId);
    // The task was created, so nothing that went wrong since makes the call safe to repeat.
    return { ...outcome, sent: true, status: undefined };
  }

  #cancel(taskId: string | undefined): void {
    if (taskId !== undefined && this.capability?.get("cancel")) void this.#ask("tasks/cancel", taskId);
  }

  #ask(method: string, taskId: string): Promise<Outcome> {
    return this.connection.ask({
      method,
      params: Json.of({ taskId }),
      timeoutMs: this.setup.config.timeoutMs,
    });
  }
}
