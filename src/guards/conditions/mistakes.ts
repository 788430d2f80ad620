import { suggestKey } from "../../config/reader/suggest.js";
import { whyNotPattern } from "../regex.js";
import { identifierOf, literalTextOf, loadCel, partsOf, type Expression } from "./cel.js";

interface Mistake {
  readonly problem: string;
  readonly fix: string;
}

type FunctionCall = Extract<Expression["exprKind"], { case: "callExpr" }>["value"];

const VARIABLES = ["args", "caller", "server", "tool"];
const TYPES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const CALLER_FIELDS = ["id", "user", "groups", "scopes"];
/** The evaluator has these built in, so they are not among its functions. */
const OPERATORS = ["_&&_", "_||_", "_?_:_", "_[_]"];
const COMMON_FUNCTIONS = ["contains", "endsWith", "isUnder", "lowerAscii", "matches", "size", "startsWith"];

/** The first thing that is wrong with a `when`. The library only parses, and would leave the rest to each call. */
export function findMistake(source: string): (Mistake & { readonly offset: number }) | undefined {
  let parsed;
  try {
    parsed = loadCel().cel.parse(source);
  } catch (error) {
    const { rawMessage, location } = error as {
      rawMessage?: string;
      location?: { start: { offset: number } };
    };
    const fix = `write CEL, such as args.path.isUnder('/srv') && args.force == true`;
    return { offset: location?.start.offset ?? 0, problem: rawMessage ?? (error as Error).message, fix };
  }
  for (const [part, bound] of partsOf(parsed.expr)) {
    const mistake = mistakeIn(part, bound);
    if (mistake) return { ...mistake, offset: parsed.sourceInfo?.positions[String(part.id)] ?? 0 };
  }
  if (mayBeBoolean(parsed.expr!)) return undefined;
  return { offset: 0, problem: "it is never true or false", fix: "compare it with something" };
}

function mistakeIn({ exprKind: kind }: Expression, bound: readonly string[]): Mistake | undefined {
  if (kind.case === "identExpr") {
    const { name } = kind.value;
    if ([...VARIABLES, ...TYPES, ...bound].includes(name)) return undefined;
    const otherwise = `use ${VARIABLES.join(", ")}, or put text in single quotes`;
    return unknown(`there is no variable "${name}"`, name, VARIABLES, otherwise);
  }
  if (kind.case === "callExpr") return mistakeInCall(kind.value);
  if (kind.case !== "selectExpr") return undefined;
  const { field, operand } = kind.value;
  const owner = identifierOf(operand) ?? "";
  if (bound.includes(owner)) return undefined;
  if (owner === "server" || owner === "tool")
    return {
      problem: `${owner} is text, and has no "${field}"`,
      fix: `compare it, as in ${owner} == 'name'`,
    };
  if (owner !== "caller" || CALLER_FIELDS.includes(field)) return undefined;
  return unknown(`caller has no "${field}"`, field, CALLER_FIELDS, `use ${CALLER_FIELDS.join(", ")}`);
}

function mistakeInCall({ function: name, target, args }: FunctionCall): Mistake | undefined {
  if (OPERATORS.includes(name)) return undefined;
  const overloads = [...(loadCel().env.funcs.find(name) ?? [])];
  if (overloads.length === 0) {
    const otherwise = `use one of CEL's, such as ${COMMON_FUNCTIONS.join(", ")}`;
    return unknown(`there is no function "${name}"`, name, COMMON_FUNCTIONS, otherwise);
  }
  if (!overloads.some((each) => !each.target === !target && each.arguments.length === args.length))
    return { problem: `"${name}" is not called like this`, fix: `write it as ${overloads[0]!.id}` };
  if (name !== "matches") return undefined;
  const pattern = literalTextOf(args.at(-1));
  // A caller must not get to choose a pattern, which could be costly to compile.
  const problem = pattern === undefined ? "its pattern is not written out" : whyNotPattern(pattern);
  return problem ? { problem, fix: "give it RE2 syntax in quotes, such as '(?i)drop'" } : undefined;
}

function mayBeBoolean({ exprKind: kind }: Expression): boolean {
  if (kind.case === "constExpr") return kind.value.constantKind.case === "boolValue";
  if (kind.case === "selectExpr") return kind.value.testOnly || identifierOf(kind.value.operand) !== "caller";
  if (kind.case !== "callExpr") return kind.case === "comprehensionExpr";
  const overloads = loadCel().env.funcs.find(kind.value.function);
  return !overloads || [...overloads].some(({ result }) => result.name === "bool" || result.name === "dyn");
}

function unknown(problem: string, name: string, known: readonly string[], otherwise: string): Mistake {
  const likely = suggestKey(name, known);
  return { problem, fix: likely === undefined ? otherwise : `did you mean "${likely}"?` };
}
