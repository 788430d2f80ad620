import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../kit/messages.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import {
  arrival,
  callsTo,
  failureOf,
  front,
  isRunning,
  messagesOf,
  OVER_STDIO,
  serve,
  STREAMABLE,
} from "./support.js";

const fixture = (name: string) => join(import.meta.dirname, "fixtures", name);

test.each(OVER_STDIO)("what a $era server prints is logged under its name, up to a rate", async ({ era }) => {
  const { port } = await startUpstream(era, "stdio");
  const { gateway, clock, alice } = await serve({
    command: process.execPath,
    args: [fixture("noisy.mjs"), port],
    isolation: "shared",
  });
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  await clock.advance(1000);
  const printed = gateway.logs.filter(({ stream, server }) => stream && server === "up");
  expect(printed).toContainEqual(
    expect.objectContaining({ stream: "stdout", message: "Welcome to the server" }),
  );
  expect(printed).toContainEqual(expect.objectContaining({ stream: "stderr" }));
  expect(printed.length).toBeLessThan(200);
  expect(messagesOf(gateway)).toContain("Dropped log lines that came too fast");
});

test.each(OVER_STDIO)(
  "a $era server that exits during a call fails it at once, and restarts",
  async (kind) => {
    const { upstream, gateway, clock, alice } = await front(kind, {
      server: { isolation: "shared" },
      prepare: (server) => server.addTool("exit", ({ client }) => (client.drop(), NEVER)),
    });
    expect(textOf(await alice.call("up__exit"))).toContain("exited with code 3");
    expect(gateway.logs).toContainEqual(expect.objectContaining({ server: "up", exitCode: 3 }));
    await clock.advance(250);
    await until(() => expect(upstream.clients).toHaveLength(2));
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
  },
);

test("a server that exits at start is logged with its last words, and restarted ever more slowly", async () => {
  const entry = { command: "sh", args: ["-c", "echo no database >&2; exit 7"], era: "legacy" };
  const { gateway, clock } = await serve(entry, { awaitDiscovery: false });
  const exits = () => gateway.logs.filter(({ exitCode }) => exitCode === 7);
  const times: number[] = [];
  for (let count = 1; count <= 6; count++) {
    await advanceUntil(clock, 50, () => expect(exits().length).toBeGreaterThanOrEqual(count));
    times.push(clock.now());
  }
  expect(exits()[0]).toMatchObject({ server: "up", stderr: ["no database"] });
  expect(times[5]! - times[4]!).toBeGreaterThanOrEqual(1900);
});

test("a command that does not exist is named", async () => {
  const { gateway } = await serve({ command: "no-such-command" }, { awaitDiscovery: false });
  await until(() => expect(messagesOf(gateway).join()).toContain('"no-such-command" cannot be started'));
});

test("no descendant of a shell survives idle expiry or shutdown, though it ignores SIGTERM", async () => {
  const upstream = await startUpstream("legacy", "stdio");
  const args = ["-c", '"$0" "$1" "$2"; true', process.execPath, fixture("stubborn.mjs"), upstream.port];
  const { gateway, clock, alice } = await serve({ command: "sh", args, idleMs: 1000 });
  await alice.call("up__echo");
  const running = () => upstream.clients.filter((client) => isRunning(client.process!.pid));
  expect(running()).toHaveLength(2);
  await clock.advance(1000);
  await until(() => expect(running()).toEqual([]));
  await alice.call("up__echo");
  await until(() => expect(upstream.requests("notifications/initialized")).toHaveLength(4));
  await gateway.stop();
  await until(() => expect(running()).toEqual([]));
});

test("a child gets the baseline and its own env, and nothing else", async () => {
  const { upstream } = await front(OVER_STDIO[0]!, {
    env: { OTHER_SECRET: "other", TZ: "UTC" },
    server: { env: { OWN: "own" } },
  });
  const { env } = upstream.clients[0]!.process!;
  expect(env).toMatchObject({ OWN: "own", TZ: "UTC", PATH: process.env.PATH });
  expect(Object.keys(env).filter((name) => /OTHER_SECRET|VITEST|^npm_/.test(name))).toEqual([]);
});

test.each(OVER_STDIO)("a request nested in arguments stays an argument ($era)", async (kind) => {
  const { upstream, alice } = await front(kind);
  const nested = alice.message("tools/call", { name: "hidden" });
  const message = alice.message("tools/call", { name: "up__echo", arguments: { inner: "HERE" } });
  await alice.post(message, {
    body: JSON.stringify(message).replace('"HERE"', `\r\n${JSON.stringify(nested)}\n`),
  }).ended;
  await alice.call("up__echo");
  expect(callsTo(upstream).map(({ params }) => params.arguments)).toEqual([{ inner: nested }, {}]);
});

test.each(UPSTREAMS)("8 MB of multi-byte text arrives intact ($era, $transport)", async (kind) => {
  const large = "é漢🙂".repeat(900_000);
  const { alice } = await front(kind, { prepare: (server) => (server.handlers.echo = () => text(large)) });
  expect(textOf(await alice.call("up__echo")) === large).toBe(true);
});

test.each([...OVER_STDIO, ...STREAMABLE])(
  "past the size limit only that call fails ($era, $transport)",
  async (kind) => {
    const finish = gate();
    const { upstream, alice } = await front(kind, {
      limits: { maxResponseBytes: 100_000 },
      prepare(server) {
        server.addTool("large", () => text("x".repeat(300_000)));
        server.addTool("slow", () => finish.opened.then(() => text("done")));
      },
    });
    const slow = alice.call("up__slow");
    await arrival(upstream, 1);
    expect(textOf(await alice.call("up__large"))).toContain("limits.maxResponseBytes");
    finish.open();
    expect(textOf(await slow)).toBe("done");
  },
);

test("over HTTP+SSE, a reply past the size limit is named, and the next call gets a new stream", async () => {
  const { alice } = await front(
    { era: "legacy", transport: "sse" },
    {
      limits: { maxResponseBytes: 100_000 },
      prepare: (server) => server.addTool("large", () => text("x".repeat(300_000))),
    },
  );
  expect(textOf(await alice.call("up__large"))).toContain("limits.maxResponseBytes");
  expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
});
