import { expect, test } from "vitest";
import { answerTo, ASK, asking, CAPABLE, form, retryOf, valueIn } from "../eras/support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect, heard } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, isRunning } from "../upstream/support.js";
import { at, called, startReplicas } from "./support.js";

const URI = "file:///a";
const KEEPERS = [{ isolation: "shared" }, { env: { FILE: "${caller}.json" } }];

/** A server that notes each call which reaches a process while another that has been called still runs. */
async function startKeeper(settings: object) {
  const up = await startUpstream("legacy", "stdio");
  // A process that takes its time to exit, as one does that is saving its file.
  up.listener.on("connection", (socket) => (socket.allowHalfOpen = true));
  const held = gate();
  const overlaps: string[] = [];
  up.handlers["tools/call"] = ({ client, params }) => {
    if (called(up).some((each) => each !== client && isRunning(each.process!.pid)))
      overlaps.push(params.name);
    return text("done");
  };
  up.addTool("slow", () => held.opened.then(() => text("done")));
  up.addTool("hang", () => NEVER);
  up.addTool("ask", asking([form()]));
  return { up, held, overlaps, entry: { ...up.config, era: "legacy", ...settings } };
}

test.each(KEEPERS)("with %j, a stopping owner's process ends before the next begins", async (settings) => {
  const { up, held, overlaps, entry } = await startKeeper({ ...settings, maxConcurrent: 1 });
  const { host, urls, replicas } = await startReplicas({ mcpServers: { up: entry } });
  const alice = await host("modern", "alice", CAPABLE);
  const parked = await alice.result("tools/call", ASK);
  const atOwner = at(urls.shift()!, alice);
  const elsewhere = at(urls[0]!, alice);
  const running = [atOwner.call("up__slow")];
  await arrival(up, 2);
  running.push(elsewhere.call("up__slow"));
  // It follows the second call to the owner, where that is queued.
  const stream = await elsewhere.listen([`up+${URI}`]);

  const stopped = replicas[0]!.stop();
  const late = urls.map(() => alice.call("up__echo"));
  held.open();
  expect(valueIn(await alice.result("tools/call", retryOf(ASK, parked)))).toEqual([[answerTo(form())]]);
  expect((await Promise.all([...running, ...late])).map(textOf)).toEqual(Array(4).fill("done"));
  await stopped;
  expect(overlaps).toEqual([]);
  expect(callsTo(up)).toHaveLength(5);
  expect(called(up)).toHaveLength(2);
  await until(() => expect(called(up)[1]!.subscriptions).toContain(URI));
  up.update(URI);
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
});

test("an owner with nothing running keeps its place until its process has gone", async () => {
  const { up, overlaps, entry } = await startKeeper({ isolation: "shared" });
  const { host, urls, replicas } = await startReplicas({ mcpServers: { up: entry } }, 2);
  const alice = await host("modern");
  await alice.call("up__echo");
  urls.shift();
  const stopped = replicas[0]!.stop();
  await until(async () => {
    expect(failureOf(await alice.call("up__echo"))).toBeUndefined();
    expect(called(up)).toHaveLength(2);
  });
  await stopped;
  expect(overlaps).toEqual([]);
});

test.each(KEEPERS)("with %j, an edited server's process waits for the one before it", async (settings) => {
  const { up, held, overlaps, entry } = await startKeeper(settings);
  const gateway = await runGateway({ mcpServers: { up: entry } });
  const host = await connect(gateway.url, "modern");
  const slow = host.call("up__slow");
  await arrival(up, 1);
  gateway.reconfigure({ mcpServers: { up: { ...entry, timeoutMs: 50_000 } } });
  const next = host.call("up__echo");
  held.open();
  expect([await slow, await next].map(textOf)).toEqual(["done", "done"]);
  expect(overlaps).toEqual([]);
});

test("a process that keeps its successor waiting is ended after limits.shutdownMs", async () => {
  const { up, overlaps, entry } = await startKeeper({ isolation: "shared" });
  const [clock, limits] = [new FakeClock(), { shutdownMs: 3000 }];
  const gateway = await runGateway({ mcpServers: { up: entry }, limits }, { clock });
  const host = await connect(gateway.url, "modern");
  let cut: any;
  void host.call("up__hang").then((result) => (cut = result));
  await arrival(up, 1);
  gateway.reconfigure({ mcpServers: { up: { ...entry, timeoutMs: 50_000 } }, limits });
  await advanceUntil(clock, 50, () => expect(cut).toBeDefined());
  expect(failureOf(cut).code).toBe("crashed");
  expect(textOf(await host.call("up__echo"))).toBe("done");
  expect(overlaps).toEqual([]);
});

test("edits in quick succession fail no call to a shared server", async () => {
  const up = await startUpstream("legacy", "stdio");
  const entryAt = (revision: number) => ({
    up: { ...up.config, isolation: "shared", env: { REVISION: `${revision}` } },
  });
  const gateway = await runGateway({ mcpServers: entryAt(0) });
  const host = await connect(gateway.url, "modern");
  const calls = [];
  for (let revision = 1; revision <= 12; revision++) {
    gateway.reconfigure({ mcpServers: entryAt(revision) });
    calls.push(host.call("up__echo"), host.call("up__echo"));
    await host.request("ping");
  }
  expect((await Promise.all(calls)).map(failureOf)).toEqual(Array(24).fill(undefined));
  await until(() => expect(up.clients.filter(({ closed }) => !closed)).toHaveLength(1));
});
