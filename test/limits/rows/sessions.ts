// What is held for hosts between their requests.
import assert from "node:assert/strict";
import { descriptorLimit } from "../../kit/machine.js";
import { ACKNOWLEDGED, ERAS, type Message } from "../../kit/messages.js";
import { NEVER } from "../../kit/scripted-server.js";
import { range, times } from "../../kit/wait.js";
import { refused, served } from "../checks.js";
import { each, MIB, type Limit } from "../limit.js";
import { acknowledge, type Script } from "../mock.js";

const LONGEST_URI = 8192;
const PER_STREAM = 100;
const SESSION_LIMIT = { name: "limits.maxSessions", stated: 100_000, least: 400, memoryMiB: 512 };

export const SESSIONS: readonly Limit[] = [
  {
    ...SESSION_LIMIT,
    variant: "idle",
    async run(trial, size) {
      await trial.start();
      // The oldest hold streams, as hosts that have stayed do.
      const staying = await times(Math.min(size / 2, descriptorLimit() / 10), async () =>
        (await trial.host("legacy")).listen(),
      );
      const idle = await times(size - staying.length, () => trial.host("legacy"));
      await trial.untilUsed("maxSessions", size);
      await times(size / 2, () => trial.host("legacy"));
      await trial.untilUsed("maxSessions", size);
      await times(Math.min(idle.length, 1000), async (index) => served(await idle[index]!.call()));
      assert(!staying.some(({ response }) => response.closed), "a stream was dropped");
    },
  },
  {
    ...SESSION_LIMIT,
    variant: "busy",
    most: Math.min(50_000, Math.floor(0.75 * descriptorLimit())),
    memoryMiB: 768,
    async run(trial, size) {
      await trial.start();
      const streams = await times(size, async () => (await trial.host("legacy")).listen());
      await refused(trial.client("legacy").initialize(), `limits.maxSessions (${size})`);
      streams.at(-1)!.response.destroy();
      await trial.untilUsed("maxStreams", size - 1);
      served(await trial.client("legacy").initialize());
    },
  },
  ...each(ERAS, (era) => ({
    name: "limits.maxSubscriptions",
    stated: 1000,
    least: 5,
    async run(trial, size) {
      await trial.start({ era: "legacy" });
      const host = await trial.host(era);
      const uris = range(size + 1).map((index) => `a+file:///${index}`);
      const cause = `limits.maxSubscriptions (${size})`;
      if (era === "legacy") {
        const subscribe = (index: number): Promise<Message> =>
          host.request("resources/subscribe", { uri: uris[index]! });
        await times(size, async (index) => served(await subscribe(index)), 1);
        await refused(subscribe(size), cause);
      } else {
        const listen = async (count: number): Promise<Message | undefined> =>
          (await host.listen({ resourceSubscriptions: uris.slice(0, count) })).at(0);
        const { method, params } = (await listen(size))!;
        assert.equal(method, ACKNOWLEDGED);
        assert.equal(params?.notifications?.resourceSubscriptions?.length, size);
        await refused(listen(size + 1), cause);
      }
      assert.equal(trial.upstream.count("resources/subscribe"), size);
    },
  })),
  ...each(["short URIs", "long URIs"], (variant) => ({
    name: "limits.maxSubscriptionBytes",
    stated: 256 * MIB,
    least: MIB,
    memoryMiB: 640,
    async run(trial, size) {
      const agree: Script[string] = ({ notifications }, line) =>
        acknowledge(line, notifications).then(() => NEVER);
      await trial.start({ script: { "subscriptions/listen": agree } });
      const host = await trial.host();
      const length = variant === "short URIs" ? 32 : LONGEST_URI;
      const listen = async (first: number, count: number, padding = length): Promise<Message | undefined> => {
        const uris = range(count).map((index) => `a+file:///${first + index}/`.padEnd(padding, "x"));
        return (await host.listen({ resourceSubscriptions: uris })).at(0);
      };
      await refused(listen(0, 1, LONGEST_URI + 1), `${LONGEST_URI} characters`);
      const room = Math.floor(size / (4096 + 4 * length));
      for (let first = 0; first < room; first += PER_STREAM) {
        const count = Math.min(PER_STREAM, room - first);
        assert.equal(
          (await listen(first, count))?.params?.notifications?.resourceSubscriptions?.length,
          count,
        );
      }
      await refused(listen(room, 1), `limits.maxSubscriptionBytes (${size})`);
    },
  })),
];
