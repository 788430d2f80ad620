import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { expect, test, vi } from "vitest";
import type { AuditConfig } from "../../src/telemetry/audit-config.js";
import { Audit, type AuditEntry } from "../../src/telemetry/audit.js";
import type { Log } from "../../src/telemetry/log.js";
import { createRedactor } from "../../src/telemetry/redact.js";
import { Outbound } from "../../src/net/outbound.js";
import { DAY, FakeClock, HOUR } from "../kit/fake-clock.js";
import { tempFolder } from "../kit/gateway.js";
import { until } from "../kit/until.js";

const SECRET = "hunter2-hunter2";
const ENTRY: AuditEntry = {
  time: Date.UTC(2030, 0, 1, 0, 0, 0, 7),
  caller: "key:alice",
  method: "tools/call",
  server: "s",
  name: "echo",
  decision: "allowed",
  outcome: "ok",
  durationMs: 1.5,
  traceId: "0af7651916cd43dd8448eb211c80319c",
};

function setUp(settings: Partial<AuditConfig> = {}, stdout?: Writable) {
  const config = {
    dir: join(tempFolder(), "audit"),
    arguments: true,
    maxFileBytes: 2 ** 30,
    maxFiles: 99,
    stdout: false,
    ...settings,
  };
  const { dir } = config;
  const clock = new FakeClock();
  const error = vi.fn();
  const log = { error, info: vi.fn() } as unknown as Log;
  const losses = { files: 0, stdout: 0, collector: 0 };
  const redact = createRedactor([SECRET]);
  const audit = new Audit(config, {
    clock,
    log,
    redact,
    losses,
    stdout,
    env: {},
    outbound: new Outbound({}),
  });
  const files = (): string[] =>
    readdirSync(dir)
      .sort()
      .map((name) => join(dir, name));
  const lines = (): string[] =>
    files()
      .flatMap((file) => readFileSync(file, "utf8").split("\n"))
      .filter(Boolean);
  return { audit, dir, clock, error, files, lines, entries: () => lines().map((line) => JSON.parse(line)) };
}

