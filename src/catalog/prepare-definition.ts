import { Json } from "../json/json.js";
import type { ToolFacts } from "../protocol/call.js";
import { LISTS, TOOLS, type ListKind } from "../protocol/mcp.js";
import { MAX_INLINE_BYTES, runInWorker } from "../util/worker-pool.js";
import { checkDefinition } from "./check-definition.js";
import { headerParamsOf } from "./header-params.js";
import { fitSchemas, NO_PROBLEMS } from "./schemas/fit-schemas.js";

const PLAIN_TOOL: ToolFacts = { headerParams: [], needsTask: false };

export interface PreparedDefinition<T = Json> {
  /** The item in a shape that hosts accept, before its schemas are mended. */
  readonly checked: T;
  /** Present if a schema was mended or left out. */
  readonly mended: T | undefined;
  readonly problems: readonly string[];
  readonly tool: ToolFacts | undefined;
}

/** The prepared item, or the reason to withhold it. */
export type Prepared<T = Json> = PreparedDefinition<T> | string;

/** Checks a listed item and mends its schemas. A large one is done on a worker thread. */
export function prepareDefinition(list: ListKind, item: Json): Prepared | Promise<Prepared> {
  if (item.byteLength <= MAX_INLINE_BYTES) return prepare(list, item);
  const task = { method: list.method, bytes: item.toBuffer() };
  return runInWorker("catalog/prepare-definition.js", prepareBytes, task).then(
    (prepared) => convert(prepared, (bytes) => (task.bytes.equals(bytes) ? item : Json.fromBytes(bytes))),
    (error: unknown) => `it could not be checked: ${String(error)}`,
  );
}

/** @public The worker thread imports it by name. */
export function prepareBytes({ method, bytes }: { method: string; bytes: Uint8Array }): Prepared<Uint8Array> {
  const list = LISTS.find((each) => each.method === method)!;
  return convert(prepare(list, Json.fromBytes(bytes)), (json) => json.toBuffer());
}

function convert<A, B>(prepared: Prepared<A>, change: (value: A) => B): Prepared<B> {
  if (typeof prepared === "string") return prepared;
  const { checked, mended } = prepared;
  return { ...prepared, checked: change(checked), mended: mended === undefined ? undefined : change(mended) };
}

function prepare(list: ListKind, item: Json): Prepared {
  let checked = checkDefinition(list, item);
  if (typeof checked === "string") return checked;
  if (list !== TOOLS) return { checked, mended: undefined, problems: NO_PROBLEMS, tool: undefined };

  const headerParams = headerParamsOf(checked.get("inputSchema")!);
  // Hosts reach every tool over HTTP, where they must reject one with a bad annotation.
  if (typeof headerParams === "string") return headerParams;
  const needsTask = checked.get("execution")?.get("taskSupport")?.string === "required";
  if (needsTask) checked = checked.update("execution", (each) => each.with({ taskSupport: "forbidden" }));
  const { definition, problems } = fitSchemas(checked);
  return {
    checked,
    mended: definition === checked ? undefined : definition,
    problems,
    tool: headerParams.length > 0 || needsTask ? { headerParams, needsTask } : PLAIN_TOOL,
  };
}
