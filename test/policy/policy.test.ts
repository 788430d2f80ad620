import fc from "fast-check";
import { expect, test } from "vitest";
import type { AccessRule } from "../../src/policy/config.js";
import { Policy } from "../../src/policy/policy.js";
import { matchesWho } from "../../src/policy/who.js";
import type { Caller } from "../../src/protocol/caller.js";

const key = (name: string, groups: string[] = []): Caller => ({
  id: `key:${name}`,
  groups,
  authenticated: true,
});
const rule = (at: string, settings: Partial<AccessRule>): AccessRule => ({
  at,
  who: ["*"],
  allow: [],
  deny: [],
  readOnly: false,
  ...settings,
});
const person: Caller = {
  id: "user:https://idp s1",
  groups: ["a:b"],
  authenticated: true,
  user: { subject: "s1", name: "ci", scopes: ["read"], token: undefined, expiresAt: 0 },
};

test.each([
  ...["*", "group:a:b", "user:s1", "user:ci", "scope:read"].map((who) => [who, true]),
  ...["key:ci", "group:a", "user:S1", "scope:a:b", "group:read"].map((who) => [who, false]),
] as [string, boolean][])("%s names the person: %s", (who, expected) => {
  expect(matchesWho([who], person)).toBe(expected);
});

test("a key is not the user of the same name", () => {
  expect([matchesWho(["key:ci"], key("ci")), matchesWho(["user:ci"], key("ci"))]).toEqual([true, false]);
});

const SERVERS = ["a", "ab", "b"];
const NAMES = ["x", "y", "xx", "xy", "yx", "xyx", "yxy", "xxyy"];
const uriOf = (name: string): string => `n://h/${name}`;
const word = fc.string({ unit: fc.constantFrom("x", "y", "*"), minLength: 1, maxLength: 4 });
const patterns = fc.array(
  fc.oneof(
    { arbitrary: fc.constant("*"), weight: 1 },
    {
      arbitrary: fc
        .tuple(fc.constantFrom(...SERVERS, "*", "a*"), fc.oneof(word, word.map(uriOf)))
        .map((parts) => parts.join("/")),
      weight: 6,
    },
  ),
  { maxLength: 3 },
);
const groups = fc.subarray(["g", "h"]);
const rules = fc.array(
  fc.record({
    at: fc.constant("rule"),
    who: fc.subarray(["*", "group:g", "group:h"]),
    allow: patterns,
    deny: patterns.map((all) => all.slice(2)),
    readOnly: fc.boolean(),
  }),
  { maxLength: 5 },
);
const views = fc.option(
  fc.record({
    at: fc.constant("view"),
    name: fc.constant("v"),
    include: patterns,
    exclude: patterns.map((all) => all.slice(2)),
  }),
  { nil: undefined, freq: 2 },
);

function naiveMatch(list: readonly string[], server: string, name: string): boolean {
  return list.some((pattern) => {
    const source = (pattern === "*" ? "*/*" : pattern).replace("/", "\n").replaceAll("*", ".*");
    return new RegExp(`^${source}$`).test(`${server}\n${name}`);
  });
}

test("decisions, reach and templates agree with a naive model", () => {
  const seen = new Set<string>();
  fc.assert(
    fc.property(fc.option(rules, { nil: undefined }), views, groups, (access, view, memberOf) => {
      const scope = new Policy({ access, views: view ? [view] : [] }).scopeFor(
        key("k", memberOf),
        view?.name,
      );
      const mine = access?.filter(({ who }) =>
        who.some((each) => each === "*" || memberOf.includes(each.slice(6))),
      );
      for (const server of SERVERS) {
        const model = (name: string, reads: boolean): boolean =>
          (!mine ||
            mine.some(({ allow, readOnly }) => (reads || !readOnly) && naiveMatch(allow, server, name))) &&
          !mine?.some(({ deny }) => naiveMatch(deny, server, name)) &&
          (!view || (naiveMatch(view.include, server, name) && !naiveMatch(view.exclude, server, name)));
        const actual = NAMES.flatMap((name) => [
          scope.allowsTool(server, name, false),
          scope.allowsTool(server, name, true),
          scope.allowsPrompt(server, name),
          scope.allowsUri(server, uriOf(name)),
        ]);
        expect(actual).toEqual(
          NAMES.flatMap((name) => [
            model(name, false),
            model(name, true),
            model(name, true),
            model(uriOf(name), true),
          ]),
        );

        const reach = scope.reach(server);
        const isListed = scope.allowsTemplate(server, uriOf("{name}"));
        if (reach !== "some") expect(new Set([...actual, isListed])).toEqual(new Set([reach === "all"]));
        if (NAMES.some((name) => model(uriOf(name), true))) expect(isListed).toBe(true);
        seen.add(reach);
      }
    }),
    { seed: 4, numRuns: 1_000 },
  );
  expect(seen.size).toBe(3);
});

test("explain names the rule or view that decided", () => {
  const access = [rule("allowing", { allow: ["s/*"] }), rule("denying", { deny: ["s/drop"] })];
  const policy = new Policy({
    access,
    views: [{ at: "view", name: "v", include: ["*/a*"], exclude: ["s/ab"] }],
  });
  const explain = (server: string, name: string): unknown =>
    policy.scopeFor(person, "v").explain(server, "tool", name, false);
  expect([
    explain("s", "a"),
    explain("s", "drop"),
    explain("s", "ab"),
    explain("s", "b"),
    explain("t", "a"),
  ]).toEqual([
    { allowed: true, rule: "allowing" },
    ...["denying", "view", "view", undefined].map((at) => ({ allowed: false, rule: at })),
  ]);
});

test("callers with the same rules share a scope, whose key follows the rights and not their place", () => {
  const eng = rule("1", { who: ["group:eng"], allow: ["s/*"] });
  const policy = new Policy({ access: [eng], views: [] });
  const keyOf = (...access: AccessRule[]): string =>
    new Policy({ access, views: [] }).scopeFor(key("a", ["eng"]), undefined).key;
  expect(policy.scopeFor(key("a", ["eng"]), undefined)).toBe(
    policy.scopeFor(key("b", ["eng", "x"]), undefined),
  );
  expect(keyOf(rule("0", { who: ["key:z"], deny: ["*"] }), { ...eng, at: "2" })).toBe(keyOf(eng));
  const others = [
    keyOf(),
    keyOf(eng),
    keyOf({ ...eng, readOnly: true }),
    keyOf({ ...eng, allow: [], deny: ["s/*"] }),
  ];
  expect(new Set(others).size).toBe(4);
});

test("a view that does not exist holds nothing", () => {
  expect(new Policy({ access: undefined, views: [] }).scopeFor(person, "gone").reach("s")).toBe("none");
});

test("unmatched gives the name patterns for that server alone", () => {
  const access = [
    rule("r", { allow: ["s/*", "s/get_*", "*/none", "t/none", "s/file:///*"], deny: ["s/delet_*"] }),
  ];
  const policy = new Policy({ access, views: [{ at: "v", name: "v", include: ["s/x"], exclude: [] }] });
  expect(policy.unmatched("s", new Set(["get_a", "delete_a"]).values())).toEqual([
    { at: "r", pattern: "s/delet_*" },
    { at: "v", pattern: "s/x" },
  ]);
});
