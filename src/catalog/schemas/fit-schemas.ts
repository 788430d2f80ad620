import type { Json } from "../../json/json.js";
import { quote } from "../quote.js";
import { fitInputSchema } from "./input-schema.js";
import { fitOutputSchema } from "./output-schema.js";

/** A larger one would take seconds to mend, while other servers' large tools wait for the worker. */
const MAX_SCHEMA_BYTES = 1024 * 1024;

export const NO_PROBLEMS: readonly string[] = [];

interface FittedTool {
  /** The same value if it needs nothing. */
  readonly definition: Json;
  /** What only its server can put right, each as a clause about the tool. */
  readonly problems: readonly string[];
}

/** One tool's schemas can cost a host every server's tools. Mends what it can, and says what it cannot. */
export function fitSchemas(tool: Json): FittedTool {
  const problems: string[] = [];
  const definition = tool
    .update("inputSchema", (given) => {
      if (given.byteLength > MAX_SCHEMA_BYTES) return given;
      const { schema, refusals } = fitInputSchema(given);
      for (const { what, hosts } of refusals)
        problems.push(`its inputSchema has ${what}, which breaks ${hosts.join(", and ")}`);
      return schema;
    })
    .update("outputSchema", (given) => {
      const fitted =
        given.byteLength > MAX_SCHEMA_BYTES ? "it is too large to check" : fitOutputSchema(given);
      if (typeof fitted !== "string") return fitted;
      problems.push(
        `it is listed without its outputSchema, which hosts may fail to compile: ${quote(fitted)}`,
      );
      return undefined;
    });
  return { definition, problems: problems.length > 0 ? problems : NO_PROBLEMS };
}
