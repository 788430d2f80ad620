import type { HostListener } from "../../catalog/listeners.js";
import type { Host } from "../../protocol/call.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import { within } from "../../util/clock.js";
import { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import * as mcp from "../../protocol/mcp.js";
import type { Topic, Watch } from "../../protocol/notice.js";
import { failure, missingCapability, type Failure } from "../../protocol/outcome.js";
import { TASKS } from "../../protocol/profile.js";
import { tooManySubscriptions } from "../failures.js";
import type { Reply, GatewayService } from "../service.js";
import { whyNoRoom, whyTooLong } from "../subscription-quota.js";
import { signed, typed, withQuestionsFor } from "./answers.js";

/** How long the acknowledgement waits for an upstream to agree. One that is later is left out of it. */
const AGREEMENT_MS = 10_000;
const MAX_HELD = 1000;

const TOPICS = {
  resource: { field: "resourceSubscriptions", method: "notifications/resources/updated" },
  task: { field: "taskIds", method: "notifications/tasks" },
} as const;

/** One `subscriptions/listen` request of a host. */
class Listening implements HostListener {
  readonly #watches = new Set<Watch>();
  /** What arrives before the acknowledgement, which must come first. */
  #held: Json[] | undefined = [];

  constructor(
    private readonly service: GatewayService,
    readonly host: Host,
    private readonly id: Json,
    private readonly features: readonly mcp.Feature[],
    private readonly reply: Reply,
  ) {}

  readonly finish = (): void => {
    this.#acknowledge();
    const result = typed(signed(Json.of({ _meta: { [mcp.META_SUBSCRIPTION]: this.id } })));
    this.close(rpc.response(this.id, { result }));
  };

  async start(wanted: Record<Topic["kind"], string[] | undefined>): Promise<void> {
    this.service.listeners.add(this);
    const [resources, tasks] = await Promise.all([
      this.#watchAll("resource", wanted.resource),
      this.#watchAll("task", wanted.task),
    ]);
    this.#acknowledge(resources, tasks);
  }

  listChanged(feature: mcp.Feature): void {
    if (this.features.includes(feature)) this.#notify(mcp.listChangedMethod(feature), Json.EMPTY);
  }

  close(last?: Json): void {
    this.service.listeners.delete(this);
    this.service.activity.streamClosed(this.finish);
    for (const watch of this.#watches) watch.stop();
    this.reply.end(last);
  }

  #acknowledge(resources?: string[], tasks?: string[]): void {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    const notifications = {
      ...Object.fromEntries(this.features.map((feature) => [`${feature}ListChanged`, true])),
      [TOPICS.resource.field]: resources,
      [TOPICS.task.field]: tasks,
    };
    this.#notify("notifications/subscriptions/acknowledged", Json.of({ notifications }));
    for (const message of held) this.reply.send(message);
  }

  async #watchAll(kind: Topic["kind"], names: string[] | undefined): Promise<string[] | undefined> {
    if (!names) return undefined;
    const agreed = await Promise.all(names.map((name) => this.#watch({ kind, name })));
    return names.filter((_, index) => agreed[index]);
  }

  async #watch(topic: Topic): Promise<boolean> {
    const { service } = this;
    const { method } = TOPICS[topic.kind];
    const deliver = (params: Json): void => this.#notify(method, withQuestionsFor(this.host, params));
    const watch = service.watch(this, topic, deliver, "asked");
    this.#watches.add(watch);
    const outcome = await within(service.clock, AGREEMENT_MS, watch.started);
    const isAgreed = outcome?.kind === "complete";
    if (!isAgreed) watch.stop();
    return isAgreed;
  }

  #notify(method: string, params: Json): void {
    const message = rpc.notification(method, mcp.withMeta(params, { [mcp.META_SUBSCRIPTION]: this.id }));
    if (!this.#held) this.reply.send(message);
    else if (this.#held.length < MAX_HELD) this.#held.push(message);
  }
}

/** Serves the request until it is cancelled or the gateway stops, or says why it cannot be served. */
export function listen(
  service: GatewayService,
  host: Host,
  { id, params }: rpc.Request,
  reply: Reply,
  cancellation: Cancellation,
): Failure | undefined {
  const filter = params.get("notifications");
  if (!filter?.isObject)
    return failure("invalid_params", 'Invalid params: "notifications" must be an object');
  const { maxSubscriptions } = service.limits;
  const lists = [TOPICS.resource, TOPICS.task].map(({ field }) => filter.get(field));
  const [resources, tasks] = lists.map((list) => list?.items(maxSubscriptions + 1));
  const given = [...(resources ?? []), ...(tasks ?? [])];
  if (tasks?.length && !(host.profile & TASKS)) return missingCapability(TASKS);
  if (lists.some((list) => list && !list.isArray && !list.isNull) || given.some((name) => !name.isString))
    return failure("invalid_params", "Invalid params: URIs and task ids must be lists of strings");
  if (given.length > maxSubscriptions) return tooManySubscriptions(maxSubscriptions);
  const [resource, task] = [resources, tasks].map(
    (values) => values && [...new Set(values.map((each) => each.string!))],
  );
  const excess =
    whyTooLong([id.string ?? id.toString()]) ??
    whyNoRoom(service.activity.subscriptions, host.caller.id, [...(resource ?? []), ...(task ?? [])]);
  if (excess) return excess;

  const features = mcp.FEATURES.filter((feature) => filter.get(`${feature}ListChanged`)?.boolean);
  // A copy, so that a stream does not keep its whole request in memory.
  const listening = new Listening(service, host, Json.parse(id.toBuffer(), 0), features, reply);
  const refusal = service.activity.streamOpened(listening.finish, host.caller);
  if (refusal) return refusal;
  if (!reply.stream()) {
    service.activity.streamClosed(listening.finish);
    return failure(
      "invalid_params",
      "subscriptions/listen needs an Accept header that allows text/event-stream",
    );
  }
  void listening.start({ resource, task });
  cancellation.onCancel(() => listening.close());
  return undefined;
}
