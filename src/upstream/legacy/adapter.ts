import { randomUUID } from "node:crypto";
import type { Call } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import * as mcp from "../../protocol/mcp.js";
import type { HostChange, Topic } from "../../protocol/notice.js";
import {
  asFailure,
  cancelled,
  complete,
  failure,
  type Failure,
  type Outcome,
} from "../../protocol/outcome.js";
import { capabilitiesOf, ROOTS } from "../../protocol/profile.js";
import { ANNOUNCED_TTL_MS, emptyList, progressToken, relayAnnouncement, wasTurnedAway } from "../adapter.js";
import type { Adapter, AdapterSetup, SignOfLoss } from "../adapter.js";
import { Audience } from "../audience.js";
import { ownExtensionsFor } from "../own-extensions.js";
import type { PendingRequest, JsonRpcConnection } from "../json-rpc-connection.js";
import { Questions } from "./questions.js";
import { RunningCall } from "./running-call.js";
import { TaskCalls } from "./task-call.js";
import { ifUndeclared } from "./undeclared.js";
import { UrlElicitations } from "./url-elicitations.js";

const UNANNOUNCED_TTL_MS = 30_000;
/** Errors that speak of the request, and so show that the server has read it. */
const ABOUT_REQUEST: readonly unknown[] = [
  rpc.INVALID_PARAMS,
  rpc.INTERNAL_ERROR,
  mcp.LEGACY_RESOURCE_NOT_FOUND,
  mcp.LEGACY_URL_REQUIRED,
];

class LegacyCallRequest implements PendingRequest {
  readonly modern = false;

  constructor(
    readonly id: number,
    readonly method: string,
    readonly running: RunningCall,
    readonly settle: (outcome: Outcome) => void,
  ) {}

  get call(): Call {
    return this.running.call;
  }
}

/** The upstream's `initialize` result, if it speaks the legacy era. */
export async function probeLegacy(
  connection: JsonRpcConnection,
  { profile, config }: Pick<AdapterSetup, "profile" | "config">,
): Promise<Json | Failure> {
  const capabilities = ownExtensionsFor(config)(capabilitiesOf(profile)).with({
    roots: profile & ROOTS ? { listChanged: true } : undefined,
  });
  const params = Json.of({ protocolVersion: mcp.LEGACY_VERSIONS[0], capabilities, clientInfo: mcp.IDENTITY });
  const outcome = await connection.ask({
    method: "initialize",
    params,
    timeoutMs: config.connectTimeoutMs,
    setting: "connectTimeoutMs",
  });
  if (outcome.kind !== "complete") return asFailure(outcome, "initialize");
  const version = outcome.result.get("protocolVersion")?.string ?? "";
  if (mcp.LEGACY_VERSIONS.includes(version)) return outcome.result;
  return failure("rejected", `it speaks protocol version "${version.slice(0, 40)}", which is not supported`);
}

export class LegacyAdapter implements Adapter {
  readonly era = "legacy";
  readonly #capabilities: Json;
  readonly #version: string;
  /** Put before the cursors of this session, which mean nothing in another. */
  readonly #cursorMark = randomUUID();
  readonly #audience: Audience<RunningCall>;
  readonly #questions: Questions;
  readonly #tasks: TaskCalls;
  #urls: UrlElicitations | undefined;
  /** Whether the upstream has a way to announce changes just now. */
  #listening: boolean;
  #started = false;
  #logLevel: mcp.LogLevel | undefined;
  #settingLevel: Promise<unknown> | undefined;

