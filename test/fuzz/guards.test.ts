import fc from "fast-check";
import { expect, test } from "vitest";
import { checkArguments } from "../../src/guards/conditions/check-arguments.js";
import { findMistake } from "../../src/guards/conditions/mistakes.js";
import { conditionOf, factsOf } from "../../src/guards/conditions/condition.js";
import { MisfitError, readArguments } from "../../src/guards/conditions/read-arguments.js";
import { redactMessage } from "../../src/guards/redact/redact-message.js";
import { TextRedactor } from "../../src/guards/redact/text-redactor.js";
import { Json } from "../../src/json/json.js";
import { ANONYMOUS } from "../../src/protocol/caller.js";
import { TOKEN } from "../guards/support.js";
import { mutate, mutations, sample } from "./mutation.js";

const parsed = (text: string): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
};

test("a secret is hidden however its text is escaped, and what is left is the same JSON", () => {
  const redactor = new TextRedactor({ find: ["secrets"], patterns: ["EMP-\\d+"] });
  const filler = fc.string({
    unit: fc.constantFrom(..."é😀".match(/./gu)!, ...' "\\/\n\t{}[]:,'.split("")),
    maxLength: 8,
  });
  const spellings = fc.array(fc.array(fc.boolean(), { minLength: 7 }), { minLength: 1, maxLength: 3 });
  const cases = fc.tuple(filler, fc.constantFrom(TOKEN, "EMP-12"), filler, spellings);
  for (const [before, secret, after, levels] of sample(cases, 1000)) {
    const escape = (text: string, flags: boolean[]) =>
      text
        .split("")
        .map((char, index) =>
          flags[index % flags.length] && char !== "\\"
            ? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`
            : JSON.stringify(char).slice(1, -1),
        );
    const given = levels.reduce(
      (text, flags) => `["${escape(text, flags).join("")}"]`,
      `${before} ${secret} ${after}`,
    );
    const opened = levels.reduce((text) => JSON.parse(text)[0], redactMessage(given, redactor));
    expect(opened).toBe(`${before} [redacted] ${after}`);
  }
});

test("any JSON is still JSON after the broadest pattern, and is untouched by one that finds nothing", () => {
  const [broad, narrow] = [".", "never-there"].map(
    (pattern) => new TextRedactor({ find: [], patterns: [pattern] }),
  );
  for (const value of sample(fc.jsonValue(), 500)) {
    const given = JSON.stringify(
      { content: [{ data: value, blob: value }], structuredContent: value },
      null,
      1,
    );
    expect(parsed(redactMessage(given, broad!))).toBeDefined();
    expect(redactMessage(given, narrow!)).toBe(given);
  }
});

test("a broken schema or odd arguments give a reason, and nothing worse", () => {
  const node = { type: ["object", "null"], properties: { next: { $ref: "#/$defs/node" }, n: { enum: [1] } } };
  const schema = {
    allOf: [{ $ref: "#" }],
    properties: { a: { items: { anyOf: [node, { $ref: "#" }] } } },
    $defs: { node },
  };
  const faults = sample(fc.tuple(mutations, mutations), 1000).flatMap(([ofSchema, ofArgs]) => {
    const args = mutate({ a: [{ next: { n: 1, next: null } }] }, ofArgs);
    try {
      if (parsed(args))
        checkArguments(readArguments(Json.fromBytes(Buffer.from(args))), parsed(mutate(schema, ofSchema)), [
          { outer: ["a"], inner: ["n"] },
        ]);
      return [];
    } catch (error) {
      return error instanceof MisfitError ? [] : [error];
    }
  });
  expect(faults).toEqual([]);
});

test("any text is a mistake, or a condition that gives an answer", () => {
  const words = [
    "args",
    ".a",
    ".isUnder",
    ".matches",
    ".all",
    "has",
    "(",
    ")",
    "[",
    "]",
    "'/a'",
    "1",
    "x",
    ",",
    "==",
    "&&",
    "!",
    "{",
    "}",
    ":",
  ];
  const sources = sample(fc.string({ unit: fc.constantFrom(...words), minLength: 1, maxLength: 5 }), 3000);
  const sound = sources.filter((source) => !findMistake(source));
  expect(sound.length).toBeGreaterThan(0);
  for (const source of sound)
    expect(typeof conditionOf(source).evaluate(factsOf(ANONYMOUS, "s", "t"), new Map())).toMatch(
      /boolean|string/,
    );
});
