import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { lengthOf } from "../../src/json/pieces.js";
import { LineSplitter } from "../../src/net/line-splitter.js";
import { Backpressure, UNCOUNTED_BYTES } from "../../src/resilience/backpressure.js";
import { ByteQuota } from "../../src/resilience/byte-quota.js";
import { FakeClock } from "../kit/fake-clock.js";

const CHUNK = 2 * UNCOUNTED_BYTES;
const TIMEOUT_MS = 10_000;

/** Two streams of one server, whose unfinished lines have filled the quota. The second has a chunk waiting. */
async function filled() {
  const [quota, clock] = [new ByteQuota(2 * CHUNK), new FakeClock()];
  const backpressure = new Backpressure(quota, clock, "a", TIMEOUT_MS);
  const seen: (number | string)[] = [];
  const open = (): PassThrough => {
    const stream = new PassThrough();
    const lines = new LineSplitter(Infinity, { line: (line) => seen.push(lengthOf(line)), overlong() {} });
    backpressure.read(stream, lines, ({ reason }) => {
      seen.push(reason);
      lines.skip();
    });
    return stream;
  };
  const [first, second] = [open(), open()];
  for (const stream of [first, second, second]) await write(stream, "x".repeat(CHUNK));
  expect([first.isPaused(), second.isPaused(), quota.used]).toEqual([false, true, 2 * CHUNK]);
  return { quota, clock, seen, first, second };
}

async function write(stream: PassThrough, text: string): Promise<void> {
  stream.write(text);
  await nextTurn();
}

test("the oldest message goes on past the quota, and the next is read whole once it has ended", async () => {
  const { quota, seen, first, second } = await filled();
  await write(first, `${"x".repeat(CHUNK)}\n`);
  await write(second, "\n");
  expect(seen).toEqual([2 * CHUNK, 2 * CHUNK]);
  expect([quota.used, quota.waiters.size]).toEqual([0, 0]);
});

test("a stream that closes makes room for one that waits", async () => {
  const { quota, first, second } = await filled();
  first.destroy();
  await nextTurn();
  expect([second.isPaused(), quota.used]).toEqual([false, 2 * CHUNK]);
});

test("a message that has waited for half the timeout is dropped, and names the limit", async () => {
  const { quota, clock, seen, second } = await filled();
  await clock.advance(TIMEOUT_MS / 2 - 1);
  expect(seen).toEqual([]);
  await clock.advance(1);
  expect(seen).toEqual([expect.stringContaining(`limits.maxBufferedBytes (${2 * CHUNK})`)]);
  expect([second.isPaused(), quota.used, quota.waiters.size]).toEqual([false, CHUNK, 0]);
});
