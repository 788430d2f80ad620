import { join } from "node:path";
import { expect, test } from "vitest";
import { Audit } from "../../src/telemetry/audit.js";
import { trailIn } from "../access/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { tempFolder } from "../kit/gateway.js";
import { recordingLog } from "../kit/recording-log.js";

test("refusals from any number of addresses take 41 lines a minute, which count them all", async () => {
  const [folder, clock] = [tempFolder(), new FakeClock()];
  const config = { dir: join(folder, "data/audit"), arguments: false, maxFileBytes: 1e8, maxFiles: 2 };
  const audit = new Audit(config, { clock, log: recordingLog(), redact: String });
  const entry = { caller: "unknown", method: "http", outcome: "invalid_token", durationMs: 0, traceId: "" };
  for (let count = 0; count < 10_000; count++)
    audit.recordUnidentified({
      ...entry,
      decision: "denied",
      time: clock.now(),
      address: `::${count % 5000}`,
    });
  await audit.close();

  const trail = trailIn(folder);
  expect(trail).toHaveLength(41);
  expect(trail.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(10_000);
  expect(trail.at(-1)).toMatchObject({ outcome: "refused", count: 9960 });
  expect(trail.at(-1).address).toBeUndefined();
});
