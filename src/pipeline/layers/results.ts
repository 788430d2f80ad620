import type { Catalog } from "../../catalog/catalog.js";
import { hasApps } from "../../catalog/visibility.js";
import type { Config } from "../../config/config.js";
import { Json } from "../../json/json.js";
import type { Call, Host, Layer, Target } from "../../protocol/call.js";
import { isTaskMethod } from "../../protocol/mcp.js";
import { complete, failure, needsUrlVisit, type Outcome } from "../../protocol/outcome.js";
import type { KeptResults, ResultSource } from "../../results/kept-results.js";
import {
  findIn,
  MAX_FIND_CHARS,
  READ_RESULT,
  READ_RESULT_TOOL,
  readFrom,
} from "../../results/read-result.js";
import { StoreUnavailable } from "../../store/store.js";
import { isCallOf, listedWith, textResult } from "../own-tools.js";
import { mayFollowTask, type TaskIds } from "../task-ids.js";

type FitTool = NonNullable<Call["fitTool"]>;

const GONE = "No result is kept under that id. It may have expired.";

export function sourceOf({ server, name, isReadOnly = false }: Target): ResultSource {
  return { server, tool: { name, isReadOnly } };
}

/** Holds tools' results to `results.maxChars`, and lists and answers `read_result`. */
export class ResultLimits {
  readonly #byView: ReadonlyMap<string | undefined, number | undefined>;

  constructor(
    private readonly config: Pick<Config, "results" | "views">,
    private readonly catalog: Catalog,
    private readonly taskIds: TaskIds,
    private readonly kept: KeptResults,
  ) {
    this.#byView = new Map(config.views.map(({ name, results }) => [name, results?.maxChars]));
  }

  readonly layer: Layer = (call, next) => {
    const { host, method, trace } = call;
    const maxChars = this.#maxCharsFor(host);
    if (maxChars === undefined) return next(call);
    if (method === "tools/list")
      return next({ ...call, fitTool: withoutOutputSchema(call.fitTool) }).then((list) =>
        listedWith(READ_RESULT_TOOL, list),
      );
    if (isTaskMethod(method)) return next(call).then((outcome) => this.#fitTask(host, outcome));
    if (isCallOf(READ_RESULT, call)) return this.#read(call, maxChars);
    if (method !== "tools/call" || host.isUnattended) return next(call);
    return next(call).then((outcome) => {
      const { target } = trace;
      if (outcome.kind === "task") return this.#fitTask(host, outcome);
      // An app draws its tool's result, and cannot ask for the rest.
      if (!target || (hasApps(host) && !call.wrapper && target.definition?.get("_meta")?.get("ui")))
        return outcome;
      return this.fit(host, outcome, [sourceOf(target)]);
    });
  };

  cutsFor(host: Host): boolean {
    return this.#maxCharsFor(host) !== undefined;
  }

  fit(host: Host, outcome: Outcome, sources: readonly ResultSource[]): Outcome | Promise<Outcome> {
    const maxChars = this.#maxCharsFor(host) ?? Infinity;
    // No text has more characters than bytes.
    if (outcome.kind === "complete" && outcome.result.byteLength > maxChars)
      return this.kept.cut(outcome.result, maxChars, host.caller, sources).then(complete);
    if (outcome.kind !== "error" || outcome.error.byteLength <= maxChars || needsUrlVisit(outcome))
      return outcome;
    const { error } = outcome;
    const asResult = Json.of({
      content: [{ type: "text", text: error.get("message") }],
      structuredContent: error.get("data"),
    });
    return this.kept.cut(asResult, maxChars, host.caller, sources).then((result) => {
      const texts = result
        .get("content")!
        .items()
        .map((block) => block.get("text")?.string);
      return {
        ...outcome,
        error: error.with({ message: texts.join("\n"), data: result.get("structuredContent") }),
      };
    });
  }

  /** For an outcome that holds a task's state. */
  async #fitTask(host: Host, outcome: Outcome): Promise<Outcome> {
    if (outcome.kind !== "complete" && outcome.kind !== "task") return outcome;
    const state = outcome.result;
    const [result, error] = [state.get("result"), state.get("error")];
    const task = (result ?? error) && this.taskIds.open(host, state.get("taskId")?.string);
    if (task?.kind !== "found" || !task.tool) return outcome;
    const given: Outcome = result ? complete(result) : { kind: "error", error: error!, status: undefined };
    const fitted = await this.fit(host, given, [{ server: task.server, tool: task.tool }]);
    if (fitted.kind === "error") return { ...outcome, result: state.with({ error: fitted.error }) };
    return fitted.kind === "complete"
      ? { ...outcome, result: state.with({ result: fitted.result }) }
      : fitted;
  }

  #maxCharsFor({ view }: Host): number | undefined {
    return this.#byView.get(view) ?? this.config.results?.maxChars;
  }

  async #read({ host, params }: Call, maxChars: number): Promise<Outcome> {
    const args = params.get("arguments");
    const given = (key: string): Json | undefined => (args?.get(key)?.isNull ? undefined : args?.get(key));
    // Models often write a number as a string, and the other way round.
    const [id = "", from = "0", sought] = ["id", "offset", "find"].map(
      (key) => given(key)?.string ?? given(key)?.toString(),
    );
    if (sought && sought.length > MAX_FIND_CHARS)
      return textResult([`"find" must have at most ${MAX_FIND_CHARS} characters.`], true);
    try {
      const kept = await this.kept.find(host.caller, id);
      if (!kept?.sources.every(({ server, tool }) => mayFollowTask(this.catalog, host, server, tool)))
        return textResult([GONE], true);
      const offset = Number(from);
      if (!Number.isInteger(offset) || offset < 0 || offset >= kept.chars)
        return textResult([`"offset" must be a whole number from 0 to ${kept.chars - 1}.`], true);
      const texts = await (sought
        ? findIn(kept, sought, offset, maxChars)
        : readFrom(kept, offset, maxChars));
      return texts ? textResult(texts) : textResult([GONE], true);
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      return failure("store_unavailable", "The gateway's store, which keeps results, is unavailable");
    }
  }
}

/** Lists are cached by the function that fitted them, so each is made once. */
const schemaless = new WeakMap<FitTool, FitTool>();
const asItIs: FitTool = (tool) => tool;

/** No cut can promise to meet a schema, and hosts reject a result that does not. */
function withoutOutputSchema(fit = asItIs): FitTool {
  if (!schemaless.has(fit)) schemaless.set(fit, (tool) => fit(tool.with({ outputSchema: undefined })));
  return schemaless.get(fit)!;
}
