import { Json } from "../json/json.js";
import type { ScriptCall, ScriptEnd } from "./messages.js";

const MAX_LISTED_CALLS = 50;
const MAX_SHOWN_ARGUMENTS = 150;
/** QuickJS does not tell of a rejection that nothing handles. */
const RETURNED_EARLY =
  "The script returned without awaiting all its calls. They were still made, but an error in the code after them is not reported.";

export interface InnerCall extends ScriptCall {
  state: "ran" | "failed" | "may have run" | "did not run";
  isReadOnly?: boolean | undefined;
}

/** The call that needs a person, or those among which it is. */
export type AskingCalls = { readonly call: InnerCall } | { readonly oneOf: readonly InnerCall[] };

/** The result of `run_script`. */
export function reportOf(end: ScriptEnd, calls: readonly InnerCall[], held: AskingCalls | undefined): Json {
  const log = end.log ? [`Logged:\n${end.log}`] : [];
  // Cutting a string can leave half a character, for which some models' APIs refuse the whole conversation.
  const asContent = (texts: string[]): object[] =>
    [...texts, ...log].map((text) => ({ type: "text", text: text.replace(/\p{Cs}/gu, "\ufffd") }));
  if (end.error === undefined && !held) {
    // A call that the script did not wait for, or whose error it caught, may be missing from its answer unnoticed.
    const failed = calls.filter(({ state }) => state !== "ran").length;
    const notes = [
      ...(failed > 0 ? [`${failed} of the script's ${calls.length} calls failed.`] : []),
      ...(end.wasEarly ? [RETURNED_EARLY] : []),
    ];
    return Json.of({ content: asContent([end.output!, ...notes]) });
  }
  const reached = calls.filter((call) => call.state !== "did not run");
  return Json.of({
    content: asContent([[causeOf(end, held), ...listOf(reached)].join("\n")]),
    isError: true,
  });
}

function causeOf(end: ScriptEnd, held: AskingCalls | undefined): string {
  const stopped = (line: number | undefined): string => `The script stopped${line ? ` at line ${line}` : ""}`;
  if (!held) return `${stopped(end.line)}: ${end.error}`;
  if ("call" in held) {
    const { line, name, args } = held.call;
    return `${stopped(line)}: a call needs a person. Make this one call directly, and then go on without repeating what has run:\n${name} ${args}`;
  }
  return [
    `${stopped(undefined)}: a call needs a person, and its server did not say which. Any of these may have run, so check its effect before you make it directly:`,
    ...held.oneOf.map(labelOf),
  ].join("\n");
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
  return [
    "Calls so far:",
    ...Array.from(counts, ([label, count]) => `- ${count} × ${label}`),
    ...Array.from(listed, (call) => `- ${labelOf(call)}: ${call.state}`),
  ];
}

function labelOf({ name, args }: InnerCall): string {
  return `${name} ${args.length > MAX_SHOWN_ARGUMENTS ? `${args.slice(0, MAX_SHOWN_ARGUMENTS)}…` : args}`;
}
