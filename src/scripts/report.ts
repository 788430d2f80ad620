import { Json } from "../json/json.js";
import type { ScriptCall, ScriptEnd } from "./messages.js";

const MAX_LISTED_CALLS = 50;
const MAX_SHOWN_ARGUMENTS = 150;

export interface InnerCall extends ScriptCall {
  state: "ran" | "failed" | "may have run" | "did not run";
  isReadOnly?: boolean | undefined;
}

/** The result of `run_script`. `held` is the call that needs a person. */
export function reportOf(end: ScriptEnd, calls: readonly InnerCall[], held: InnerCall | undefined): Json {
  const log = end.log ? [`Logged:\n${end.log}`] : [];
  // Cutting a string can leave half a character, for which some models' APIs refuse the whole conversation.
  const asContent = (texts: string[]): object[] =>
    [...texts, ...log].map((text) => ({ type: "text", text: text.replace(/\p{Cs}/gu, "\ufffd") }));
  if (end.error === undefined && !held) {
    // A call that the script did not wait for, or whose error it caught, may be missing from its answer unnoticed.
    const failed = calls.filter(({ state }) => state !== "ran").length;
    const note = failed > 0 ? [`${failed} of the script's ${calls.length} calls failed.`] : [];
    return Json.of({ content: asContent([end.output!, ...note]) });
  }
  const line = held?.line ?? end.line;
  const where = `The script stopped${line ? ` at line ${line}` : ""}`;
  const cause = held
    ? `${where}: a call needs a person. Make this one call directly, and then go on without repeating what has run:\n${held.name} ${held.args}`
    : `${where}: ${end.error}`;
  const reached = calls.filter((call) => call.state !== "did not run");
  return Json.of({ content: asContent([[cause, ...listOf(reached)].join("\n")]), isError: true });
}

/** Calls that may have written are given one by one, as they must not be repeated. The others are counted. */
function listOf(calls: readonly InnerCall[]): string[] {
  if (calls.length === 0) return ["No call had run."];
  const listed = new Set(calls.filter(({ isReadOnly }) => !isReadOnly).slice(-MAX_LISTED_CALLS));
  const counts = new Map<string, number>();
  for (const call of calls.filter((each) => !listed.has(each))) {
    const label = `${call.name}: ${call.state}`;
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  const shown = (args: string): string =>
    args.length > MAX_SHOWN_ARGUMENTS ? `${args.slice(0, MAX_SHOWN_ARGUMENTS)}…` : args;
  return [
    "Calls so far:",
    ...Array.from(counts, ([label, count]) => `- ${count} × ${label}`),
    ...Array.from(listed, ({ name, args, state }) => `- ${name} ${shown(args)}: ${state}`),
  ];
}
