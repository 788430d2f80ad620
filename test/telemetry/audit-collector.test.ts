import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Outbound } from "../../src/net/outbound.js";
import type { AuditConfig, CollectorConfig } from "../../src/telemetry/audit-config.js";
import { Audit } from "../../src/telemetry/audit.js";
import type { Log } from "../../src/telemetry/log.js";
import { startCollector } from "../kit/collector.js";
import { FakeClock } from "../kit/fake-clock.js";
import { tempFolder } from "../kit/gateway.js";
import { until } from "../kit/until.js";
import { range } from "../kit/wait.js";

const TRACE = "0af7651916cd43dd8448eb211c80319c";

async function setUp(settings: Partial<AuditConfig> = {}, format: CollectorConfig["format"] = "otlp") {
  const collector = await startCollector();
  const dir = tempFolder();
  const clock = new FakeClock();
  const log = { error: vi.fn(), warn: vi.fn(), info: vi.fn(), debug: vi.fn() };
  const losses = { files: 0, stdout: 0, collector: 0 };
  const outbound = new Outbound({});
  onTestFinished(() => outbound.close());
  const config = { dir, arguments: false, maxFileBytes: 2_000, maxFiles: 99, stdout: false, ...settings };
  const open = () =>
    new Audit(
      { ...config, collector: { url: collector.url, format, headers: {} } },
      {
        clock,
        log: log as unknown as Log,
        redact: String,
        losses,
        outbound,
        env: { OTEL_SERVICE_NAME: "gw" },
      },
    );
  let audit = open();
  onTestFinished(() => audit.close());
  let count = 0;
  return {
    collector,
    dir,
    clock,
    log,
    losses,
    status: () => audit.status().at(-1)!,
    numbers: () => collector.entries.flatMap(({ durationMs }) => durationMs ?? []),
    record: (times: number, name = "echo") => {
      const entry = { caller: "key:a", method: "tools/call", name, outcome: "ok", traceId: TRACE };
      for (const _ of range(times))
        audit.record({ ...entry, decision: "allowed", time: clock.now(), durationMs: count++ });
      return new Promise<void>((resolve) => audit.whenWritten(resolve));
    },
    close: () => audit.close(),
    restart: async (meanwhile = () => {}) => {
      await audit.close();
      meanwhile();
      audit = open();
    },
    /** Moves the clock from each of the sender's waits to the next, but never past a request's deadline. */
    soon: (check: () => void) =>
      until(async () => {
        if (!clock.hasTimerOf(10_000)) await clock.advance(1_000);
        check();
      }),
  };
}

test("entries go as OTLP logs", async () => {
  const { collector, record, close } = await setUp();
  await record(1, "half \ud83d");
  await close();
  const [{ headers, body }] = collector.requests as [any];
  expect(headers["content-type"]).toBe("application/json");
  const [{ resource, scopeLogs }] = JSON.parse(body).resourceLogs;
  expect(resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "gw" } });
  const [logRecord] = scopeLogs[0].logRecords;
  expect(logRecord).toMatchObject({ timeUnixNano: "1893456000000000000", severityNumber: 9, traceId: TRACE });
  expect(logRecord.attributes).toContainEqual({
    key: "manifold.name",
    value: { stringValue: "half \ufffd" },
  });
  expect(collector.entries).toMatchObject([{ caller: "key:a", name: "half \ud83d" }]);
});

test.each([
  ["otlp", { status: 503 }],
  ["otlp", { status: 400 }],
  ["jsonl", { status: 401 }],
  ["jsonl", { status: 302, headers: { location: "/sign-in" } }],
  ["otlp", "reset"],
] as const)(
  "%s: an outage (%j) is made up in order, across rotations and a restart",
  async (format, answer) => {
    const { collector, dir, record, restart, soon, numbers, status, log } = await setUp({}, format);
    await record(5);
    await soon(() => expect([numbers(), status().delayMs]).toEqual([range(5), 0]));
    collector.answer = () => answer;
    await record(50);
    await soon(() => expect(log.warn).toHaveBeenCalledOnce());
    await restart(() => appendFileSync(join(dir, "audit-000001.jsonl"), '{"time":"20'));
    await record(45);
    await soon(() => expect(status().delayMs).toBeGreaterThan(5_000));
    collector.answer = () => ({ status: 200 });
    await soon(() => expect(status()).toEqual({ output: "collector", lost: 0, delayMs: 0 }));
    expect(numbers()).toEqual(range(100));
    expect(new Set(collector.entries.map(({ id }) => id)).size).toBe(100);
  },
);

test("what rotation deletes unsent is counted, and the collector is told even after a restart", async () => {
  const { collector, record, restart, close, soon, numbers, losses, status } = await setUp({ maxFiles: 2 });
  await record(3);
  await soon(() => expect([numbers(), status().delayMs]).toEqual([range(3), 0]));
  collector.answer = () => ({ status: 503 });
  await record(97);
  await restart();
  collector.answer = () => ({ status: 200 });
  await close();
  const lost = losses.collector;
  expect(lost).toBeGreaterThan(50);
  expect(collector.entries[3]!.lost).toBe(lost);
  expect(numbers()).toEqual([...range(3), ...range(100).slice(3 + lost)]);
});

test("an entry that is refused costs no other, and a partial success is counted and not repeated", async () => {
  const { collector, record, restart, close, numbers, losses } = await setUp({ maxFileBytes: 1e6 });
  collector.answer = (body) => ({ status: body.includes("odd") ? 400 : body.length > 9_000 ? 413 : 200 });
  await record(20);
  await record(1, "odd");
  await record(20);
  await restart();
  expect([numbers(), losses.collector]).toEqual([range(41).filter((each) => each !== 20), 1]);
  expect(collector.entries[20]!.lost).toBe(1);
  collector.answer = () => ({ status: 200, body: '{"partialSuccess":{"rejectedLogRecords":"2"}}' });
  await record(5);
  await restart();
  await close();
  expect([numbers().length, losses.collector]).toEqual([45, 3]);
});

test("Retry-After is kept to, even at a stop", async () => {
  const { collector, clock, record, close, soon, log } = await setUp();
  collector.answer = () => ({ status: 429, headers: { "retry-after": "120" } });
  await record(1);
  await soon(() => expect(log.warn).toHaveBeenCalled());
  await clock.advance(100_000);
  await close();
  expect(collector.requests).toHaveLength(1);
});

test("a damaged cursor repeats entries under their ids, and deleted files do not stop the sending", async () => {
  const { collector, dir, record, restart, close, numbers } = await setUp();
  await record(2);
  await restart(() => writeFileSync(join(dir, "collector.json"), '{"version":1,"file":-'));
  await restart(() => rmSync(join(dir, "audit-000001.jsonl")));
  expect(collector.entries.slice(2)).toEqual(collector.entries.slice(0, 2));
  await record(1);
  await close();
  expect(numbers()).toEqual([0, 1, 0, 1, 2]);
});
