// What the audit trail's outputs hold while they are down.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startCollector } from "../../kit/collector.js";
import { times, waitFor } from "../../kit/wait.js";
import { served } from "../checks.js";
import { KIB, MIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

const ARGUMENTS = { text: "x".repeat(16_000) };
const DAY_MS = 86_400_000;
const PATIENCE = { limitMs: 60_000 };

async function call(trial: Trial, count: number): Promise<void> {
  const host = await trial.host();
  await times(count, async () => served(await host.call(ARGUMENTS)), 1);
}

/** A restart adds a line of its own, as it names the port that the first start was given. */
function callsIn({ entries }: Awaited<ReturnType<typeof startCollector>>): number {
  return entries.filter(({ method }) => method === "tools/call").length;
}

async function withCollector(trial: Trial, audit: object): ReturnType<typeof startCollector> {
  const collector = await startCollector();
  trial.stage.defer(collector.close);
  collector.answer = () => ({ status: 503 });
  const settings = { arguments: true, collector: { url: collector.url, format: "jsonl" }, ...audit };
  await trial.start({ config: { audit: settings } });
  return collector;
}

export const AUDIT_OUTPUTS: readonly Limit[] = [
  {
    name: "audit.maxFiles",
    variant: "in a collector's outage",
    stated: 10,
    least: 2,
    async run(trial, size) {
      // Each line fills a file.
      const collector = await withCollector(trial, { maxFileBytes: 20_000 });
      await call(trial, size + 1);
      await waitFor("one loss", async () => (await trial.metric("audit_lost_total")) === 1);
      await trial.restart(() => (collector.answer = () => ({ status: 200 })));
      await waitFor("the rest", () => callsIn(collector) === size, PATIENCE);
      assert.deepEqual(
        collector.entries.flatMap(({ lost }) => lost ?? []),
        [1],
      );
    },
  },
  {
    name: "Audit lines in one request to a collector",
    stated: 512 * KIB,
    async run(trial, size) {
      const collector = await withCollector(trial, {});
      await call(trial, 100);
      await trial.restart(() => (collector.answer = () => ({ status: 200 })));
      await waitFor("every entry", () => callsIn(collector) === 100, PATIENCE);
      const largest = Math.max(
        ...collector.requests.map(({ body }) => body.replace(/,"id":"\w+"/g, "").length),
      );
      assert(largest <= size && largest > size - 17_000, `the largest had ${largest} bytes`);
    },
  },
  {
    name: "Audit lines that wait for standard output",
    stated: 16 * MIB,
    async run(trial, size) {
      await trial.start({ config: { audit: { arguments: true, stdout: true } } });
      const { stdout } = trial.gateway.child.process;
      stdout.pause();
      await call(trial, Math.floor(size / 16_500));
      assert.equal(await trial.metric("audit_lost_total"), 0);
      await call(trial, 100);
      assert((await trial.metric('audit_lost_total{output="stdout"')) > 0);
      await trial.servesOthers();
      const marked = trial.gateway.child.says('Z","lost":');
      stdout.resume();
      await marked;
    },
  },
  {
    name: "audit.maxDays",
    stated: 90,
    hasNoDefault: true,
    least: 1,
    async run(trial, size) {
      const dir = join(trial.stage.folder, "audit");
      mkdirSync(dir);
      for (const [index, days] of [size + 0.01, size - 0.01].entries()) {
        const line = JSON.stringify({ time: new Date(Date.now() - days * DAY_MS) });
        writeFileSync(join(dir, `audit-00000${index + 1}.jsonl`), `${line}\n`);
      }
      await trial.start({ config: { audit: { dir } } });
      await waitFor("the older file to go", () => readdirSync(dir).join() === "audit-000002.jsonl");
    },
  },
];
