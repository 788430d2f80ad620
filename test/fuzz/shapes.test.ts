import { once } from "node:events";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { StdioEndpoint } from "../../src/downstream/stdio.js";
import { systemClock } from "../../src/util/clock.js";
import { EventStreamReader } from "../../src/net/event-stream.js";
import { Json } from "../../src/json/json.js";
import { JsonReader } from "../../src/json/reader.js";
import { readMessage } from "../../src/protocol/jsonrpc.js";
import { LineSplitter } from "../../src/net/line-splitter.js";
import type { Pieces } from "../../src/json/pieces.js";
import { JsonRpcConnection } from "../../src/upstream/json-rpc-connection.js";
import { until } from "../kit/until.js";
import { sample } from "./mutation.js";

const parse = (text: string) => Json.parse(Buffer.from(text), 9);
const ignore = () => {};

test("a very wide object reads and changes as a narrow one does", () => {
  const member = fc.constantFrom(
    '"k":1',
    '"K" : [2]',
    '"\\u006b":"3,"',
    '"\u212a":4',
    '"é":{}',
    '"":5 ',
    '"b":null',
  );
  const few = fc.array(member, { maxLength: 4 });
  const change = fc.dictionary(fc.constantFrom("k", "é", "pad", "new"), fc.constantFrom(undefined, 7), {
    noNullPrototype: true,
  });
  for (const [before, after, changes] of sample(fc.tuple(few, few, change), 40)) {
    const padded = (count: number) =>
      parse(`{ ${[...before, ...Array(count).fill('"pad":0'), ...after].join(" ,")} }`);
    const [narrow, wide] = [padded(1), padded(3000)];
    expect(wide.with(changes).decode()).toEqual(narrow.with(changes).decode());
    const doubled = (value: Json) => (value.isNumber ? Json.of([value, value]) : value);
    expect(wide.mapValues(doubled).decode()).toEqual(narrow.mapValues(doubled).decode());
    for (const key of ["k", "K", "é", "", "b", "new"]) {
      expect(wide.get(key)?.toString()).toBe(narrow.get(key)?.toString());
      expect(wide.with(changes).get(key)?.toString()).toBe(narrow.with(changes).get(key)?.toString());
      expect(wide.findKey((each) => each === key)).toBe(narrow.findKey((each) => each === key));
    }
  }
});

test.each([1023, 1024, 1025, 2048, 5000])("an array of %i items is mapped whole", (length) => {
  const numbers = Array.from({ length }, (_, index) => index);
  const array = parse(JSON.stringify(numbers, null, 1));
  expect(array.map((item) => item)).toBe(array);
  const mapped = array.map((item) => (item.number === length - 1 ? Json.of("é") : item));
  expect(mapped.decode()).toEqual([...numbers.slice(0, -1), "é"]);
});

test("a flood of lines is read a share at a time, and held in few pieces", () => {
  const events: Pieces[] = [];
  const reader = new EventStreamReader(1e6, { event: (_type, data) => events.push(data) });
  let turns = 0;
  for (let rest: Buffer | undefined = Buffer.from(`${"data:x\r\n".repeat(20_000)}\n`); rest; turns++)
    rest = reader.take(rest);
  expect(turns).toBeGreaterThan(20);
  expect(events[0]!.length).toBeLessThan(500);
  expect(Buffer.concat(events[0]!).toString()).toBe("x\n".repeat(20_000).trim());
});

test("a line that comes a byte at a time is held in few pieces", () => {
  const lines: Pieces[] = [];
  const splitter = new LineSplitter(1e6, { line: (line) => lines.push(line), overlong: ignore });
  for (const character of `${"abc".repeat(10_000)}\n`) splitter.push(Buffer.from(character));
  expect(lines[0]!.length).toBeLessThan(500);
  expect(Buffer.concat(lines[0]!).toString()).toBe("abc".repeat(10_000));
});

test("a stdio host that does not read is not read, and later gets every answer", async () => {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const limits = { maxRequestBytes: 1000, maxUnreadBytes: 1000 };
  const service: any = { limits, clock: systemClock, reader: new JsonReader(9, true) };
  const endpoint = new StdioEndpoint(service, input, output, {} as any);
  input.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n'.repeat(20_000));
  await until(() => expect(output.listenerCount("drain")).toBe(1));
  expect(output.writableLength).toBeLessThan(200_000);
  let answers = 0;
  output.on("data", (chunk: Buffer) => (answers += chunk.toString().split("\n").length - 1));
  await once(input.end(), "end");
  await endpoint.close();
  await until(() => expect(answers).toBe(20_000));
});

function lonePeer() {
  const [sent, logged]: unknown[][] = [[], []];
  const transport: any = {
    request: () => ({ sent: true, abandon: ignore }),
    send: (message: Json) => new Promise(() => sent!.push(message)),
  };
  const peer = new JsonRpcConnection(() => transport, systemClock, {
    error: (text: string) => logged!.push(text),
  } as any);
  return { peer, sent: sent!, logged };
}

test("a flood of pings holds a bounded number of responses", () => {
  const { peer, sent } = lonePeer();
  for (let id = 0; id < 2000; id++)
    peer.receive(readMessage(Json.of({ jsonrpc: "2.0", id, method: "ping" })));
  expect(sent).toHaveLength(512);
});

test("an exception over an upstream's message is logged, and fails only its request", async () => {
  const { peer, logged } = lonePeer();
  peer.handlers.notification = () => JSON.parse("");
  const asked = peer.ask({ method: "a", params: Json.EMPTY, timeoutMs: 9000 });
  peer.receive(readMessage(Json.of({ jsonrpc: "2.0", method: "b" })), 1);
  expect(await asked).toMatchObject({ code: "broken_reply", sent: true });
  expect([logged, peer.ended]).toEqual([["a message failed inside the gateway"], undefined]);
});
