import { LRUCache } from "lru-cache";
import type { Config } from "../config/config.js";
import { isNarrowed, type Caller } from "../protocol/caller.js";
import type { Pattern } from "../util/pattern.js";
import type { Who } from "./check-who.js";
import { Matcher } from "./matcher.js";
import { type Clause, RuleScope, type Scope } from "./scope.js";
import { matchesWho } from "./who.js";

interface CompiledRule {
  readonly who: readonly Who[];
  readonly allow: readonly Clause[];
  readonly deny: readonly Clause[];
}

interface PolicyView {
  readonly at: string | undefined;
  readonly name: string;
  readonly include: readonly Clause[];
  readonly exclude: readonly Clause[];
  readonly scopes: WeakMap<Caller, Scope>;
}

const MAX_SCOPES = 1_024;

/** The access rules and views of one config. */
export class Policy {
  /** The servers for which what is `unmatched` has been reported. */
  readonly checkedServers = new Set<string>();
  readonly #rules: readonly CompiledRule[];
  readonly #views: ReadonlyMap<string, PolicyView>;
  readonly #alwaysListed = new Map<string | undefined, Scope>();
  readonly #learning = new Set<string | undefined>();
  /** The patterns of the rate limits and of `always`, kept only to be checked. */
  readonly #others: Clause[];
  readonly #guarded: readonly Clause[];
  readonly #whole = compileView(undefined, "*", ["*"], []);
  readonly #nothing = compileView(undefined, "", [], []);
  readonly #scopes = new LRUCache<string, Scope>({ max: MAX_SCOPES });

  constructor({
    access,
    views,
    rateLimits = [],
    guards = [],
  }: Pick<Config, "access" | "views"> & Partial<Pick<Config, "rateLimits" | "guards">>) {
    this.#guarded = guards.flatMap(({ at, on }) => compile(on, at, false));
    this.#others = rateLimits.flatMap(({ at, on }) => compile(on, at, false));
    this.#rules = access?.map(({ at, who, allow, deny, readOnly }) => ({
      who,
      allow: compile(allow, at, true, readOnly),
      deny: compile(deny, at, false),
    })) ?? [{ who: ["*"], allow: compile(["*"], undefined, true), deny: [] }];
    this.#views = new Map(
      views.map(({ at, name, include, exclude }) => [name, compileView(at, name, include, exclude)]),
    );
    for (const { at, name, search } of views) {
      if (!search) continue;
      if (search.learn) this.#learning.add(name);
      const allow = compile(search.always, at, true);
      const outsideView = { allowed: false, rule: at };
      this.#alwaysListed.set(
        name,
        new RuleScope({ allow, deny: [], include: this.#whole.include, outsideView }),
      );
      this.#others.push(...allow);
    }
  }

  /** What a search view's `always` matches, whoever asks. Absent for any other view. */
  alwaysListedIn(viewName: string | undefined): Scope | undefined {
    return this.#alwaysListed.get(viewName);
  }

  learnsIn(viewName: string | undefined): boolean {
    return this.#learning.has(viewName);
  }

  /** A view that does not exist, as after a reload, holds nothing. */
  scopeFor(caller: Caller, viewName: string | undefined): Scope {
    const view = this.#viewNamed(viewName);
    let scope = view.scopes.get(caller);
    if (scope === undefined) view.scopes.set(caller, (scope = this.#sharedScope(caller, view)));
    return scope;
  }

  /** The rules' denials, the views' exclusions and the guards' patterns, less those of whole servers and of URIs. */
  get nameDenials(): { at: string; pattern: string; matcher: Matcher }[] {
    return [
      ...this.#rules.map(({ deny }) => deny),
      ...[...this.#views.values()].map(({ exclude }) => exclude),
      this.#guarded,
    ]
      .flat()
      .filter(({ matcher }) => !matcher.isEverything && !/[:/]/.test(matcher.name.text))
      .map(({ matcher, decision }) => ({
        at: decision.rule!,
        pattern: `${matcher.server.text}/${matcher.name.text}`,
        matcher,
      }));
  }

  /** The patterns for exactly this server that match none of its tools and prompts. Those for URIs are left out. */
  unmatched(server: string, names: Iterable<string>): { at: string; pattern: string }[] {
    const known = [...names];
    const clauses = [
      ...this.#rules.flatMap(({ allow, deny }) => [...allow, ...deny]),
      ...[...this.#views.values()].flatMap(({ include, exclude }) => [...include, ...exclude]),
      ...this.#others,
      ...this.#guarded,
    ];
    return clauses.flatMap(({ matcher, decision: { rule } }) => {
      const { name } = matcher;
      const isForNames = matcher.server.text === server && !matcher.isEverything && !/[:/]/.test(name.text);
      if (rule === undefined || !isForNames || known.some((each) => name.matches(each))) return [];
      return { at: rule, pattern: `${server}/${name.text}` };
    });
  }

  #viewNamed(name: string | undefined): PolicyView {
    return name === undefined ? this.#whole : (this.#views.get(name) ?? this.#nothing);
  }

  #sharedScope(caller: Caller, view: PolicyView): Scope {
    const applies = this.#rules.map(({ who }) => matchesWho(who, caller));
    const keyView = isNarrowed(caller) ? this.#viewNamed(caller.personalKey?.view) : undefined;
    const readOnly = caller.personalKey?.readOnly ?? false;
    const key = JSON.stringify([view.name, keyView?.name, readOnly, applies.map(Number).join("")]);
    let scope = this.#scopes.get(key);
    if (scope === undefined) {
      const rules = this.#rules.filter((_, index) => applies[index]);
      scope = new RuleScope({
        allow: rules.flatMap(({ allow }) => allow),
        deny: [...rules.flatMap(({ deny }) => deny), ...view.exclude, ...(keyView?.exclude ?? [])],
        include: view.include,
        narrowing: keyView?.include.map((clause) => ({ ...clause, readOnly })),
        outsideView: { allowed: false, rule: view.at },
      });
      this.#scopes.set(key, scope);
    }
    return scope;
  }
}

function compile(
  patterns: readonly Pattern[],
  rule: string | undefined,
  allowed: boolean,
  readOnly = false,
): Clause[] {
  return patterns.map((pattern) => ({
    matcher: new Matcher(pattern),
    readOnly,
    decision: { allowed, rule },
  }));
}

function compileView(
  at: string | undefined,
  name: string,
  include: readonly Pattern[],
  exclude: readonly Pattern[],
): PolicyView {
  return {
    at,
    name,
    include: compile(include, at, true),
    exclude: compile(exclude, at, false),
    scopes: new WeakMap(),
  };
}
