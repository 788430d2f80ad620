import type { HostListener } from "../../catalog/listeners.js";
import { ignore, type Host } from "../../protocol/call.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import { within } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { listChangedMethod, withMeta, type Feature, type LogWish } from "../../protocol/mcp.js";
import type { Watch } from "../../protocol/notice.js";
import { cancelled, complete, failure, type Failure, type Outcome } from "../../protocol/outcome.js";
import { covers, profileToAnswer } from "../../protocol/profile.js";
import { logNotification, questionFor } from "../messages.js";
import { RunningRequests } from "../running-requests.js";
import type { Reply, GatewayService, WatchReason } from "../service.js";
import { tooManySubscriptions } from "../failures.js";
import { WITHDRAWN, type OpenQuestion, type OpenQuestions, type SendToHost } from "./open-questions.js";
import { whyNoRoom } from "../subscription-quota.js";
import { fitQuestion } from "./older-questions.js";
import type { SessionChange, SessionRecord } from "./session-records.js";

/** A host may open several streams. Past this many, the oldest is taken to be dead. */
const MAX_STREAMS = 4;
const SUBSCRIBE_MS = 60_000;

/** Passes a session's changes to other replicas, and keeps them for after a restart. */
export interface SessionSync {
  share(session: string, callerId: string, change: SessionChange): Promise<Failure | undefined>;
  tell(session: string, message: SessionMessage): void;
}

export type SessionMessage =
  { readonly cancel: Json } | { readonly answer: Json } | { readonly hasStream: true };

/** What serving a legacy host's message needs, whether or not it has a session. */
export type LegacyHost = Pick<
  Session,
  | "version"
  | "logs"
  | "features"
  | "requests"
  | "send"
  | "askOn"
  | "answered"
  | "cancel"
  | "subscribe"
  | "change"
> & { readonly host: Host; readonly questions: Pick<OpenQuestions, "hasRoom"> };

/** What the gateway holds for one legacy host. All of it can be dropped and built again from the session id. */
export class Session implements HostListener {
  logs: LogWish = "default";
  /** The lists that the host was told of. For a session that is rebuilt, those that it would be told of. */
  features: readonly Feature[];
  lastUsed: number;
  readonly requests = new RunningRequests();
  /** Oldest first, each with what ends it. */
  #streams: { readonly reply: Reply; readonly end: () => void }[] = [];
  #watches: Map<string, Watch> | undefined;
  /** Changes announced while no stream was open, without repeats: to lists, and to resources by URI. */
  #missedLists: Set<Feature> | undefined;
  #missedUpdates: Map<string | undefined, Json> | undefined;

  constructor(
    private readonly service: GatewayService,
    readonly questions: OpenQuestions,
    /** As it came with its last request. */
    public host: Host & { readonly session: string },
    readonly version: string,
    private readonly sync?: SessionSync,
  ) {
    this.features = service.featuresFor(host);
    this.lastUsed = service.clock.monotonic();
    service.listeners.add(this);
    service.openSessions.hold(host.session, this);
  }

  get isBusy(): boolean {
    return this.#streams.length > 0 || !this.requests.isEmpty;
  }

  /** Sends a message that belongs to no request, on one stream only. */
  readonly send = (message: Json): boolean => this.#streams.at(-1)?.reply.send(message) ?? false;

