import type { CelInput } from "@bufbuild/cel";
import { LRUCache } from "lru-cache";
import type { Caller } from "../../protocol/caller.js";
import { identifierOf, literalTextOf, loadCel, partsOf, type Expression } from "./cel.js";

/** What a condition sees beside `args`. Plain data, so that it can go to a worker thread or a webhook. */
export interface CallFacts {
  readonly caller: {
    readonly id: string;
    readonly user: string;
    readonly groups: readonly string[];
    readonly scopes: readonly string[];
  };
  readonly server: string;
  readonly tool: string;
}

export function factsOf({ id, user, groups }: Caller, server: string, tool: string): CallFacts {
  return { caller: { id, user: user?.name ?? "", groups, scopes: user?.scopes ?? [] }, server, tool };
}

/** The keys that a condition may look for among the arguments themselves, and inside their values. */
export interface SoughtKeys {
  readonly outer: readonly string[];
  readonly inner: readonly string[];
}

/** A compiled `when`. */
export interface GuardCondition {
  readonly readsArguments: boolean;
  /** Whether its cost can grow faster than its input. */
  readonly hasLoop: boolean;
  readonly keys: SoughtKeys;
  /** Text in place of an answer says why there is none. `args` is absent where they are not known. */
  evaluate(facts: CallFacts, args: CelInput | undefined): boolean | string;
}

const compiled = new LRUCache<string, GuardCondition>({ maxSize: 10_000, sizeCalculation: () => 1 });

/** For an expression in which `findMistake` found none. */
export function conditionOf(source: string): GuardCondition {
  let condition = compiled.get(source);
  if (!condition) compiled.set(source, (condition = compile(source)));
  return condition;
}

function compile(source: string): GuardCondition {
  const { cel, env } = loadCel();
  const parsed = cel.parse(source);
  const run = cel.plan(env, parsed);
  const parts = Array.from(partsOf(parsed.expr), ([part]) => part);
  const readsArguments = parts.some((part) => identifierOf(part) === "args");
  const lookups = parts.flatMap((part) => lookupIn(part) ?? []).filter(({ owner }) => owner !== "caller");
  return {
    readsArguments,
    hasLoop: parts.some(({ exprKind }) => exprKind.case === "comprehensionExpr"),
    keys: {
      outer: lookups.map(({ key }) => key),
      inner: lookups.filter(({ owner }) => owner !== "args").map(({ key }) => key),
    },
    evaluate({ caller, server, tool }, args) {
      if (args === undefined && readsArguments) return "the arguments are not known";
      const value = run({ args: args ?? null, caller, server, tool });
      if (typeof value === "boolean") return value;
      return cel.isCelError(value) ? value.message.slice(0, 200) : "it is neither true nor false";
    },
  };
}

/** For `owner.key`, `owner['key']` and `'key' in owner`. The owner is named only if it is a variable. */
function lookupIn({ exprKind: kind }: Expression): { owner: string | undefined; key: string } | undefined {
  if (kind.case === "selectExpr") return { owner: identifierOf(kind.value.operand), key: kind.value.field };
  if (kind.case !== "callExpr") return undefined;
  const { function: name, args } = kind.value;
  const [owner, literal] = name === "@in" ? [args[1], args[0]] : name === "_[_]" ? args : [];
  const key = literalTextOf(literal);
  return key === undefined ? undefined : { owner: identifierOf(owner), key };
}
