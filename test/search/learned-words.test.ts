import fc from "fast-check";
import { expect, test } from "vitest";
import { LearnedWords, pairKey, toolKey } from "../../src/search/learning/learned-words.js";
import { range } from "../kit/wait.js";

const use = (term: string, count = 1, name = "tool") =>
  [pairKey(term, toolKey({ server: "s", name })), count] as const;
const uses = (length: number) => range(length).map((at) => use(`w${at}`));
const countOf = (words: LearnedWords, term: string, caller: string) =>
  words.usesOf(term, caller)[0]?.count ?? 0;

test("a caller's uses count in full for them, and as one vote for others once two agree", () => {
  const words = new LearnedWords();
  words.replace("alice", [use("word", 1000)]);
  expect(["alice", "carol"].map((caller) => countOf(words, "word", caller))).toEqual([1000, 0]);
  words.replace("bob", [use("word")]);
  expect(["bob", "carol"].map((caller) => countOf(words, "word", caller))).toEqual([1, 2]);
  words.forget("alice");
  expect(countOf(words, "word", "carol")).toBe(0);
});

test("whatever a caller does, one other caller's words make no difference to what they get", () => {
  const term = fc.constantFrom(...range(20).map((at) => `w${at}`));
  const history = fc.array(fc.tuple(term, fc.integer({ min: 1, max: 3 }), fc.constantFrom("a", "b")), {
    size: "large",
  });
  const property = fc.property(history, history, history, term, (theirs, saved, unsaved, asked) => {
    const [alone, together] = [[], theirs].map((others) => {
      const words = new LearnedWords();
      const pairsIn = (each: typeof others) => each.map((one) => use(...one));
      words.replace("other", pairsIn(others));
      words.replace("me", pairsIn(saved));
      words.add("me", pairsIn(unsaved));
      return new Set(words.usesOf(asked, "me"));
    });
    expect(together).toEqual(alone);
  });
  fc.assert(property);
});

test("a caller who runs one tool after every word seconds only their 16 most used", () => {
  const words = new LearnedWords();
  for (const at of range(100)) words.replace(`caller${at}`, [use(`w${at}`)]);
  words.replace("pushy", [use("w0"), ...uses(100)]);
  const counted = range(100).filter((at) => countOf(words, `w${at}`, "carol") > 0);
  expect(counted).toEqual([0, ...range(15).map((at) => 85 + at)]);
});

test("a caller keeps their last 20,000 pairs, and a forgotten pair takes its vote with it", () => {
  const words = new LearnedWords();
  for (const caller of ["alice", "bob"]) words.replace(caller, [use("old")]);
  words.add("alice", uses(19_999));
  expect(countOf(words, "old", "carol")).toBe(2);
  words.add("alice", [use("new")]);
  expect(["alice", "bob", "carol"].map((caller) => countOf(words, "old", caller))).toEqual([0, 1, 0]);
});

test("2,000 callers get equal shares of 200,000 pairs, and no more are taken", () => {
  const words = new LearnedWords();
  words.add("first", uses(1000));
  expect(range(2000).filter((at) => !words.add(`caller${at}`, [use("word")]))).toEqual([1999]);
  expect(range(1000).filter((at) => countOf(words, `w${at}`, "first") > 0)).toHaveLength(100);
});
