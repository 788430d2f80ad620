import { z } from "zod";
import type { Loaded } from "../config/reader/fields.js";
import { Section } from "../config/reader/section.js";

/** Less would leave no room beside the note that says how to read on. */
const LEAST_CHARS = 1000;

const resultsSchema = z.object({
  maxChars: z
    .int()
    .min(LEAST_CHARS)
    .describe("It is the most characters of a tool's result that a model is given."),
});

export const RESULT_KEYS = {
  results: resultsSchema.optional().describe("Cut long results, and keep the rest for read_result."),
};

const RESULTS = { where: 'in "results"', shape: resultsSchema.shape };

type ResultsConfig = Loaded<typeof resultsSchema>;

export function readResults(parent: Section<typeof RESULT_KEYS>): ResultsConfig | undefined {
  const section = parent.has("results")
    ? Section.open(parent.at("results"), RESULTS, parent.context)
    : undefined;
  const maxChars = section?.require("maxChars");
  return maxChars === undefined ? undefined : { maxChars };
}
