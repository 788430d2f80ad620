import { Json } from "../json/json.js";
import { SCRIPT_LIMITS as LIMITS } from "./limits.js";

export const RUN_SCRIPT = "run_script";

export const RUN_SCRIPT_TOOL: Json = Json.of({
  name: RUN_SCRIPT,
  title: "Run a script",
  description:
    "Runs the body of an async JavaScript function, and gives only what it returns. Use it to chain, repeat or " +
    "filter tool calls without reading their results. `await call(name, args)` gives a tool's whole result, with " +
    "`.text` and `.data` (its JSON, parsed), and throws if the tool fails. Promise.all runs calls together. " +
    `No network, files, imports or timers, and nothing is kept between runs. At most ${LIMITS.calls} calls and ` +
    `${LIMITS.totalMs / 1000} s. Example: return (await call("crm__list", {})).data.map((row) => row.id)`,
  inputSchema: { type: "object", properties: { code: { type: "string" } }, required: ["code"] },
  annotations: { readOnlyHint: false, destructiveHint: true },
});
