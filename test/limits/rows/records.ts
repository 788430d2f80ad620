// What is kept for admins to read.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { served } from "../checks.js";
import { padded } from "../client.js";
import { MIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const ARGUMENTS_LENGTH = 16_384;

function argumentsOf(length: number): { readonly text: string } {
  return JSON.parse(padded(length, (text) => JSON.stringify({ text })));
}

/** Makes these calls with the trail on, and gives its files, oldest first. */
async function audited(trial: Trial, audit: object, lengths: readonly number[]): Promise<string[]> {
  const dir = join(trial.stage.folder, "audit");
  await trial.start({ config: { audit: { dir, arguments: true, ...audit } } });
  const host = await trial.host();
  await times(lengths.length, async (index) => served(await host.call(argumentsOf(lengths[index]!))), 1);
  return trial.restart(() =>
    readdirSync(dir)
      .sort()
      .map((name) => readFileSync(join(dir, name), "utf8")),
  );
}

function linesIn(text: string): string[] {
  return text.trimEnd().split("\n");
}

/** Changes the description of every tool several times, and requires that the history stops at `kept`. */
async function changes(trial: Trial, tools: number, edits: number, kept: number): Promise<void> {
  let revision = 0;
  const listing = (): object => ({
    tools: range(tools).map((index) => ({ ...tool(`tool-${index}`), description: `Revision ${revision}` })),
    ttlMs: 0,
  });
  await trial.start({ script: { "tools/list": listing } });
  const host = await trial.host();
  for (; revision <= edits; revision++) {
    const expected = Math.min(kept, revision * tools);
    served(await host.request("tools/list"));
    await waitFor(
      `${expected} changes`,
      async () => JSON.parse(await trial.fetch("/admin/api/changes?server=a")).total === expected,
    );
  }
  await trial.restart(() => revision--);
  assert.equal(JSON.parse(await trial.fetch("/admin/api/changes?server=a")).total, kept);
}

export const RECORDS: readonly Limit[] = [
  {
    name: "Characters of audited arguments",
    stated: ARGUMENTS_LENGTH,
    async run(trial, size) {
      const [file] = await audited(trial, {}, [size, size + 1]);
      const [whole, cut] = linesIn(file!).map((line) => JSON.parse(line).arguments);
      assert.deepEqual(whole, argumentsOf(size));
      assert(cut.endsWith(`(${size + 1} characters in all)`));
    },
  },
  {
    name: "audit.maxFileBytes",
    stated: 100 * MIB,
    least: 100_000,
    async run(trial, size) {
      const count = Math.ceil(size / ARGUMENTS_LENGTH);
      const files = await audited(trial, {}, Array(count).fill(ARGUMENTS_LENGTH));
      assert.deepEqual([files.length, files.flatMap(linesIn).length], [2, count]);
      assert(files[0]!.length <= size && files[0]!.length + linesIn(files[1]!)[0]!.length >= size);
    },
  },
  {
    name: "audit.maxFiles",
    stated: 10,
    least: 2,
    async run(trial, size) {
      // Each line fills a file.
      const lengths = Array.from({ length: size + 1 }, (_, index) => ARGUMENTS_LENGTH - index);
      const files = await audited(trial, { maxFileBytes: 20_000 }, lengths);
      assert.deepEqual(
        files.map((line) => JSON.parse(line).arguments),
        lengths.slice(1).map(argumentsOf),
      );
    },
  },
  {
    name: "Recent calls",
    stated: 1000,
    async run(trial, size) {
      await trial.start();
      const host = await trial.host();
      const kept = async (server: string): Promise<number> =>
        JSON.parse(await trial.fetch(`/admin/api/calls?server=${server}&limit=${size}`)).calls.length;
      await trial.servesOthers();
      await times(size - 1, async () => served(await host.call()));
      assert.deepEqual([await kept("other"), await kept("a")], [1, size - 1]);
      served(await host.call());
      await waitFor("the oldest to go", async () => (await kept("other")) === 0);
      assert.equal(await kept("a"), size);
    },
  },
  {
    name: "Failures of one caller",
    stated: 200,
    async run(trial, size) {
      await trial.start();
      const host = await trial.host();
      await times(size + 1, (index) => host.call({}, `absent-${index}`), 1);
      await trial.restart(() => {});
      const { calls } = JSON.parse(await trial.fetch("/admin/api/calls?outcome=failed&limit=1000"));
      assert.deepEqual([calls.length, calls.at(-1).name], [size, "absent-1"]);
    },
  },
  { name: "Changes to one tool", stated: 32, run: (trial, size) => changes(trial, 1, size + 1, size) },
  // The history is kept in pages, which this many tools fill.
  { name: "Changes to one server", stated: 1024, run: (trial, size) => changes(trial, 2 * size, 1, size) },
];