  openStream(reply: Reply): Failure | undefined {
    const { activity, clock, openSessions } = this.service;
    const end = (): void => {
      this.#streams = this.#streams.filter((stream) => stream.reply !== reply);
      this.lastUsed = clock.monotonic();
      if (this.#streams.length === 0) openSessions.streamClosed(this.host.session);
      activity.streamClosed(end);
      reply.end(undefined);
    };
    if (this.#streams.length >= MAX_STREAMS) this.#streams[0]!.end();
    const refusal = activity.streamOpened(end, this.host.caller);
    if (refusal) return refusal;
    this.#streams.push({ reply, end });
    openSessions.streamOpened(this.host.session);
    reply.onHangUp = end;
    reply.stream();
    this.sync?.tell(this.host.session, { hasStream: true });
    const [lists, updates] = [this.#missedLists, this.#missedUpdates];
    this.#missedLists = this.#missedUpdates = undefined;
    for (const feature of lists ?? []) this.listChanged(feature);
    for (const params of updates?.values() ?? []) this.#updated(params);
    return undefined;
  }

  listChanged(feature: Feature): void {
    if (this.features.includes(feature) && !this.send(rpc.notification(listChangedMethod(feature))))
      (this.#missedLists ??= new Set()).add(feature);
  }

  log(params: Json): void {
    const message = logNotification(params, this.logs);
    if (message) this.send(message);
  }

  canAnswer(method: string, params: Json): boolean {
    const hasRoom = this.questions.hasRoom(this.host, 1);
    return (
      hasRoom && this.#streams.length > 0 && covers(this.host.profile, profileToAnswer(method, params) ?? -1)
    );
  }

  ask(method: string, params: Json, withdrawal: Cancellation): Promise<rpc.Answer> {
    const asked = this.askOn(this.send, method, params);
    withdrawal.onCancel(() => asked.withdraw(WITHDRAWN));
    return asked.answer;
  }

  askOn(send: SendToHost, method: string, given: Json): OpenQuestion {
    // The gateway takes neither progress nor a task from a host, and two servers may choose one token.
    const plain = withMeta(questionFor(this.host, given), { progressToken: undefined }).with({
      task: undefined,
    });
    const fitted = fitQuestion(method, plain, this.version);
    if (typeof fitted === "string")
      return { answer: Promise.resolve(rpc.refusal(rpc.INVALID_PARAMS, fitted)), withdraw: ignore };
    const { params, restore } = fitted;
    const asked = this.questions.ask(this.host, method, params, send);
    if (!restore) return asked;
    return {
      ...asked,
      answer: asked.answer.then((each) => (each.result ? { result: restore(each.result) } : each)),
    };
  }

  answered(response: rpc.Response): void {
    const { session } = this.host;
    if (!this.questions.answered(session, response))
      this.sync?.tell(session, { answer: rpc.response(response.id, response) });
  }

  cancel(id: Json | undefined): void {
    if (id && !this.requests.cancel(id)) this.sync?.tell(this.host.session, { cancel: id });
  }

  async subscribe(uri: string, cancellation: Cancellation): Promise<Outcome> {
    const { activity, clock, limits } = this.service;
    const isNew = !this.#watches?.has(uri);
    if (isNew && (this.#watches?.size ?? 0) >= limits.maxSubscriptions)
      return tooManySubscriptions(limits.maxSubscriptions);
    const refusal = isNew && whyNoRoom(activity.subscriptions, this.host.caller.id, [uri]);
    if (refusal) return refusal;
    // A repeat asks anew, since the first try may have failed long ago.
    const watch = isNew
      ? this.#watch(uri, "asked")
      : this.service.watch(this, { kind: "resource", name: uri }, ignore, "asked");
    const started = await within(clock, SUBSCRIBE_MS, cancellation.race(watch.started));
    if (!isNew) watch.stop();
    const outcome = started?.kind === "complete" ? await this.change({ subscribe: uri }) : started;
    if (outcome?.kind === "complete") return outcome;
    if (this.#watches?.get(uri) === watch) this.#unwatch(uri);
    if (cancellation.reason) return cancelled(false);
    return outcome ?? failure("timeout", `The subscription was not confirmed within ${SUBSCRIBE_MS} ms`);
  }

  async change(change: SessionChange): Promise<Outcome> {
    if (!("subscribe" in change)) void this.apply(change);
    return (await this.sync?.share(this.host.session, this.host.caller.id, change)) ?? complete(Json.EMPTY);
  }

  restore({ logs, uris = [] }: SessionRecord): void {
    this.logs = logs ?? this.logs;
    // A request that is running may be a subscription that the record does not have yet.
    const kept = new Set(uris);
    for (const uri of this.#watches?.keys() ?? [])
      if (!kept.has(uri) && this.requests.isEmpty) this.#unwatch(uri);
    for (const subscribe of uris) void this.apply({ subscribe });
  }

  /** Settles once a subscription is in force, if there is a stream here that could miss an update. */
  async apply(change: SessionChange): Promise<void> {
    if ("logs" in change) this.logs = change.logs;
    if ("unsubscribe" in change) this.#unwatch(change.unsubscribe);
    if (!("subscribe" in change)) return;
    const { started } = this.#watches?.get(change.subscribe) ?? this.#watch(change.subscribe, "restored");
    if (this.#streams.length > 0) await started;
  }

  /** A message goes on one stream only, so the newest, wherever it is, ends the others. */
  endStreams(): void {
    for (const { end } of this.#streams) end();
  }

  /** Frees all that is held here. */
  close(): void {
    this.service.listeners.delete(this);
    this.service.openSessions.release(this.host.session);
    this.requests.cancelAll();
    this.endStreams();
    for (const uri of this.#watches?.keys() ?? []) this.#unwatch(uri);
  }

  #watch(uri: string, why: WatchReason): Watch {
    const watch = this.service.watch(
      this,
      { kind: "resource", name: uri },
      (params) => this.#updated(params),
      why,
    );
    (this.#watches ??= new Map()).set(uri, watch);
    return watch;
  }

  #unwatch(uri: string): void {
    this.#watches?.get(uri)?.stop();
    this.#watches?.delete(uri);
    this.#missedUpdates?.delete(uri);
  }

  #updated(params: Json): void {
    if (this.send(rpc.notification("notifications/resources/updated", params))) return;
    const missed = (this.#missedUpdates ??= new Map());
    if (missed.size < this.service.limits.maxSubscriptions) missed.set(params.get("uri")?.string, params);
  }
}
