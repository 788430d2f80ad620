import { Json } from "../../../json/json.js";
import { runInWorker } from "../../../util/worker-pool.js";
import type { Delivery } from "../transport.js";
import { ApiCall, toolResult, type CallChannel } from "./call.js";
import { convertDescription } from "./convert/description.js";
import type { Conversion, ConversionTask, Operation } from "./operation.js";
import { requestFor, type RequestRules } from "./request.js";
import { ArgumentError } from "./styles.js";

/** One version of a description, as tools. All callers share it. */
export class Api {
  readonly tools: Json;
  readonly #rules: RequestRules;
  readonly #operations = new Map<string, Operation>();

  private constructor(
    readonly conversion: Conversion,
    baseUrl: string | undefined,
    slashArguments: readonly string[],
  ) {
    const { tools, routes, reservedQueryNames } = conversion;
    this.tools = Json.fromBytes(tools);
    this.#rules = {
      routes,
      reservedQueryNames,
      slashArguments,
      baseQuery: baseUrl ? new URL(baseUrl).search.slice(1) : "",
    };
  }

  /** Or why the description cannot be used. */
  static async from(task: ConversionTask, slashArguments: readonly string[]): Promise<Api | string> {
    const converted = await runInWorker(
      "upstream/kinds/openapi/convert/description.js",
      convertDescription,
      task,
    );
    return typeof converted === "string" ? converted : new Api(converted, task.baseUrl, slashArguments);
  }

  /** Gives the result at once if nothing can be sent, and `undefined` if there is no such tool. */
  call(
    channel: CallChannel,
    id: number,
    params: Json,
    headers: Readonly<Record<string, string>> = {},
  ): Delivery | Json | undefined {
    const operation = this.#operationNamed(params.get("name")?.string ?? "");
    if (!operation) return undefined;
    try {
      const args = params.get("arguments");
      const request = requestFor(operation, !args || args.isNull ? Json.EMPTY : args, this.#rules);
      // What is left are those of tracing, and those that the config forwards.
      for (const name in headers) if (!name.startsWith("mcp-")) request.headers[name] = headers[name]!;
      return new ApiCall(channel, id, operation, request);
    } catch (error) {
      if (!(error instanceof ArgumentError)) throw error;
      return toolResult([{ type: "text", text: `Nothing was sent: ${error.message}.` }], true);
    }
  }

  #operationNamed(name: string): Operation | undefined {
    let operation = this.#operations.get(name);
    const text = operation ? undefined : this.conversion.operations.get(name);
    if (text) this.#operations.set(name, (operation = JSON.parse(text) as Operation));
    return operation;
  }
}
