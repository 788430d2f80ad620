import { once } from "node:events";
import http from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { connect, ERAS, exchange, type RawHost } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { ASK, ECHO, HANG, MIB, setUp } from "./set-up.js";

/** Sends the headers of a request, and leaves its body and its response to the test. */
function open(host: RawHost, message: object, length?: number) {
  const given = Object.entries({ ...host.headers(message), "content-length": length });
  const headers = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  const request = http.request(host.url, { method: "POST", headers, agent: false }).on("error", () => {});
  onTestFinished(() => void request.destroy());
  request.flushHeaders();
  const response = new Promise<http.IncomingMessage>((resolve) => request.on("response", resolve));
  return { request, response };
}

test.each(ERAS)("a greedy %s caller is shed at its share of maxCalls, and another is served", async (era) => {
  const { as, untilUsed, metric } = await setUp({ maxCalls: 10 });
  const [alice, bob] = [await as("alice", era), await as("bob", era)];
  for (let count = 0; count < 8; count++) alice.start("tools/call", HANG);
  await untilUsed("maxCalls", 8);
  expect(await alice.post(alice.message("tools/call", ECHO, "late")).ended).toMatchObject({
    status: 503,
    headers: { "retry-after": "1" },
    messages: [
      { id: "late", error: { code: -31009, message: expect.stringContaining("limits.maxCalls (10)") } },
    ],
  });
  expect((await bob.call("a__echo")).isError).toBeUndefined();
  expect(await metric("shed_total", "maxCalls")).toBe(1);
});

test("a full gateway takes pings, health checks and cancellations, even in a batch", async () => {
  const { as, untilUsed, origin } = await setUp({ maxCalls: 2 }, false);
  const host = await as("anyone", "legacy");
  const calls = [1, 2].map((id) => host.post(host.message("tools/call", HANG, `call-${id}`)));
  await untilUsed("maxCalls", 2);
  // A legacy call outlives its connection, and so does its place.
  calls[0]!.hangUp();
  expect(await host.result("ping")).toEqual({});
  expect((await exchange(`${origin}/readyz`, { method: "GET" }).ended).status).toBe(200);
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: "call-1" } };
  expect((await host.post([host.message("tools/call", ECHO), cancel]).ended).status).toBe(503);
  await untilUsed("maxCalls", 1);
  await host.notify("notifications/cancelled", { requestId: "call-2" });
  await untilUsed("maxCalls", 0);
  await untilUsed("maxBufferedBytes", 0);
});

test("a legacy host's large answer gets through when calls and bytes have run out", async () => {
  const { as } = await setUp({ maxCalls: 1, maxBufferedBytes: 50_000 }, false);
  const host = await as("anyone", "legacy");
  const call = host.start("tools/call", ASK);
  await until(() => expect(call.messages).toHaveLength(1));
  const result = { action: "accept", content: { essay: "x".repeat(100_000) } };
  expect((await host.post({ jsonrpc: "2.0", id: call.messages[0].id, result }).ended).status).toBe(202);
  expect((await call.ended).messages.at(-1).result).toMatchObject(text("accept"));
});

test("a modern host's answer gets through a full gateway", async () => {
  const { as, untilUsed } = await setUp({ maxCalls: 1 }, false);
  const host = await as("anyone");
  const { requestState, inputRequests } = await host.result("tools/call", ASK);
  host.start("tools/call", HANG);
  await untilUsed("maxCalls", 1);
  expect((await host.start("tools/call", ECHO).ended).status).toBe(503);
  const inputResponses = { [Object.keys(inputRequests)[0]!]: { action: "accept" } };
  expect(await host.result("tools/call", { ...ASK, requestState, inputResponses })).toMatchObject(
    text("accept"),
  );
});

test("bodies are shed before they are read, and slow or abandoned ones give their room back", async () => {
  const { as, untilUsed, clock } = await setUp({ maxBufferedBytes: MIB });
  const [alice, bob] = [await as("alice"), await as("bob")];
  const list = alice.message("tools/list");
  const [slow, abandoned] = [open(alice, list, 400_000), open(alice, list, 400_000)];
  await untilUsed("maxBufferedBytes", 800_000);
  expect((await open(alice, list, 100_000).response).statusCode).toBe(503);
  const chunked = open(alice, list);
  chunked.request.write(" ".repeat(100_000));
  expect((await chunked.response).statusCode).toBe(503);
  expect((await bob.call("a__echo", { essay: "x".repeat(100_000) })).isError).toBeUndefined();

  abandoned.request.destroy();
  await untilUsed("maxBufferedBytes", 400_000);
  await clock.advance(30_000);
  expect((await slow.response).statusCode).toBe(408);
  await untilUsed("maxBufferedBytes", 0);
});

test.each(["read", "dropped"])(
  "an unread answer holds up its own caller alone, until it is %s",
  async (end) => {
    const { as, untilUsed, clock } = await setUp({ maxBufferedBytes: MIB });
    const [alice, bob] = [await as("alice"), await as("bob")];
    const message = alice.message("tools/call", { name: "a__huge" });
    const { request, response } = open(alice, message);
    request.end(JSON.stringify(message));
    const unread = await response;
    expect((await alice.request("tools/call", ECHO)).error.message).toContain("limits.maxBufferedBytes");
    expect((await bob.call("a__echo")).isError).toBeUndefined();
    await (end === "read" ? once(unread.resume(), "end") : clock.advance(40_000));
    await untilUsed("maxBufferedBytes", 0);
  },
);

test("one caller cannot take every stream or parked call", async () => {
  const { as } = await setUp({ maxStreams: 2, maxParkedCalls: 2 });
  const [alice, bob] = [await as("alice"), await as("bob")];
  const outcomes = [];
  for (const host of [alice, alice, bob]) {
    const stream = await (await host.listen()).opened;
    const call = await host.result("tools/call", ASK);
    outcomes.push([stream.messages[0].error?.message, call.content?.[0].text]);
  }
  expect(outcomes).toEqual([
    [undefined, undefined],
    [expect.stringContaining("maxStreams"), expect.stringContaining("maxParkedCalls")],
    [undefined, undefined],
  ]);
});

test("one caller cannot take every connection", async () => {
  const { as, untilUsed } = await setUp({ maxConnections: 2 });
  const [alice, bob] = [await as("alice"), await as("bob")];
  alice.start("tools/call", HANG);
  await untilUsed("maxConnections", 1);
  const withOtherCapabilities = await connect(alice.url, "modern", { key: "alice-key" });
  expect((await withOtherCapabilities.call("a__echo")).content[0].text).toContain("maxConnections");
  expect((await bob.call("a__echo")).isError).toBeUndefined();
});

test("one caller cannot keep every session busy", async () => {
  const { as, metric } = await setUp({ maxSessions: 2 });
  await (await as("alice", "legacy")).listen();
  await expect(as("alice", "legacy")).rejects.toThrow("maxSessions");
  await as("bob", "legacy");
  expect(await metric("shed_total", "maxSessions")).toBe(1);
});
