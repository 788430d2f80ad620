import type { CallRequest, CallResponse } from "../../admin/api/contract.js";
import { nearestNames } from "../../admin/api/nearest.js";
import { ApiError } from "../../admin/api/errors.js";
import { shuttingDown } from "../../downstream/activity.js";
import { answerFor } from "../../downstream/failures.js";
import { localContext, newCall, newHost, type Call } from "../../protocol/call.js";
import type { Caller } from "../../protocol/caller.js";
import type { Cancellation } from "../../protocol/cancellation.js";
import { Json } from "../../json/json.js";
import type { Answer } from "../../protocol/jsonrpc.js";
import type { Outcome } from "../../protocol/outcome.js";
import { NO_CAPABILITIES } from "../../protocol/profile.js";
import type { Runtime } from "../runtime.js";

/** Calls a tool as any host of the admin's would, under the same rules and limits. */
export async function tryTool(
  runtime: Runtime,
  { name, arguments: text }: CallRequest,
  admin: Caller,
  cancellation: Cancellation,
  knownNames: () => string[],
): Promise<CallResponse> {
  const { clock, secrets } = runtime.services;
  const host = newHost(localContext(admin), undefined, NO_CAPABILITIES, "Manifold console");
  const params = Json.of({ name, arguments: readArguments(runtime, text) });
  const startedAt = clock.monotonic();
  const outcome = await run(runtime, newCall(host, "tools/call", params, { cancellation }));
  const answer: Answer =
    outcome.kind === "failed" ? answerFor(outcome, "tools/call", secrets.redact) : outcome;
  const isUnknown = outcome.kind === "failed" && outcome.code === "unknown_name";
  return {
    isError: outcome.kind !== "complete" || outcome.result.get("isError")?.boolean === true,
    json: runtime.generation.redactSecrets((answer.result ?? answer.error).toString()),
    ms: clock.monotonic() - startedAt,
    heldAt: outcome.kind === "failed" && outcome.guard ? outcome.link : undefined,
    suggestions: isUnknown ? nearestNames(name, knownNames()).filter((each) => each !== name) : undefined,
  };
}

function readArguments({ service }: Runtime, text: string): Json {
  let json: Json;
  try {
    json = service.reader.read([Buffer.from(text.trim() || "{}")]);
  } catch (error) {
    throw new ApiError(400, `The arguments cannot be read: ${(error as Error).message}`);
  }
  if (!json.isObject) throw new ApiError(400, "The arguments must be a JSON object");
  return json;
}

async function run({ service }: Runtime, call: Call): Promise<Outcome> {
  const { activity } = service;
  const { id } = call.host.caller;
  const refusal = activity.refusesCalls ? shuttingDown() : activity.requests.take(id);
  if (refusal) return refusal;
  const entry = activity.callStarted(call.cancellation);
  try {
    return await service.handle(call);
  } finally {
    activity.callEnded(entry);
    activity.requests.giveBack(id);
  }
}