test("an entry is written soon, to a private file, with arguments only on request", async () => {
  const { audit, dir, clock, files, entries } = setUp({ arguments: false });
  audit.record({ ...ENTRY, arguments: "{}" });
  await clock.advance(250);
  await until(() => expect(entries()).toEqual([{ ...ENTRY, time: "2030-01-01T00:00:00.007Z" }]));
  expect([dir, ...files()].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  await audit.close();
});

test("text stays text, secrets go, long fields are cut and large numbers are kept", async () => {
  const { audit, lines, entries } = setUp();
  audit.record({ ...ENTRY, name: `a"\n${SECRET}`, arguments: `{"n":9007199254740993,\n"p":"${SECRET}"}` });
  audit.record({
    ...ENTRY,
    host: "x".repeat(1_020) + SECRET.repeat(9_999),
    arguments: `["${"y".repeat(1e6)}"]`,
  });
  audit.record({ ...ENTRY, host: SECRET.repeat(9_999), arguments: '{},"caller":"key:bob"' });
  await audit.close();
  expect(entries().map(({ caller }) => caller)).toEqual(Array(3).fill("key:alice"));
  expect(entries()[0]).toMatchObject({ name: 'a"\n[redacted]', arguments: { p: "[redacted]" } });
  expect(lines()[0]).toContain("9007199254740993");
  expect(lines()[1]!.length).toBeLessThan(18_000);
  expect(lines().join()).not.toContain("hunt");
});

test("files rotate at their size, and the oldest go", async () => {
  const { audit, files, entries } = setUp({ maxFileBytes: 1_000, maxFiles: 3 });
  for (let index = 0; index < 100; index++) audit.record({ ...ENTRY, durationMs: index });
  await audit.close();
  expect(files().map((file) => statSync(file).size <= 1_000)).toEqual([true, true, true]);
  const kept = entries().map(({ durationMs }) => durationMs);
  expect(kept).toEqual(kept.map((_, index) => 100 - kept.length + index));
});

test("a restart goes on in the same file, after a torn line", async () => {
  const { audit, dir, lines, files } = setUp();
  appendFileSync(join(dir, "audit-000004.jsonl"), '{"time":"20');
  audit.record(ENTRY);
  await audit.close();
  expect(files()).toHaveLength(1);
  expect(JSON.parse(lines()[1]!).name).toBe("echo");
});

test("two writers share a folder and lose nothing", async () => {
  const first = setUp({ maxFileBytes: 20_000 });
  const second = setUp({ maxFileBytes: 20_000, dir: first.dir });
  for (let index = 0; index < 2_000; index++)
    (index % 2 ? first : second).audit.record({ ...ENTRY, durationMs: index });
  await Promise.all([first.audit.close(), second.audit.close()]);
  const written = first.entries().map(({ durationMs }) => durationMs);
  expect([written.length, new Set(written).size]).toEqual([2_000, 2_000]);
});

test("while the disk fails, entries are held up to a bound and the rest are counted", async () => {
  const { audit, dir, clock, error, entries } = setUp();
  rmSync(dir, { recursive: true });
  writeFileSync(dir, "");
  const large = { ...ENTRY, arguments: `"${"x".repeat(16_000)}"` };
  for (let index = 0; index < 1_500; index++) audit.record(large);
  await until(() =>
    expect(error).toHaveBeenCalledWith(expect.stringContaining("Cannot write"), expect.anything()),
  );
  rmSync(dir);
  await clock.advance(250);
  await audit.close();
  const written = entries();
  const { lost } = written.pop();
  expect(written.length + lost).toBe(1_500);
  expect(audit.status()).toEqual([{ output: "files", lost, delayMs: 0 }]);
  expect(error).toHaveBeenLastCalledWith("The audit trail has a gap", { lost });
});

test("a folder that cannot be used stops a start, and is reported at a stop", async () => {
  const { audit, dir, error } = setUp();
  rmSync(dir, { recursive: true });
  writeFileSync(dir, "");
  expect(() => setUp({ dir })).toThrow("cannot use the audit folder");
  audit.record(ENTRY);
  await audit.close();
  expect(error).toHaveBeenLastCalledWith("The audit trail is incomplete", { lost: 1 });
});

test("callers who share a list of groups, or change host, each get their own fields", async () => {
  const { audit, entries } = setUp();
  const groups = ["eng", `a"${SECRET}`];
  const base = { ...ENTRY, groups };
  const changes = ["caller", "user", "personalKey", "host", "address", "endpoint"].map((key) => ({
    [key]: "x",
  }));
  for (const change of changes) for (const entry of [base, base, { ...base, ...change }]) audit.record(entry);
  audit.record({ ...ENTRY, groups: Array.from({ length: 5_000 }, (_, index) => `group-${index}`) });
  await audit.close();
  const written = entries();
  expect(written.pop().groups.at(-1)).toBe("… (5000 in all)");
  const plain = { ...ENTRY, time: expect.any(String), groups: ["eng", 'a"[redacted]'] };
  expect(written).toEqual(changes.flatMap((change) => [plain, plain, { ...plain, ...change }]));
});

test("with maxDays each day has a file, which goes when its last entry is too old, even if nobody calls", async () => {
  const { audit, dir, clock, files, entries } = setUp({ maxDays: 2, maxFiles: undefined });
  const names = () => files().map((file) => file.slice(dir.length + 1));
  async function record(durationMs: number) {
    audit.record({ ...ENTRY, time: clock.now(), durationMs });
    await new Promise<void>((resolve) => audit.whenWritten(resolve));
  }
  await record(1);
  await clock.advance(12 * HOUR);
  await record(2);
  await clock.advance(DAY);
  await record(3);
  await clock.advance(23 * HOUR);
  await record(4);
  expect(names()).toEqual(["audit-000001.jsonl", "audit-000002.jsonl", "audit-000003.jsonl"]);
  await clock.advance(2 * HOUR);
  await until(() => expect(entries().map(({ durationMs }) => durationMs)).toEqual([3, 4]));
  await clock.advance(2 * DAY);
  await until(() => expect(names()).toEqual(["audit-000004.jsonl"]));
  expect(entries()).toEqual([]);
  await audit.close();
});

test("a blocked stdout is held for up to a bound, then marked as a gap, and the files lose nothing", async () => {
  let printed = "";
  const stdout = new Writable({ write: (chunk, _, done) => ((printed += chunk), done()) });
  stdout.cork();
  const { audit, clock, lines } = setUp({ stdout: true }, stdout);
  for (let index = 0; index < 1_500; index++) {
    audit.record({ ...ENTRY, arguments: `"${"x".repeat(16_000)}"` });
    if (index % 500 === 499) await new Promise<void>((resolve) => audit.whenWritten(resolve));
  }
  await clock.advance(5_000);
  const [, { lost, delayMs }] = audit.status() as [unknown, { lost: number; delayMs: number }];
  expect([lost > 0, delayMs]).toEqual([true, 5_000]);
  // The log, which shares the stream, gives up at a backlog of 1 MiB.
  expect(stdout.writableLength).toBeLessThan(100_000);
  stdout.uncork();
  await audit.close();
  const shown = printed.trimEnd().split("\n");
  expect(JSON.parse(shown.pop()!).lost).toBe(lost);
  expect([shown.length + lost, lines().length]).toEqual([1_500, 1_500]);
});
