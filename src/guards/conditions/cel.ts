import { createRequire } from "node:module";
import type * as Cel from "@bufbuild/cel";
import type * as CelExtensions from "@bufbuild/cel/ext";
import { compileRegex } from "../regex.js";
import { isUnder } from "./is-under.js";

export type Expression = NonNullable<ReturnType<typeof Cel.parse>["expr"]>;

interface CelLibrary {
  readonly cel: typeof Cel;
  readonly env: Cel.CelEnv;
}

const require = createRequire(import.meta.url);
let library: CelLibrary | undefined;

/** Loaded with the first `when`. Reading a config is synchronous, so this is `require` and not `import()`. */
export function loadCel(): CelLibrary {
  if (library) return library;
  const cel = require("@bufbuild/cel") as typeof Cel;
  const { strings } = require("@bufbuild/cel/ext") as typeof CelExtensions;
  const { STRING, BOOL } = cel.CelScalar;
  const under = cel.celMethod("isUnder", STRING, [STRING], BOOL, function (folder) {
    return isUnder(this, folder);
  });
  // The library's own `matches` compiles its pattern on every call.
  return (library = {
    cel,
    env: cel.celEnv({
      funcs: [...strings, under, ...strictComparisons(cel)],
      re2: { compile: compileRegex },
    }),
  });
}

/**
 * To CEL, `"true" == true` is simply false, though a server may take one for the other. These make it an error,
 * so that the guard applies even where the tool's schema gives no type.
 */
function strictComparisons(cel: typeof Cel): Cel.CelFunc[] {
  const { DYN, BOOL } = cel.CelScalar;
  const standard = cel.celEnv().funcs.find("_==_")!;
  const kindOf = (value: Cel.CelValue): string =>
    cel.celType(value).name.replace(/^(u?int|double)$/, "number");
  const equals = (one: Cel.CelValue, other: Cel.CelValue): boolean => {
    if (typeof one === typeof other && typeof one !== "object") return one === other;
    if (one !== null && other !== null && kindOf(one) !== kindOf(other))
      throw new Error(`a ${kindOf(one)} is compared with a ${kindOf(other)}`);
    return standard.call(0, undefined, [one, other]) === true;
  };
  return [
    cel.celFunc("_==_", [DYN, DYN], BOOL, equals),
    cel.celFunc("_!=_", [DYN, DYN], BOOL, (one, other) => !equals(one, other)),
    cel.celFunc("@in", [DYN, cel.listType(DYN)], BOOL, (value, list) =>
      [...list].some((each) => equals(value, each)),
    ),
  ];
}

/** An expression and all that it is made of, each with the loop variables that it can see. */
export function* partsOf(
  expression: Expression | undefined,
  bound: readonly string[] = [],
): Generator<[part: Expression, bound: readonly string[]]> {
  if (!expression) return;
  yield [expression, bound];
  const { exprKind: kind } = expression;
  switch (kind.case) {
    case "selectExpr":
      return yield* partsOf(kind.value.operand, bound);
    case "callExpr":
      for (const each of [kind.value.target, ...kind.value.args]) yield* partsOf(each, bound);
      return;
    case "listExpr":
      for (const each of kind.value.elements) yield* partsOf(each, bound);
      return;
    case "structExpr":
      for (const { keyKind, value } of kind.value.entries) {
        if (keyKind.case === "mapKey") yield* partsOf(keyKind.value, bound);
        yield* partsOf(value, bound);
      }
      return;
    case "comprehensionExpr":
      yield* partsOf(kind.value.iterRange, bound);
      return yield* partsOf(kind.value.loopStep, [...bound, kind.value.iterVar, kind.value.accuVar]);
    default:
      return;
  }
}

export function identifierOf(expression: Expression | undefined): string | undefined {
  return expression?.exprKind.case === "identExpr" ? expression.exprKind.value.name : undefined;
}

export function literalTextOf(expression: Expression | undefined): string | undefined {
  const constant = expression?.exprKind.case === "constExpr" ? expression.exprKind.value : undefined;
  return constant?.constantKind.case === "stringValue" ? constant.constantKind.value : undefined;
}
