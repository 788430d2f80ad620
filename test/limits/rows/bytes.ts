// What the gateway holds for hosts that are slow to send or to read.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import type { Message } from "../../kit/messages.js";
import { NEVER, text } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { assertNames, refused, served, textOf } from "../checks.js";
import { WORK } from "../client.js";
import { KIB, MIB, type Limit } from "../limit.js";
import { acknowledge, QUESTION, type Responder, type Script } from "../mock.js";
import { ASKS_FIRST } from "./scenes.js";

export const BUFFERED = { name: "limits.maxBufferedBytes", stated: 512 * MIB, least: 4 * MIB };
/** Each is the default `maxRequestBytes` when they fill the default `maxBufferedBytes`. */
const BODIES = 16;
const UPDATE_BYTES = 8 * KIB;

export const BYTES: readonly Limit[] = [
  {
    ...BUFFERED,
    variant: "running calls",
    memoryMiB: 896,
    async run(trial, size) {
      const waiting: (() => void)[] = [];
      await trial.start({
        script: { "tools/call": () => new Promise((resolve) => waiting.push(() => resolve(text("done")))) },
      });
      const host = await trial.host();
      const answers: Promise<Message>[] = [];
      for (const index of range(BODIES)) {
        answers.push(host.exchange(host.callOfLength(Math.floor((size + index) / BODIES))));
        await waitFor("a call to arrive", () => waiting.length > index);
      }
      await trial.untilUsed("maxBufferedBytes", size);
      await refused(host.call(), `limits.maxBufferedBytes (${size})`);
      await refused(host.exchange(host.callOfLength(size / BODIES)), `limits.maxBufferedBytes (${size})`);
      for (const finish of waiting) finish();
      for (const answer of answers) served(await answer);
      assert.equal(trial.upstream.count(), BODIES);
    },
  },
  {
    ...BUFFERED,
    variant: "parked calls",
    memoryMiB: 1024,
    async run(trial, size) {
      await trial.start(ASKS_FIRST);
      const host = await trial.host();
      const args = { text: "x".repeat(size / BODIES - KIB) };
      // Whether they are refused or let go of, their bodies must not add up.
      const asked = await times(3 * BODIES, () => host.beAsked(args), 1);
      for (const each of asked) if (typeof each !== "function") assertNames(each, BUFFERED.name);
      for (const each of asked) if (typeof each === "function") assert.equal(textOf(await each()), "done");
    },
  },
  {
    ...BUFFERED,
    variant: "a legacy host's answers",
    memoryMiB: 1024,
    async run(trial, size) {
      const asking = { resultType: "input_required", inputRequests: { first: QUESTION, second: QUESTION } };
      await trial.start({
        script: { "tools/call": ({ inputResponses }) => (inputResponses ? text("done") : asking) },
      });
      const host = await trial.host("legacy");
      const result = { action: "accept", content: { essay: "x".repeat(size / BODIES - KIB) } };
      const calls = await times(3 * BODIES, () => host.send(host.prepare("tools/call", { name: WORK })));
      // Each call keeps its first answer while it waits for the second.
      for (const call of calls)
        await (await host.send(host.post({ id: (await call.at(0))!.id, result }))).all();
      await refused(calls.at(-1)!.answer(), `limits.maxBufferedBytes (${size})`);
      for (const call of calls.slice(0, BODIES - 1)) {
        await host.accept((await call.at(1))!);
        assert.equal(textOf(await call.answer()), "done");
      }
    },
  },
  {
    ...BUFFERED,
    variant: "unread answers",
    least: 64 * MIB,
    memoryMiB: 896,
    async run(trial, size) {
      const answer = "x".repeat(Math.max(16 * MIB, size / BODIES));
      await trial.start({ hasKeys: true, script: { "tools/call": () => text(answer) } });
      const host = await trial.host();
      const exchanges = await times(
        Math.ceil((2 * size) / answer.length),
        () => host.send(host.callOfLength(KIB)),
        1,
      );
      await trial.servesOthers();
      assertNames(await exchanges.at(-1)!.answer(), `limits.maxBufferedBytes (${size})`);
      const ran = trial.upstream.count();
      assert(ran * answer.length >= 0.8 * size, `only ${ran} calls ran`);
      for (const exchange of exchanges.slice(0, ran)) assert(textOf(await exchange.answer()) === answer);
    },
  },
  {
    name: "limits.maxUnreadBytes",
    stated: 4 * MIB,
    least: 256 * KIB,
    async run(trial, size) {
      let line!: Responder;
      const agree: Script[string] = ({ notifications }, given) =>
        acknowledge((line = given), notifications).then(() => NEVER);
      await trial.start({ script: { "subscriptions/listen": agree } });
      const filter = { resourceSubscriptions: ["a+file:///x"] };
      const host = await trial.host();
      const reader = await host.listen(filter);
      await reader.at(0);
      const [slow, stuck] = [await host.listen(filter), await host.listen(filter)];
      const params = {
        uri: "file:///x",
        filler: "x".repeat(UPDATE_BYTES),
        _meta: { "io.modelcontextprotocol/subscriptionId": line.id },
      };
      let sent = 0;
      const update = async (): Promise<void> => {
        await line.send({ method: "notifications/resources/updated", params });
        assert(await reader.at(++sent), "a host that reads was dropped");
      };
      // The kernel takes the first megabytes, so the backlog is read from the gateway.
      const backlog = (): Promise<number> => trial.metric('pool_used{pool="maxBufferedBytes"');
      while ((await backlog()) < 2 * (size - 4 * UPDATE_BYTES)) await update();
      assert(await slow.at(sent), "a host was dropped below the limit");
      for (let peak = 0, now = await backlog(); now >= peak; now = await backlog()) {
        assert((peak = now) < size + 4 * UPDATE_BYTES, `the backlog grew to ${peak}`);
        await update();
      }
      await trial.untilUsed("maxStreams", 2);
      assert((await stuck.all()).length <= sent);
    },
  },
  {
    name: "A slow body's grace",
    stated: 20_000,
    isWait: true,
    async run(trial, graceMs) {
      await trial.start();
      const host = await trial.host();
      const seconds = (2 * graceMs) / 1000 + 2;
      const trickle = async (perSecond: number): Promise<[Message, number]> => {
        const { headers, body } = host.callOfLength(seconds * perSecond);
        const [request, exchange] = host.begin(headers);
        const startedAt = performance.now();
        const answer = exchange.then(async (each): Promise<[Message, number]> => [
          await each.answer(),
          performance.now() - startedAt,
        ]);
        for (const second of range(seconds)) {
          request.write(body.slice(second * perSecond, (second + 1) * perSecond));
          await delay(startedAt + (second + 1) * 1000 - performance.now());
        }
        request.end();
        return answer;
      };
      const [[steady], [stalled, ms]] = await Promise.all([trickle(16 * KIB), trickle(KIB)]);
      served(steady);
      assertNames(stalled, "too slowly");
      assert(ms >= graceMs, `it was refused after ${ms} ms`);
    },
  },
];
