// The counts that all callers share. Each is filled by the anonymous caller, and then by one with a key.
import assert from "node:assert/strict";
import { descriptorLimit } from "../../kit/machine.js";
import { ACKNOWLEDGED, ERAS, rpc, VERSIONS, type Message } from "../../kit/messages.js";
import { text, tool } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { isServed, refused, served, textOf } from "../checks.js";
import type { Limit } from "../limit.js";
import { QUESTION } from "../mock.js";
import type { Scene, Trial } from "../trial.js";

/** What the gateway and this process need besides those that a row counts. */
const SPARE_DESCRIPTORS = 1000;
const SOCKETS = descriptorLimit() - SPARE_DESCRIPTORS;
/** The default `maxConcurrent` and `maxQueued`. */
const CALLS_PER_SERVER = 256 + 1024;

/** Checks that what was taken still works, and gives it up. */
type Release = () => Promise<unknown>;
/** Takes one for a caller, or gives the refusal. */
type Take = (caller: number, index: number) => Promise<Release | Message>;

interface Pool extends Omit<Limit, "run"> {
  readonly setUp: (trial: Trial, size: number, start: (scene?: Scene) => Promise<void>) => Promise<Take>;
}

function filled({ setUp, variant, ...limit }: Pool): Limit[] {
  return [false, true].map((hasKeys) => ({
    ...limit,
    variant: [variant, hasKeys ? "one caller's share" : "all"].filter(Boolean).join(", "),
    async run(trial, size) {
      const take = await setUp(trial, size, (scene) => trial.start({ ...scene, hasKeys }));
      const hold = async (caller: number, index: number): Promise<Release> => {
        const taken = await take(caller, index);
        return typeof taken === "function"
          ? taken
          : assert.fail(`number ${index + 1} got ${JSON.stringify(taken)}`);
      };
      const room = hasKeys ? Math.floor(0.8 * size) : size;
      const releases = await times(room, (index) => hold(0, index));
      await refused(take(0, room) as Promise<Message>, `${limit.name} (${size})`);
      await trial.fetch("/healthz");
      if (hasKeys) releases.push(await hold(1, room));
      await times(releases.length, (index) => releases[index]!());
      await waitFor("room again", async () => {
        const taken = await take(0, 0);
        if (typeof taken === "function") await taken();
        return typeof taken === "function";
      });
    },
  }));
}

/** Each session that calls has a process or an upstream session of its own, until the session ends. */
function bySession(scene: Scene): Pool["setUp"] {
  return async (trial, _size, start) => {
    await start({ ...scene, server: { ...scene.server, isolation: "session" } });
    return async (caller) => {
      const host = await trial.host("legacy", caller);
      const answer = await host.call();
      if (!isServed(answer)) return answer;
      return async () => {
        assert.equal(textOf(await host.call()), "done");
        await (await host.send({ headers: host.post({}).headers, body: "" }, "DELETE")).all();
      };
    };
  };
}

/** A legacy stdio server that costs a megabyte. One result suits every request. */
function tinyServer(): NonNullable<Scene["server"]> {
  const result = {
    protocolVersion: VERSIONS.legacy,
    capabilities: { tools: {} },
    serverInfo: { name: "tiny", version: "1.0.0" },
    tools: [tool("work")],
    ...text("done"),
  };
  const [head, tail] = rpc({ id: "@", result }).split('"@"');
  const answer = `id=\${line#*'"id":'}; echo '${head}'"\${id%%[,\\}]*}"'${tail}'`;
  const script = `while read -r line; do case $line in *'"id":'*) ${answer};; esac; done`;
  return { command: "sh", args: ["-c", script.replaceAll("${", () => "$${")], era: "legacy" };
}

export const POOLS: readonly Limit[] = [
  ...filled({
    name: "limits.maxCalls",
    stated: 10_000,
    least: 10,
    most: Math.floor(SOCKETS * 0.8),
    memoryMiB: 640,
    async setUp(trial, size, start) {
      // Enough servers that each keeps its default queue, so that most of the calls are waiting in one.
      const servers = range(Math.ceil((size + 1) / CALLS_PER_SERVER)).map((index) => `a${index}`);
      let finish = (): void => {};
      const finished = new Promise<void>((resolve) => (finish = resolve));
      const work = (params: Message["params"]): Promise<object> =>
        finished.then(() => text(params!.arguments!.text!));
      await start({ aliases: servers, script: { "tools/call": work }, server: { timeoutMs: 600_000 } });
      const used = polled(() => trial.metric('pool_used{pool="maxCalls"'));
      let sent = 0;
      return async (caller, index) => {
        const answer = trial
          .client("modern", caller)
          .call({ text: String(index) }, `${servers[index % servers.length]}__work`);
        const place = ++sent;
        let early: Message | undefined;
        void answer.then((message) => (early = message));
        await waitFor("the call to be taken", async () => early !== undefined || (await used()) >= place);
        if (early) sent--;
        if (early && !isServed(early)) return early;
        return async () => {
          finish();
          assert.equal(textOf(await answer), String(index));
        };
      };
    },
  }),
  ...ERAS.flatMap((era) =>
    filled({
      name: "limits.maxStreams",
      variant: era,
      stated: 50_000,
      least: 10,
      most: Math.floor(0.75 * descriptorLimit()),
      memoryMiB: 1536,
      async setUp(trial, _size, start) {
        await start();
        return async (caller) => {
          const stream = await (await trial.host(era, caller)).listen();
          const isOpen =
            era === "modern"
              ? (await stream.at(0))?.method === ACKNOWLEDGED
              : stream.response.statusCode === 200;
          if (!isOpen) return stream.answer();
          return async () => {
            assert(!stream.response.closed, "a stream was dropped");
            stream.response.destroy();
          };
        };
      },
    }),
  ),
  ...filled({
    name: "limits.maxProcesses",
    stated: 256,
    hasNoDefault: true,
    least: 5,
    // The call past the limit gives up before any process has been idle long enough to make way.
    setUp: bySession({ server: { ...tinyServer(), timeoutMs: 3000 } }),
  }),
  ...filled({
    name: "limits.maxConnections",
    stated: 10_000,
    least: 5,
    memoryMiB: 512,
    setUp: bySession({ era: "legacy" }),
  }),
  ...ERAS.flatMap((era) =>
    filled({
      name: "limits.maxParkedCalls",
      variant: `${era} host`,
      stated: 1000,
      least: 5,
      async setUp(trial, _size, start) {
        // Across the eras, since each adapter then keeps the count by itself.
        await start(
          era === "modern"
            ? {
                era: "legacy",
                script: { "tools/call": async (_, { ask }) => text(served(await ask()).action!) },
              }
            : {
                script: {
                  "tools/call": ({ inputResponses }) =>
                    inputResponses
                      ? text("accept")
                      : { resultType: "input_required", inputRequests: { QUESTION } },
                },
              },
        );
        const hosts = await Promise.all([0, 1].map((caller) => trial.host(era, caller)));
        return async (caller) => {
          const finish = await hosts[caller]!.beAsked();
          return typeof finish === "function"
            ? async () => assert.equal(textOf(await finish()), "accept")
            : finish;
        };
      },
    }),
  ),
];

/** Lets those who ask at once share one reading. */
function polled<T>(read: () => Promise<T>): () => Promise<T> {
  let reading: Promise<T> | undefined;
  return () => (reading ??= read().finally(() => (reading = undefined)));
}
