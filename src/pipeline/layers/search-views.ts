import type { Catalog } from "../../catalog/catalog.js";
import { quote } from "../../catalog/quote.js";
import type { SearchLearning } from "../../search/learning/search-learning.js";
import { findTools, type SearchServices } from "../../search/view/find.js";
import * as fixed from "../../search/view/fixed-tools.js";
import type { Call, Layer } from "../../protocol/call.js";
import { Json } from "../../json/json.js";
import { errorCode, INVALID_PARAMS } from "../../protocol/jsonrpc.js";
import { cancelled, complete, type Outcome } from "../../protocol/outcome.js";
import { summaryOf, type Observer } from "./observe.js";

/** The message and its `params`, which lie around a call's arguments. */
const ENVELOPE_DEPTH = 2;

/** Takes a call out of a search view's `call_tool`, so that every later layer sees the real one. */
export function unwrapCalls(catalog: Catalog): Layer {
  return (call, next) => {
    const name = fixedToolOf(catalog, call);
    const inner = name !== undefined && name !== fixed.SEARCH_TOOL && unwrap(catalog, call);
    if (typeof inner !== "object") return next(call);
    const wrapper = name === fixed.CALL_TOOL ? "any_tool" : "read_only_tool";
    return next({ ...inner, wrapper }).then((outcome) => forModel(inner, outcome));
  };
}

/** Answers a search, or a `call_tool` that could not be unwrapped. `undefined` for any other call. */
export function answerSearchView(services: SearchServices, call: Call): Promise<Outcome> | undefined {
  const { catalog } = services;
  const name = call.wrapper ? undefined : fixedToolOf(catalog, call);
  if (name === fixed.SEARCH_TOOL) return answerSearch(services, call);
  const problem = name !== undefined && unwrap(catalog, call);
  return typeof problem === "string" ? Promise.resolve(mistake(problem)) : undefined;
}

/** Tells the views that learn which tool a host ran. A call that failed says nothing of the search before it. */
export function learnFromCalls(catalog: Catalog, learning: SearchLearning): Observer {
  return ({ host, method, trace: { target } }, outcome) => {
    if (method !== "tools/call" || !target || !catalog.policy.learnsIn(host.view)) return;
    if (outcome.kind === "task" || summaryOf(outcome) === "ok") learning.ran(host, target);
  };
}

/** The name of the tool or prompt that a request is for, whether it is wrapped or not. A search is for none. */
export function nameCalledBy(catalog: Catalog, call: Call): string | undefined {
  const wrapper = fixedToolOf(catalog, call);
  if (wrapper === fixed.SEARCH_TOOL) return undefined;
  const holder = wrapper ? call.params.get("arguments") : call.params;
  return holder?.get("name")?.string;
}

function fixedToolOf(catalog: Catalog, { host, method, params }: Call): string | undefined {
  if (method !== "tools/call" || !catalog.alwaysListed(host)) return undefined;
  const name = params.get("name")?.string;
  return name !== undefined && fixed.FIXED_TOOLS.has(name) ? name : undefined;
}

/** The call inside, or what is wrong with it. */
function unwrap(catalog: Catalog, call: Call): Call | string {
  const wrapper = call.params.get("arguments") ?? Json.EMPTY;
  const name = wrapper.get("name");
  if (!name?.isString) return `"name" must be the name of a tool, as ${fixed.SEARCH_TOOL} gave it.`;
  // Running the tool without them could do something else than was meant.
  const stray = wrapper.findKey((key) => key !== "name" && key !== "arguments");
  if (stray !== undefined)
    return `Unexpected "${quote(stray)}": put the tool's own arguments in "arguments".`;
  const args = argumentsIn(wrapper.get("arguments"), catalog.services.limits.maxDepth - ENVELOPE_DEPTH);
  if (typeof args === "string") return args;
  // The host knew nothing of this tool's headers. The upstream's are built from the arguments in any case.
  return { ...call, params: call.params.with({ name, arguments: args }), mirrorsParams: false };
}

/** Models often write an object of unknown shape as a string. */
function argumentsIn(given: Json | undefined, maxDepth: number): Json | string {
  const advice = '"arguments" must be a JSON object that fits the tool\'s inputSchema';
  const text = given?.string;
  if (given === undefined || given.isNull || text === "") return Json.EMPTY;
  try {
    const args = text === undefined ? given : Json.parse(Buffer.from(text), maxDepth);
    return args.isObject ? args : `${advice}.`;
  } catch (error) {
    return `${advice} (${(error as Error).message}).`;
  }
}

/** The model chose the name and the arguments with no check by its host, and is shown only results. */
function forModel({ params }: Call, outcome: Outcome): Outcome {
  if (outcome.kind === "failed" && outcome.code === "unknown_name")
    return mistake(
      `${outcome.reason}. Find the tool with ${fixed.SEARCH_TOOL}, and use the name that it gives.`,
    );
  if (outcome.kind === "failed" && outcome.denied)
    return mistake(`${outcome.reason}. Run it with ${fixed.CALL_TOOL}.`);
  if (outcome.kind !== "error" || errorCode(outcome.error) !== INVALID_PARAMS || params.get("requestState"))
    return outcome;
  const data = outcome.error.get("data");
  const said = [outcome.error.get("message")?.string, data?.toString()].filter(Boolean).join(" ");
  return mistake(`The server refused the call: ${said}\n${fixed.SEARCH_TOOL} gives the tool's inputSchema.`);
}

async function answerSearch(services: SearchServices, call: Call): Promise<Outcome> {
  const args = call.params.get("arguments");
  const query = args?.get("query")?.string?.trim();
  if (!query) return mistake('"query" must be a few words about the task, such as "create issue".');
  const given = args?.get("limit");
  const limit =
    given === undefined || given.isNull ? fixed.DEFAULT_LIMIT : (given.number ?? Number(given.string));
  if (!Number.isInteger(limit) || limit < 1 || limit > fixed.MAX_LIMIT)
    return mistake(`"limit" must be a whole number from 1 to ${fixed.MAX_LIMIT}.`);
  const finding = findTools(services, call.host, query, limit);
  const found = await call.cancellation.race(finding);
  if (!found) return cancelled(false);
  return complete(Json.of({ content: [{ type: "text", text: found.toString() }], structuredContent: found }));
}

function mistake(text: string): Outcome {
  return complete(Json.of({ content: [{ type: "text", text }], isError: true }));
}
