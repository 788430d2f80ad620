import type { Layer } from "../../protocol/call.js";
import type { Outcome } from "../../protocol/outcome.js";
import { SCRIPT_LIMITS } from "../../scripts/limits.js";
import { RUN_SCRIPT, RUN_SCRIPT_TOOL } from "../../scripts/run-script-tool.js";
import { isCallOf, listedWith, textResult } from "../own-tools.js";
import { ScriptRun, type ScriptRunOptions } from "../script-run.js";
import type { ResultLimits } from "./results.js";

/** Lists and answers `run_script` in the views that have it. */
export function runScripts(
  views: ReadonlySet<string | undefined>,
  options: ScriptRunOptions,
  results: ResultLimits | undefined,
): Layer {
  return (call, next) => {
    if (!views.has(call.host.view)) return next(call);
    if (call.method === "tools/list") return next(call).then((list) => listedWith(RUN_SCRIPT_TOOL, list));
    if (!isCallOf(RUN_SCRIPT, call)) return next(call);
    const refuse = (why: string): Promise<Outcome> => Promise.resolve(textResult([why], true));
    if (call.host.isUnattended) return refuse("A script cannot start another script.");
    if (call.wrapper === "read_only_tool") return refuse(`A script may write, so call ${RUN_SCRIPT} itself.`);
    const code = call.params.get("arguments")?.get("code")?.string;
    if (!code || code.length > SCRIPT_LIMITS.codeChars)
      return refuse(`"code" must be JavaScript of at most ${SCRIPT_LIMITS.codeChars} characters.`);
    const script = new ScriptRun(options, call);
    return script
      .run(code)
      .then((outcome) => results?.fit(call.host, outcome, [...script.sources.values()]) ?? outcome);
  };
}
