import { Cancellation } from "../../protocol/cancellation.js";
import type { Json } from "../../json/json.js";
import * as rpc from "../../protocol/jsonrpc.js";
import { mayAsk } from "../../protocol/mcp.js";
import { capabilitiesOf, covers, hasUnknownMode, profileToAnswer, ROOTS } from "../../protocol/profile.js";
import type { AdapterSetup } from "../adapter.js";
import type { Audience } from "../audience.js";
import type { JsonRpcConnection } from "../json-rpc-connection.js";
import { fitAnswer } from "./answers.js";
import type { RunningCall } from "./running-call.js";
import { withoutTaskMark, withTaskMarkOf } from "./task-call.js";

const AMBIGUOUS = "The gateway cannot tell which host this request is for, as calls of several are running";

/** Finds whom a legacy upstream's request is for, and refuses it at once if nobody can answer. */
export class Questions {
  /** The call that holds each open question, by the request's id. One from outside any call has its withdrawal. */
  readonly #holders = new Map<string, RunningCall | Cancellation>();

  constructor(
    private readonly connection: JsonRpcConnection,
    private readonly audience: Audience<RunningCall>,
    private readonly setup: AdapterSetup,
    private readonly version: string,
  ) {
    connection.ending.onCancel(() => {
      for (const holder of this.#holders.values())
        if (holder instanceof Cancellation) holder.cancel("shutdown");
    });
  }

  /** `named` is the call that the request is known to belong to. */
  receive({ id, method, params: given }: rpc.Request, named: RunningCall | undefined): void {
    const refuse = (code: number, message: string): void =>
      this.connection.respond(id, rpc.refusal(code, message));
    const params = withoutTaskMark(given);
    const needed = profileToAnswer(method, params);
    if (needed === undefined) return refuse(rpc.METHOD_NOT_FOUND, `Method not found: ${method}`);
    const isElicitation = method === "elicitation/create";
    if (hasUnknownMode(method, params))
      return refuse(rpc.INVALID_PARAMS, "The gateway does not know this mode");
    const refuseUndeclared = (): void => {
      const lacksOnlyMode = isElicitation && capabilitiesOf(this.setup.profile).get("elicitation");
      const code = lacksOnlyMode ? rpc.INVALID_PARAMS : rpc.METHOD_NOT_FOUND;
      refuse(code, `The host does not declare ${capabilitiesOf(needed).toString()}`);
    };
    const send = (answer: rpc.Answer): void =>
      this.connection.respond(id, withTaskMarkOf(given, fitAnswer(this.version, method, answer)));

    const suspects = named ? [named] : this.audience.recipients(true);
    if (suspects.length === 0 && !this.audience.isEmpty) return refuse(rpc.INTERNAL_ERROR, AMBIGUOUS);
    const key = rpc.idKey(id);
    const askable = suspects.filter(({ call }) => mayAsk(call.method));
    if (askable.length === 0) {
      if (!covers(this.setup.profile, needed)) return refuseUndeclared();
      // It may be a cancelled call's, and another of the caller's hosts must not answer for that.
      if (needed !== ROOTS && this.audience.hasAbandonedCalls) return refuse(rpc.INTERNAL_ERROR, AMBIGUOUS);
      const withdrawal = new Cancellation();
      const answer = this.setup.events.question(method, params, withdrawal);
      if (!answer) return refuse(rpc.INTERNAL_ERROR, "No host is there to answer outside a call");
      this.#holders.set(key, withdrawal);
      return void answer.then((each) => this.#holders.delete(key) && send(each));
    }

    const able = askable.filter(({ call }) => covers(call.host.profile, needed));
    // Servers ask for roots at any time, whatever call happens to be running.
    const isOwn = askable.length === 1 && needed !== ROOTS;
    const holder = able.findLast((running) => !running.isParked) ?? able.at(-1);
    if (!holder) {
      if (isOwn) askable[0]!.lacks(needed);
      return refuseUndeclared();
    }

    // Any of the others may be the one that is really waiting for the user.
    const others = askable.filter((running) => running !== holder);
    for (const running of others) running.pause();

    this.#holders.set(key, holder);
    const respond = (answer: rpc.Answer): void => {
      for (const running of others) running.unpause();
      if (this.#holders.delete(key)) send(answer);
    };
    holder.ask({ id, method, params, isOwn, respond });
  }

  /** The upstream has cancelled its request, and wants no response to it. */
  withdraw(id: Json | undefined): void {
    if (!id) return;
    const holder = this.#holders.get(rpc.idKey(id));
    this.#holders.delete(rpc.idKey(id));
    if (holder instanceof Cancellation) holder.cancel("host");
    else holder?.withdraw(id);
  }
}
