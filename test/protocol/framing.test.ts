import { createParser } from "eventsource-parser";
import fc from "fast-check";
import { expect, test } from "vitest";
import { EventStreamReader } from "../../src/net/event-stream.js";
import { peekMessage } from "../../src/protocol/peek.js";
import { LineSplitter } from "../../src/net/line-splitter.js";
import { decodeHeaderValue, encodeHeaderValue } from "../../src/protocol/mcp-headers.js";
import { chunked, cuts, jsonText, SEEDED } from "./arbitraries.js";

test.each([false, true])(
  "lines are the same over any chunking, and a long one costs only itself (CR: %s)",
  (cr) => {
    const texts = fc.string({
      unit: fc.constantFrom("a", "é", "long run", "\n", "\r", "\r\n"),
      maxLength: 30,
    });
    fc.assert(
      fc.property(texts, cuts, (text, places) => {
        const lines: (string | null)[] = [];
        const splitter = new LineSplitter(
          9,
          { line: (line) => lines.push(Buffer.concat(line).toString()), overlong: () => lines.push(null) },
          cr,
        );
        for (const chunk of chunked(Buffer.from(text), places)) splitter.push(chunk);
        splitter.end();
        const expected = text.split(cr ? /\r\n|\r|\n/ : "\n");
        if (expected.at(-1) === "") expected.pop();
        expect(lines).toEqual(expected.map((line) => (Buffer.byteLength(line) > 9 ? null : line)));
      }),
      SEEDED,
    );
  },
);

test("events are read as eventsource-parser reads them", () => {
  const line = fc.tuple(
    fc.constantFrom("data", "data", "event", "retry", "id", "", "datas", "retrying", " data"),
    fc.constantFrom(":", ": ", ":  ", ""),
    fc.constantFrom("", "12", "é: x", "a value that is longer than a head"),
    fc.constantFrom("\n", "\r", "\r\n", "\n\n", "\r\n\r\n"),
  );
  fc.assert(
    fc.property(fc.constantFrom("", "\ufeff"), fc.array(line), cuts, (mark, lines, places) => {
      const text = `${lines.flat().join("")}\n\n`;
      const expected = { events: [] as string[][], retryMs: undefined as number | undefined };
      createParser({
        onEvent: ({ event = "message", data }) => expected.events.push([event, data]),
        onRetry: (ms) => (expected.retryMs = ms),
      }).feed(text);
      const events: string[][] = [];
      const reader = new EventStreamReader(10_000, {
        event: (type, data) => events.push([type, Buffer.concat(data).toString()]),
        overlong: () => expect.unreachable(),
      });
      for (const chunk of chunked(Buffer.from(mark + text), places)) reader.push(chunk);
      expect({ events, retryMs: reader.retryMs }).toEqual(expected);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

test.each([
  ["id: 1\n\nid: 2\n", "1"],
  ["id: 1\n\ndata: x\n\n", "1"],
  ["id: 1\n\nid\n\n", undefined],
  ["id: 1\n\nid: a\0b\n\n", "1"],
])("the last event id of %j is %j", (text, id) => {
  const reader = new EventStreamReader(100, { event() {}, overlong() {} });
  reader.push(Buffer.from(text));
  expect(reader.lastEventId).toBe(id);
});

test.each([
  ["data: 0123456789\n\n", false],
  ["data: 0123456789a", true],
  ["data: 01234\ndata: 56789\n", true],
  ["data\n".repeat(12), true],
])("with a limit of 10 bytes, %j is overlong: %s", (text, expected) => {
  let isOverlong = false;
  new EventStreamReader(10, { event() {}, overlong: () => (isOverlong = true) }).push(Buffer.from(text));
  expect(isOverlong).toBe(expected);
});

test("any text travels in a header as visible ASCII, and comes back the same", () => {
  const texts = fc.oneof(
    fc.string(),
    fc.string({ unit: "binary" }),
    fc.string().map((text) => `=?base64?${text}?=`),
  );
  fc.assert(
    fc.property(texts, (text) => {
      const header = encodeHeaderValue(text);
      expect(header).toMatch(/^[ -~]*$/);
      expect(header).toBe(header.trim());
      expect(decodeHeaderValue(header)).toBe(text);
    }),
    SEEDED,
  );
});

test.each(["=?base64?YQ?=", "=?base64?Y Q==?=", "=?base64?/w==?=", "é"])(
  "the header %j is malformed",
  (header) => {
    expect(decodeHeaderValue(header)).toBeUndefined();
  },
);

test("the ends of an overlong message give its own id, never one from inside it", () => {
  const ids = fc.constantFrom("0", "-7", "9007199254740993", '"a b"', undefined);
  fc.assert(
    fc.property(
      ids,
      fc.boolean(),
      fc.constantFrom("result", "error", "params"),
      jsonText.value,
      cuts,
      (id, isLast, key, inner, places) => {
        const body = `"${key}":{"id":5,"a":"${"x".repeat(600)}","b":${inner.replaceAll("\n", " ")},"id":6}`;
        const envelope = [
          '"jsonrpc":"2.0"',
          ...(id ? [`"id":${id}`] : []),
          ...(key === "params" ? ['"method":"m"'] : []),
        ];
        const text = `{${(isLast ? [body, ...envelope] : [...envelope, body]).join(",")}}\n`;
        const seen: unknown[] = [];
        const splitter = new LineSplitter(512, {
          line: () => expect.unreachable(),
          overlong: (ends) => seen.push(peekMessage(ends).id?.toString(), peekMessage(ends).isRequest),
        });
        for (const chunk of chunked(Buffer.from(text), places)) splitter.push(chunk);
        expect(seen).toEqual([id, key === "params"]);
      },
    ),
    SEEDED,
  );
});