  private constructor(
    readonly connection: JsonRpcConnection,
    private readonly setup: AdapterSetup,
    private readonly greeting: Json,
  ) {
    this.#capabilities = greeting.get("capabilities") ?? Json.EMPTY;
    this.#version = greeting.get("protocolVersion")!.string!;
    this.#listening = !connection.transport.listen;
    this.#audience = new Audience(setup.clock);
    this.#questions = new Questions(connection, this.#audience, setup, this.#version);
    this.#tasks = new TaskCalls(connection, setup, this.#capabilities.get("tasks"), (...request) =>
      this.#send(...request),
    );
    connection.handlers = {
      request: (request, pending) => this.#asked(request, this.#callNamedBy(request.params, pending)),
      notification: (notification, pending) => this.#notified(notification, pending),
      listening: (open, reason) => this.#streamChanged(open, reason),
      closed: (reason) => setup.events.closed(reason),
    };
  }

  static async start(
    connection: JsonRpcConnection,
    setup: AdapterSetup,
    greeting: Json,
  ): Promise<LegacyAdapter> {
    const adapter = new LegacyAdapter(connection, setup, greeting);
    connection.transport.agree?.(adapter.#version);
    await connection.notify("notifications/initialized");
    await connection.transport.listen?.();
    adapter.#started = true;
    return adapter;
  }

  call(call: Call): Promise<Outcome> {
    if (call.method === mcp.DISCOVER) return Promise.resolve(this.#describe());
    const list = mcp.LIST_BY_METHOD.get(call.method);
    if (list) return this.#list(list, call);
    const standIn = ifUndeclared(call.method, this.#capabilities, this.#version);
    if (standIn) return Promise.resolve(standIn);
    this.#widenLogs(call.logs);
    if (!this.#settingLevel) return this.#run(call);
    return call.cancellation.race(this.#settingLevel).then(() => this.#run(call));
  }

  subscribe({ kind, name }: Topic): Promise<Outcome> {
    if (kind === "task") return Promise.resolve(failure("rejected", "it has no tasks"));
    return this.#ask("resources/subscribe", { uri: name });
  }

  unsubscribe({ kind, name }: Topic): void {
    if (kind === "resource") void this.#ask("resources/unsubscribe", { uri: name });
  }

  check(): Promise<Outcome> {
    return this.#ask("ping", {});
  }

  /** Real servers answer a session that they have lost with almost any status. */
  signOfLoss(outcome: Outcome): SignOfLoss {
    if (wasTurnedAway(outcome, [rpc.METHOD_NOT_FOUND])) return "turned_away";
    if ((outcome.kind !== "failed" && outcome.kind !== "error") || outcome.status === undefined)
      return undefined;
    if (outcome.kind === "failed")
      return outcome.status >= 300 && outcome.code !== "throttled" ? "doubtful" : undefined;
    if (rpc.errorCode(outcome.error) === rpc.METHOD_NOT_FOUND) return undefined;
    const speaksOfIt = /session|initiali[sz]/i.test(outcome.error.get("message")?.string ?? "");
    return outcome.status >= 400 || speaksOfIt || !ABOUT_REQUEST.includes(rpc.errorCode(outcome.error))
      ? "doubtful"
      : undefined;
  }

  update(change: HostChange): void {
    if (change.kind === "log_level") this.#widenLogs(change.level);
    else if (this.setup.profile & ROOTS) void this.connection.notify("notifications/roots/list_changed");
  }

  retire(): void {
    this.connection.retire();
  }

  #ask(method: string, params: object): Promise<Outcome> {
    const standIn = ifUndeclared(method, this.#capabilities, this.#version);
    if (standIn) return Promise.resolve(standIn);
    return this.connection.ask({ method, params: Json.of(params), timeoutMs: this.setup.config.timeoutMs });
  }

  #describe(): Outcome {
    const { greeting } = this;
    const description = mcp
      .withMeta(greeting, { [mcp.META_SERVER_INFO]: greeting.get("serverInfo") })
      .with({
        protocolVersion: undefined,
        serverInfo: undefined,
        ttlMs: ANNOUNCED_TTL_MS,
        cacheScope: "public",
      })
      .with({ capabilities: this.#capabilities.with({ tasks: undefined }) });
    return complete(description);
  }

  async #list(list: mcp.ListKind, call: Call): Promise<Outcome> {
    if (!mcp.declaresList(this.#capabilities, list)) return emptyList(list);
    const mark = this.#cursorMark;
    const cursor = call.params.get("cursor")?.string;
    if (cursor?.startsWith(mark) === false) return failure("rejected", "its session ended between two pages");
    const outcome = await this.#run({
      ...call,
      params: call.params.with({ cursor: cursor?.slice(mark.length) }),
    });
    if (outcome.kind !== "complete") return outcome;
    const next = outcome.result.get("nextCursor")?.string;
    const result = outcome.result.with({ nextCursor: next === undefined ? next : mark + next });
    const announces = this.#listening && this.#capabilities.get(list.feature)?.get("listChanged")?.boolean;
    const ttlMs = result.get("ttlMs") ?? (announces ? ANNOUNCED_TTL_MS : UNANNOUNCED_TTL_MS);
    return complete(result.with({ ttlMs, cacheScope: result.get("cacheScope") ?? "public" }));
  }

  /** The connection has one level for all its calls: the lowest wanted. Each host's own is applied later. */
  #widenLogs(wish: mcp.LogWish): void {
    const level = wish === "default" ? this.#logLevel && "debug" : wish;
    if (!level || mcp.wantsLog(this.#logLevel, level) || !this.#capabilities.get("logging")) return;
    this.#logLevel = level;
    const { listTimeoutMs: timeoutMs } = this.setup.config;
    const setting = this.connection.ask({
      method: "logging/setLevel",
      params: Json.of({ level }),
      timeoutMs,
      setting: "listTimeoutMs",
    });
    this.#settingLevel = setting;
    void setting.then(() => this.#settingLevel === setting && (this.#settingLevel = undefined));
  }

  #run(call: Call): Promise<Outcome> {
    const running = new RunningCall(call, this.setup);
    const round = running.round(call);
    const entry = this.#audience.add(running);
    void this.#perform(running).then((outcome) => {
      this.#audience.remove(entry, outcome.kind === "failed" && outcome.sent);
      running.finish(outcome);
    });
    return round;
  }

  async #perform(running: RunningCall): Promise<Outcome> {
    const { method, params: given, target } = running.call;
    const params = given.with({ inputResponses: undefined, requestState: undefined, task: undefined });
    const attempt = (): Promise<Outcome> =>
      target?.tool?.needsTask && this.#tasks.areOffered
        ? this.#tasks.run(running, params)
        : this.#send(running, method, params);
    const completions = this.#urls?.completions ?? 0;
    const outcome = await attempt();
    if (outcome.kind !== "error" || !this.#urlElicitations().rememberError(outcome, running.call))
      return outcome;
    // A modern host retries once the user agrees to open the URL, which is before they have finished there.
    const isRetry = given.get("inputResponses") !== undefined;
    return isRetry && (await this.#urlElicitations().completedSince(completions, running.call))
      ? attempt()
      : outcome;
  }

  #send(running: RunningCall, method: string, params: Json, id = this.connection.nextId()): Promise<Outcome> {
    if (running.call.cancellation.reason) return Promise.resolve(cancelled(false));
    const { connection } = this;
    const legacyParams = mcp.withMeta(params, {
      progressToken: progressToken(method, params, id),
      [mcp.META_VERSION]: undefined,
      [mcp.META_CLIENT_INFO]: undefined,
      [mcp.META_CAPABILITIES]: undefined,
      [mcp.META_LOG_LEVEL]: undefined,
    });
    running.stop = () => connection.cancel(id);
    const headers = this.setup.forwarding.forCall(running.call);
    return new Promise((settle) =>
      connection.start(new LegacyCallRequest(id, method, running, settle), legacyParams, headers),
    );
  }

  #urlElicitations(): UrlElicitations {
    return (this.#urls ??= new UrlElicitations(this.setup.clock));
  }

  #callNamedBy(params: Json, carrier: PendingRequest | undefined): RunningCall | undefined {
    return carrier instanceof LegacyCallRequest ? carrier.running : this.#tasks.owning(params);
  }

  #asked(request: rpc.Request, named: RunningCall | undefined): void {
    const asker = named ?? this.#audience.recipients(true).at(-1);
    if (asker) this.#urlElicitations().remember(request.params, asker.call);
    this.#questions.receive(request, named);
  }

  #notified({ method, params }: rpc.Notification, carrier: PendingRequest | undefined): void {
    if (relayAnnouncement(method, params, this.setup.events)) return;
    if (method === "notifications/progress") this.#tasks.progressed(params);
    if (method === "notifications/cancelled") this.#questions.withdraw(params.get("requestId"));
    if (method === "notifications/elicitation/complete") this.#urls?.completed(params);
    if (!mcp.isCoreNotification(method)) {
      const about = this.#callNamedBy(params, carrier) ?? this.#audience.recipients().at(-1);
      about?.call.emit({ kind: "notification", method, params });
    }
    if (method !== "notifications/message") return;
    const running =
      this.#callNamedBy(params, carrier) ?? this.#audience.recipients().findLast(({ call }) => call.logs);
    if (running) running.call.emit({ kind: "log", params });
    else if (this.#audience.isEmpty) this.setup.events.log(params);
  }

  #streamChanged(open: boolean, reason: Failure | undefined): void {
    this.#listening = open;
    if (!this.#started) return;
    if (open) this.setup.events.resumed();
    else this.setup.events.interrupted(reason);
  }
}
