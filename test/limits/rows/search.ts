// What a search view learns.
import assert from "node:assert/strict";
import { PUBLIC } from "../../kit/messages.js";
import { tool } from "../../kit/scripted-server.js";
import { range } from "../../kit/wait.js";
import { served, textOf } from "../checks.js";
import type { Limit } from "../limit.js";
import type { Scene, Trial } from "../trial.js";

const WORDS_IN_A_SEARCH = 25;
const LEARNING: Scene = {
  hasKeys: true,
  script: { "tools/list": () => ({ tools: [tool("work")], ...PUBLIC }) },
  config: { views: { lean: { search: true, learn: true } } },
};

/** Each word is a number with a letter before it, and can find the tool only by having been learned. */
async function learner(
  trial: Trial,
  caller: number,
): Promise<{ finds(words: number[]): Promise<boolean>; teach(words: number[]): Promise<void> }> {
  const host = await trial.host("modern", caller, "/mcp/lean");
  const finds = async (words: number[]): Promise<boolean> => {
    const query = words.map((word) => `w${word}`).join(" ");
    return textOf(await host.call({ query }, "search_tools"))!.includes("a__work");
  };
  const teach = async (words: number[]): Promise<void> => {
    for (let at = 0; at < words.length; at += WORDS_IN_A_SEARCH) {
      await finds(words.slice(at, at + WORDS_IN_A_SEARCH));
      served(await host.call({}, "a__work"));
    }
  };
  return { finds, teach };
}

export const SEARCH: readonly Limit[] = [
  {
    name: "Words that a caller teaches a view",
    stated: 20_000,
    async run(trial, size) {
      await trial.start(LEARNING);
      await (await learner(trial, 0)).teach(range(size + 1));
      await trial.restart(() => {});
      const caller = await learner(trial, 0);
      assert.deepEqual([await caller.finds([1]), await caller.finds([0])], [true, false]);
    },
  },
  {
    name: "Words that a caller teaches others for one tool",
    stated: 16,
    async run(trial, size) {
      await trial.start(LEARNING);
      for (const caller of [0, 1]) await (await learner(trial, caller)).teach(range(size + 1));
      await trial.restart(() => {});
      const other = await learner(trial, 2);
      assert.deepEqual([await other.finds([1]), await other.finds([0])], [true, false]);
    },
  },
];
