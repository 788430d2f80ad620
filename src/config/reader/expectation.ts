import type { z } from "zod";

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: "a list in [ ]",
  boolean: "true or false",
  int: "a whole number",
  number: "a whole number, with no unit",
  object: "an object in { }",
  record: "an object in { }",
  string: "text in double quotes",
};

/** What a value that failed its schema should have been. Completes "write ...". */
export function expectation(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return TYPE_NAMES[issue.expected] ?? issue.expected;
    case "invalid_value":
      return `one of ${issue.values.map((value) => JSON.stringify(value)).join(", ")}`;
    case "too_big":
      return `a number of at most ${issue.maximum}`;
    case "too_small":
      if (issue.origin !== "string") return `a number of at least ${issue.minimum}`;
      return issue.minimum === 1 ? "text that is not empty" : `at least ${issue.minimum} characters`;
    default:
      return issue.message;
  }
}
