import { PassThrough, Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { expect, test, vi } from "vitest";
import { createLog, type Log, type LogSeverity } from "../../src/telemetry/log.js";
import { createRedactor } from "../../src/telemetry/redact.js";

const redact = createRedactor(["hunter2-secret"]);

/** What a slow reader has received by the time `close` resolves. */
async function output(use: (log: Log) => void, isTTY = false, level: LogSeverity = "info"): Promise<string> {
  let text = "";
  const stream = new Writable({
    write(chunk: Buffer, _, done) {
      text += chunk.toString();
      setImmediate(done);
    },
  });
  const log = createLog({ level, stream: Object.assign(stream, { isTTY }), redact });
  use(log);
  await log.close();
  return text;
}

const parse = (text: string) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("writes JSON lines, with the fields of each parent", async () => {
  const text = await output((log) =>
    log
      .child({ a: 1 })
      .child({ b: 2n })
      .warn("100%s", { c: [true] }),
  );
  expect(parse(text)).toEqual([
    { time: expect.stringMatching(/^\d{4}-.*Z$/), level: "warn", message: "100%s", a: 1, b: "2", c: [true] },
  ]);
});

test("writes short coloured lines to a terminal", async () => {
  const text = await output((log) => log.warn("Slow", { server: "files", why: "no answer" }), true);
  expect(text).toContain("\x1b[33mwarn");
  expect(stripVTControlCharacters(text)).toMatch(
    /^\d\d:\d\d:\d\d warn {2}Slow server=files why="no answer"\n$/,
  );
});

test("a field cannot replace the level or message", async () => {
  const [line] = parse(await output((log) => log.info("Ours", { level: "error", message: "theirs" })));
  expect(line).toMatchObject({ level: "info", message: "Ours", _level: "error", _message: "theirs" });
});

test("shows nested errors, with stacks at the error level", async () => {
  const refused = Object.assign(new Error("refused"), { code: "ECONNREFUSED" });
  const error = new TypeError("outer", { cause: new AggregateError([refused]) });
  const [warning, failure] = parse(
    await output((log) => {
      log.warn("Failed", { detail: { error } });
      log.error("Failed", { error });
    }),
  );
  expect(warning.detail.error).toEqual({
    name: "TypeError",
    message: "outer",
    cause: {
      name: "AggregateError",
      message: "",
      errors: [{ name: "Error", message: "refused", code: "ECONNREFUSED" }],
    },
  });
  expect(failure.error.stack).toContain("log.test.ts");
});

test.each([false, true])("redacts everywhere, and before cutting (terminal: %s)", async (isTTY) => {
  const secret = "hunter2-secret";
  const fields = {
    [secret]: [new Error(secret), new Map([[secret, secret]]), new URL(`https://a.test/${secret}`)],
    long: "x".repeat(1_992) + secret + "y".repeat(100_000),
  };
  const text = await output((log) => log.child({ secret }).error(secret, fields), isTTY);
  expect(text).toContain("[redacted]");
  expect(text).not.toContain("hunter");
  expect(text.length).toBeLessThan(6_000);
});

test("an upstream's text cannot drive the terminal or forge a line", async () => {
  const text = await output((log) => log.info("a\x1b[2J\r\x9b\u202e\n12:00:00 error forged"), true);
  expect(text).toContain("a\\u001b[2J\\u000d\\u009b\\u202e\n    12:00:00 error forged\n");
});

test("bounds circular and huge values", async () => {
  const circular: Record<string, unknown> = {};
  Object.assign(circular, { a: circular, b: circular, c: circular, d: circular });
  const text = await output((log) => {
    log.info("Circular", circular);
    log.info("Huge", { bytes: Buffer.alloc(1e6), items: Array.from({ length: 1e5 }, () => 1) });
  });
  expect(parse(text)).toHaveLength(2);
  expect(text.length).toBeLessThan(4_000);
});

test("a level that is off does not look at its fields", async () => {
  const get = vi.fn();
  const fields = Object.defineProperty({}, "costly", { get, enumerable: true });
  expect(await output((log) => log.info("Hidden", fields), false, "warn")).toBe("");
  expect(get).not.toHaveBeenCalled();
});

test("close waits for every line", async () => {
  const text = await output((log) => {
    for (let n = 0; n < 500; n++) log.info("Line", { n });
  });
  expect(parse(text).map(({ n }) => n)).toEqual([...Array(500).keys()]);
});

test("drops and counts lines while the stream is not read", async () => {
  const stream = new PassThrough();
  const log = createLog({ level: "info", stream, redact });
  await new Promise(setImmediate);
  for (let n = 0; n < 10_000; n++) log.info("x".repeat(1_000));
  expect(stream.writableLength).toBeLessThan(1_100_000);

  let text = "";
  stream.on("data", (chunk: Buffer) => (text += chunk.toString()));
  await log.close();
  const lines = parse(text);
  expect(lines.length).toBeLessThan(1_200);
  expect(lines.length - 1 + lines.at(-1).dropped).toBe(10_000);
});

test.each([
  ["is stuck", () => {}],
  ["is broken", (_: unknown, __: unknown, done: (error: Error) => void) => done(new Error("EPIPE"))],
])("closes when the stream %s, and ignores later lines", async (_, write) => {
  const log = createLog({ level: "info", stream: new Writable({ write }), redact });
  log.info("Lost");
  await expect(log.close()).resolves.toBeUndefined();
  expect(() => log.info("Late")).not.toThrow();
});

test("a field may have a name that winston reads, and a line's own field wins over its parent's", async () => {
  const fields = { exception: true, stack: "s", timestamp: 1, message: "theirs", a: 2 };
  const text = await output((log) => log.child({ a: 1, level: "debug" }).info("Ours", fields), true);
  expect(stripVTControlCharacters(text).slice(9)).toBe(
    "info  Ours a=2 level=debug exception=true stack=s timestamp=1 message=theirs\n",
  );
});
