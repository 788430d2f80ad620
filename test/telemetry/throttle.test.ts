import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { createLog, type Log } from "../../src/telemetry/log.js";
import { throttled } from "../../src/telemetry/throttle.js";
import { FakeClock } from "../kit/fake-clock.js";

async function linesOf(use: (log: Log, clock: FakeClock) => Promise<void> | void) {
  const stream = new PassThrough();
  const output = text(stream);
  const clock = new FakeClock();
  const log = createLog({ level: "info", stream, redact: (line) => line });
  await use(throttled(log, clock), clock);
  await log.close();
  stream.end();
  const lines = (await output).trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line) as { message: string; dropped?: number });
}

function repeat(times: number, action: () => void): void {
  for (let n = 0; n < times; n++) action();
}

test("lets a burst through, then ten lines a second, and counts the rest", async () => {
  const lines = await linesOf(async (log, clock) => {
    await clock.advance(3_600_000);
    repeat(1_000, () => log.info("burst"));
    await clock.advance(1_000);
    repeat(50, () => log.child({ pid: 1 }).error("later"));
    await clock.advance(1_000);
  });
  expect(lines.filter(({ message }) => message === "burst")).toHaveLength(100);
  expect(lines.filter(({ message }) => message === "later")).toHaveLength(10);
  expect(lines.flatMap(({ dropped }) => dropped ?? [])).toEqual([900, 40]);
});

test("lines at a level that is off use up nothing", async () => {
  const lines = await linesOf((log) => {
    repeat(1_000, () => log.debug("hidden"));
    log.error("shown");
  });
  expect(lines).toMatchObject([{ message: "shown" }]);
});
