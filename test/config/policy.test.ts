import { join } from "node:path";
import { expect, test } from "vitest";
import { load, onlyError, summary } from "./support.js";

const BASE = {
  mcpServers: {
    github: { command: "a" },
    "My Files": { command: "b" },
    off: { command: "c", disabled: true },
  },
  auth: { keys: [{ name: "alice", key: "alice-key", groups: ["eng"] }] },
};
const rule = (settings: object): object => ({ access: [{ who: ["*"], ...settings }] });
const limit = (settings: object): object => ({ rateLimits: [{ calls: 1, perMs: 1, ...settings }] });
const warningsOf = (settings: object): string[] => load({ ...BASE, ...settings }).warnings.map(summary);

test("rules, views and limits load with their places and defaults", () => {
  const { config, warnings } = load({
    ...BASE,
    ...rule({ deny: ["off/*", "my-*/file:///a/*"] }),
    ...limit({}),
    views: { docs: { exclude: ["github/*"] } },
  });
  const at = expect.stringMatching(/gateway\.json:\d+:5$/);
  expect(warnings).toEqual([]);
  expect(config.access).toEqual([
    { at, who: ["*"], allow: [], deny: ["off/*", "my-*/file:///a/*"], readOnly: false },
  ]);
  expect(config.views).toEqual([{ at, name: "docs", include: ["*"], exclude: ["github/*"], scripts: false }]);
  expect(config.rateLimits).toEqual([{ at, who: ["*"], on: ["*"], calls: 1, perMs: 1 }]);
});

test("no rules differ from an empty list of them", () => {
  expect([load({}).config.access, load({ access: [] }).config.access]).toEqual([undefined, []]);
});

test.each([
  [rule({ deny: ["githbu/*"] }), 'matches no server | did you mean "github"?'],
  [rule({ deny: ["x*/*"] }), "matches no server"],
  [{ views: { v: { exclude: ["nope/*"] } } }, "matches no server"],
  [limit({ on: ["nope/*"] }), "matches no server"],
  [rule({ who: ["key:alcie"], deny: ["*"] }), 'did you mean "key:alice"?'],
  [limit({ who: ["key:bob"] }), "no key has this name"],
  [rule({ who: ["user:alice"], deny: ["*"] }), "matches nobody"],
  [rule({ allow: ["My Files/*"] }), 'start it with "my-files/"'],
  ...["github", "github/", "/x", "github__x", "GitHub/x", "github/x "].map((pattern) => [
    rule({ allow: [pattern] }),
    "not a pattern",
  ]),
  [rule({ deny: ["github/users://{id}"] }), "write * in its place"],
  ...["eng", "group:", "role:a", "group: eng", "user:*@a"].map((who) => [
    rule({ who: [who], allow: ["*"] }),
    "does not name callers",
  ]),
  [rule({ who: [], deny: ["*"] }), "would never apply"],
  [limit({ on: [] }), "would never apply"],
  [limit({ calls: undefined }), '"calls" is missing'],
  [{ access: [{ allow: ["*"] }] }, '"who" is missing'],
  [{ access: {} }, "write a list"],
  [rule({}), "neither"],
  [rule({ deny: ["*"], readOnly: true }), "this rule has none"],
  [rule({ allow: ["*"], readonly: true }), "unknown key"],
  [{ views: { github: {} } }, "already the path of a server"],
  [{ views: { "My View": {} } }, 'write "my-view"'],
  [{ audit: "yes" }, "true, false or an object"],
  [{ store: "redis://a" }, 'add "secret"'],
  [{ store: "http://a", secret: "0123456789abcdef" }, "not a Redis URL"],
  [{ store: "redis://:50%off@a", secret: "0123456789abcdef" }, "not a Redis URL"],
  [{ store: "redis://a/main", secret: "0123456789abcdef" }, "not a Redis URL"],
  [{ store: "redis://a?ssl=true", secret: "0123456789abcdef" }, "rediss:// for TLS"],
] as [object, string][])("%j is an error", (settings, message) => {
  expect(onlyError({ ...BASE, ...settings })).toContain(message);
});

test.each([
  [rule({ allow: ["nope/*"] }), "matches no server"],
  [{ views: { v: { include: ["nope/*"] } } }, "matches no server"],
  [rule({ who: ["key:bob"], allow: ["*"] }), "no key has this name"],
  [rule({ who: ["group:ops"], deny: ["*"] }), "no key is in this group"],
])("%j is a warning", (settings, message) => {
  expect(warningsOf(settings)).toEqual([expect.stringContaining(message)]);
});

test.each([
  ["key:alice", { who: ["*"], allow: ["*"] }, 1],
  ["key:alice", { who: ["group:eng"], allow: ["git*/*"] }, 1],
  ["*", { who: ["group:eng"], allow: ["*"] }, 0],
  ["key:alice", { who: ["*"], allow: ["github/add_comment"] }, 0],
  ["key:alice", { who: ["*"], allow: ["*"], readOnly: true }, 0],
])("readOnly for %s beside %j gives %i warnings", (who, other, count) => {
  const warnings = warningsOf({
    mcpServers: { github: { command: "x", trustAnnotations: true } },
    access: [{ who: [who], allow: ["github/*"], readOnly: true }, other],
  });
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining("is defeated by the rule on line")));
});

test.each([
  ["plain/*", 1],
  ["listed/*", 0],
  ["*", 0],
])("readOnly on %s gives %i warnings that it admits no tool", (pattern, count) => {
  const warnings = warningsOf({
    mcpServers: { plain: { command: "x" }, listed: { command: "x", readOnlyTools: ["get"] } },
    ...rule({ allow: [pattern], readOnly: true }),
  });
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining("admits no tool")));
});

test.each([
  [{}, false],
  [{ auth: "none" }, false],
  [{ audit: true }, true],
  [{ audit: {} }, true],
  [BASE, true],
  [{ ...BASE, audit: false }, false],
])("with %j, audit is on: %s", (settings, isOn) => {
  const { audit, dataDir } = load(settings).config;
  const defaults = {
    dir: join(dataDir, "audit"),
    arguments: false,
    maxFileBytes: 100 * 2 ** 20,
    maxFiles: 10,
    stdout: false,
  };
  expect(audit).toEqual(isOn ? defaults : undefined);
});
