import type { ServerConfig } from "../../config/config.js";
import type { Call } from "../../protocol/call.js";
import { within } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import * as mcp from "../../protocol/mcp.js";
import type { Topic } from "../../protocol/notice.js";
import { asFailure, cancelled, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import { capabilitiesOf, NO_CAPABILITIES, ROOTS } from "../../protocol/profile.js";
import {
  emptyList,
  relayAnnouncement,
  wasTurnedAway,
  type Adapter,
  type AdapterSetup,
  type SignOfLoss,
} from "../adapter.js";
import { Audience } from "../audience.js";
import { ownExtensionsFor } from "../own-extensions.js";
import type { PendingRequest, JsonRpcConnection } from "../json-rpc-connection.js";
import { isListenRequest, ListenStream } from "./listen-stream.js";
import { headersFor, ownParams, relayedParams } from "./request.js";
import { TopicStreams } from "./topic-streams.js";

/** How long the handshake waits for announcements to be switched on. */
const ACKNOWLEDGEMENT_MS = 1000;
const ORDINARY_ERRORS = [
  rpc.INVALID_PARAMS,
  rpc.METHOD_NOT_FOUND,
  mcp.HEADER_MISMATCH,
  mcp.MISSING_CAPABILITY,
];

type ModernCallRequest = PendingRequest & { readonly call: Call };

export function discover(
  connection: JsonRpcConnection,
  config: ServerConfig,
  setting: "timeoutMs" | "connectTimeoutMs" = "timeoutMs",
): Promise<Outcome> {
  const method = mcp.DISCOVER;
  return connection.ask({
    method,
    params: ownParams({}, NO_CAPABILITIES, config),
    timeoutMs: config[setting],
    setting,
    headers: headersFor(method),
    modern: true,
  });
}

function namesOurVersion(versions: Json | undefined): boolean {
  return versions?.items(100).some((version) => version.string === mcp.MODERN_VERSION) ?? false;
}

/** The upstream's description of itself, if it speaks the modern era. */
export async function probeModern(
  connection: JsonRpcConnection,
  config: ServerConfig,
): Promise<Json | Failure> {
  let outcome = await discover(connection, config, "connectTimeoutMs");
  // As while a fleet behind one URL is being upgraded.
  if (outcome.kind === "error" && namesOurVersion(outcome.error.get("data")?.get("supported"))) {
    outcome = await discover(connection, config, "connectTimeoutMs");
  }
  if (outcome.kind !== "complete") return asFailure(outcome, mcp.DISCOVER);
  if (namesOurVersion(outcome.result.get("supportedVersions"))) return outcome.result;
  return failure("rejected", `it does not offer protocol version ${mcp.MODERN_VERSION}`);
}

export class ModernAdapter implements Adapter {
  readonly era = "modern";
  readonly #audience: Audience<ModernCallRequest>;
  readonly #topics: Record<Topic["kind"], TopicStreams>;
  readonly #withOwnExtensions: (capabilities: Json) => Json;
  #capabilities: Json;
  #announcements: ListenStream | undefined;

  private constructor(
    readonly connection: JsonRpcConnection,
    private readonly setup: AdapterSetup,
    description: Json,
  ) {
    this.#capabilities = description.get("capabilities") ?? Json.EMPTY;
    this.#withOwnExtensions = ownExtensionsFor(setup.config);
    this.#audience = new Audience(setup.clock);
    this.#topics = {
      resource: new TopicStreams("resource", connection, setup),
      task: new TopicStreams("task", connection, setup),
    };
    connection.mayRespond = false;
    connection.handlers = {
      ...connection.handlers,
      notification: (notification, pending) => this.#notified(notification, pending),
      closed: (reason) => setup.events.closed(reason),
    };
  }

  static async start(
    connection: JsonRpcConnection,
    setup: AdapterSetup,
    description: Json,
  ): Promise<ModernAdapter> {
    const adapter = new ModernAdapter(connection, setup, description);
    await within(setup.clock, ACKNOWLEDGEMENT_MS, adapter.#listenForListChanges());
    return adapter;
  }

  call(call: Call): Promise<Outcome> {
    if (call.cancellation.reason) return Promise.resolve(cancelled(false));
    if (call.refusals) return Promise.resolve(hostRefused(call.refusals));
    const list = mcp.LIST_BY_METHOD.get(call.method);
    if (list && !mcp.declaresList(this.#capabilities, list)) return Promise.resolve(emptyList(list));
    const { connection } = this;
    const sharesChannel = !connection.transport.streamPerRequest;
    return new Promise((resolve) => {
      const { method } = call;
      const id = connection.nextId();
      const settle = (outcome: Outcome): void => {
        this.#audience.remove(entry, outcome.kind === "failed" && outcome.sent);
        if (method === mcp.DISCOVER && outcome.kind === "complete") this.#rediscovered(outcome.result);
        resolve(isOfUnknownType(outcome, call) ? unknownType() : outcome);
      };
      const pending: ModernCallRequest = { id, method, call, modern: true, settle };
      const entry = sharesChannel ? this.#audience.add(pending) : undefined;
      const params = relayedParams(call, id, this.#withOwnExtensions(this.#declared(call)));
      const headers = sharesChannel
        ? undefined
        : Object.assign(headersFor(method, call), this.setup.forwarding.forCall(call));
      connection.start(pending, params, headers);
      call.cancellation.onCancel(() => connection.cancel(id));
    });
  }

  subscribe({ kind, name }: Topic): Promise<Outcome> {
    return this.#topics[kind].subscribe(name);
  }

  unsubscribe({ kind, name }: Topic): void {
    this.#topics[kind].unsubscribe(name);
  }

  check(): Promise<Outcome> {
    return discover(this.connection, this.setup.config);
  }

  /** After a call is redirected, a check finds out whether the server has moved. */
  signOfLoss(outcome: Outcome, isCheck = false): SignOfLoss {
    if (wasTurnedAway(outcome, ORDINARY_ERRORS) || (isCheck && outcome.kind === "error"))
      return "turned_away";
    const status = outcome.kind === "failed" && !isCheck ? (outcome.status ?? 0) : 0;
    return status >= 300 && status < 400 ? "doubtful" : undefined;
  }

  retire(): void {
    this.#announcements?.close();
    for (const streams of Object.values(this.#topics)) streams.close();
    this.connection.retire();
  }

  #declared(call: Call): Json {
    const { host } = call;
    const own = ownCapabilities(call);
    if (!own) return capabilitiesOf(host.profile);
    return host.profile & ROOTS ? own : own.with({ roots: undefined });
  }

  #rediscovered(description: Json): void {
    const capabilities = description.get("capabilities") ?? Json.EMPTY;
    // Capabilities may depend on who asks, so a feature once seen is never given up.
    const gained = mcp.FEATURES.filter(
      (feature) => capabilities.get(feature) && !this.#capabilities.get(feature),
    );
    if (gained.length === 0) return;
    const additions = Object.fromEntries(gained.map((feature) => [feature, capabilities.get(feature)]));
    this.#capabilities = this.#capabilities.with(additions);
    void this.#listenForListChanges();
    for (const feature of gained) this.setup.events.listChanged(feature);
  }

  #listenForListChanges(): Promise<unknown> {
    const announced = mcp.FEATURES.filter(
      (each) => this.#capabilities.get(each)?.get("listChanged")?.boolean,
    );
    if (announced.length === 0) return Promise.resolve();
    const filter = Object.fromEntries(announced.map((feature) => [`${feature}ListChanged`, true]));
    const { events } = this.setup;
    this.#announcements?.close();
    return new Promise((started) => {
      this.#announcements = new ListenStream(this.connection, this.setup, filter, {
        started,
        interrupted: (reason) => events.interrupted(reason),
        resumed: () => events.resumed(),
      });
    });
  }

  #notified({ method, params }: rpc.Notification, carrier: PendingRequest | undefined): void {
    const { events } = this.setup;
    const bare = mcp.withMeta(params, { [mcp.META_SUBSCRIPTION]: undefined });
    const pending = carrier ?? this.connection.pending(params.get("_meta")?.get(mcp.META_SUBSCRIPTION));
    const listen = isListenRequest(pending) ? pending : undefined;
    if (relayAnnouncement(method, bare, events, listen?.names)) return;
    switch (method) {
      case "notifications/message": {
        const call = (carrier ?? this.#audience.recipients().findLast((each) => each.call.logs))?.call;
        return call?.emit({ kind: "log", params });
      }
      case "notifications/tasks": {
        const name = params.get("taskId")?.string;
        return name === undefined ? undefined : events.updated({ kind: "task", name }, bare, listen?.names);
      }
      case "notifications/subscriptions/acknowledged":
        return listen?.acknowledge(params.get("notifications") ?? Json.EMPTY);
      case "notifications/cancelled": {
        const ended = this.connection.pending(params.get("requestId"));
        if (isListenRequest(ended))
          this.connection.fail(ended.id, failure("rejected", "it ended the subscription"));
        return;
      }
      default:
        if (mcp.isCoreNotification(method)) return;
        (carrier ?? this.#audience.recipients().at(-1))?.call?.emit({ kind: "notification", method, params });
    }
  }
}

/** Only a host that declared its own extensions to this server can know a type that the gateway does not. */
function isOfUnknownType(outcome: Outcome, call: Call): boolean {
  if (outcome.kind === "task") return call.method !== "tools/call";
  const type = outcome.kind === "complete" ? outcome.result.get("resultType") : undefined;
  if (!type || type.string === "complete") return false;
  const isOwn = (name: string): boolean => name !== mcp.TASKS_EXTENSION && name !== mcp.APPS_EXTENSION;
  return !type.isString || ownCapabilities(call)?.get("extensions")?.findKey(isOwn) === undefined;
}

function unknownType(): Failure {
  return failure("broken_reply", "its result has a resultType that this request cannot have", { sent: true });
}

/** A host that addresses this server alone may use extensions that the gateway knows nothing of. */
function ownCapabilities({ host, params, method }: Call): Json | undefined {
  const isUncached = host.endpoint !== undefined && method !== "resources/read";
  return isUncached ? params.get("_meta")?.get(mcp.META_CAPABILITIES) : undefined;
}

/** The modern era has no way to tell a server that its question failed: the call is just not repeated. */
function hostRefused(refusals: ReadonlyMap<string, Json>): Failure {
  const reasons = [...refusals.values()].map((error) => error.get("message")?.string).join("; ");
  return failure("unanswered", `it asked a question that the host did not answer (${reasons})`, {
    sent: true,
  });
}
