// The size and shape of one message, from either side.
import assert from "node:assert/strict";
import { ERAS, rpc, type Message } from "../../kit/messages.js";
import { NEVER, text } from "../../kit/scripted-server.js";
import { range, times } from "../../kit/wait.js";
import { assertNames, refused, served, textOf } from "../checks.js";
import { padded, WORK } from "../client.js";
import { each, KIB, MIB, type Limit } from "../limit.js";
import { QUESTION, type Script } from "../mock.js";
import { UNDER_URI_RULES } from "./scenes.js";

/** A message and its `params` or `result` are two levels, and the member that holds the rest is a third. */
const ENVELOPE_DEPTH = 3;

function nested(depth: number): object {
  return { deep: JSON.parse("[".repeat(depth - ENVELOPE_DEPTH) + "]".repeat(depth - ENVELOPE_DEPTH)) };
}

/** The upstream makes its reply as large as a call's `size` says. */
function reply(
  script: Script[string],
  cause: string,
  check?: (answer: Message, size: number) => void,
): Limit["run"] {
  return async (trial, size) => {
    await trial.start({ script: { "tools/call": script } });
    const host = await trial.host();
    const answer = await host.call({ size });
    served(answer);
    check?.(answer, size);
    await refused(host.call({ size: size + 1 }), cause.replace("$", String(size)));
    assert.equal(trial.upstream.count(), 2);
  };
}

export const MESSAGES: readonly Limit[] = [
  ...each(["sized", "chunked"], (variant) => ({
    name: "limits.maxRequestBytes",
    stated: 32 * MIB,
    least: 10_000,
    async run(trial, size) {
      await trial.start({
        script: { "tools/call": (params) => text(String(params.arguments!.text!.length)) },
      });
      const host = await trial.host();
      const { headers, body } = host.prepare("tools/call", { name: WORK, arguments: { text: "@" } });
      if (variant === "chunked") headers["transfer-encoding"] = "chunked";
      const send = (length: number): Promise<Message> =>
        host.exchange({ headers, body: padded(length, (filler) => body.replace("@", filler)) });
      assert.equal(textOf(await send(size)), String(size - body.length + 1));
      await refused(send(size + 1), `limits.maxRequestBytes (${size})`);
      assert.equal(trial.upstream.count(), 1);
    },
  })),
  ...each(["JSON", "event stream"], (variant) => ({
    name: "limits.maxResponseBytes",
    stated: 64 * MIB,
    least: 10_000,
    memoryMiB: 384,
    run: reply(
      async (params, { id, send }) => {
        if (variant === "event stream") await send();
        return padded(params.arguments!.size!, (filler) => rpc({ id, result: text(filler) }));
      },
      "limits.maxResponseBytes ($)",
      (answer, size) => assert(textOf(answer)!.length > size - 100),
    ),
  })),
  {
    name: "limits.maxDepth",
    variant: "host",
    stated: 256,
    least: 16,
    async run(trial, size) {
      await trial.start();
      const host = await trial.host();
      served(await host.call(nested(size)));
      await refused(host.call(nested(size + 1)), `limits.maxDepth (${size})`);
      assert.equal(trial.upstream.count(), 1);
    },
  },
  {
    name: "limits.maxDepth",
    variant: "upstream",
    stated: 256,
    least: 16,
    run: reply(
      (params) => ({ content: [], structuredContent: nested(params.arguments!.size!) }),
      "limits.maxDepth ($)",
    ),
  },
  {
    name: "Messages in a batch",
    variant: "host",
    stated: 100,
    async run(trial, size) {
      await trial.start();
      const host = await trial.host("legacy");
      const batch = async (count: number): Promise<Message[]> => {
        const calls = range(count).map(() => host.prepare("tools/call", { name: WORK }).body);
        return (await host.send({ ...host.post({}), body: `[${calls.join()}]` })).all();
      };
      assert.deepEqual((await batch(size)).map(textOf), Array(size).fill("done"));
      assertNames((await batch(size + 1))[0], `${size} messages`);
      assert.equal(trial.upstream.count(), size);
    },
  },
  {
    name: "Messages in a batch",
    variant: "upstream",
    stated: 100,
    run: reply(async (params, { id, send }) => {
      await send();
      const notices = Array(params.arguments!.size! - 1).fill(rpc({ method: "notifications/unknown" }));
      return `[${[...notices, rpc({ id, result: text("done") })].join()}]`;
    }, "more than $ messages"),
  },
  {
    name: "Questions in one result",
    stated: 10_000,
    run: reply(
      (params) => ({
        resultType: "input_required",
        inputRequests: Object.fromEntries(range(params.arguments!.size!).map((key) => [key, QUESTION])),
      }),
      "more than $ questions",
      (answer, size) => assert.equal(Object.keys(served(answer).inputRequests!).length, size),
    ),
  },
  {
    name: "Rounds of questions",
    stated: 100,
    async run(trial, size) {
      const ask: Script[string] = ({ arguments: args, requestState = "1" }) =>
        Number(requestState) === args!.size
          ? text("done")
          : {
              resultType: "input_required",
              inputRequests: { QUESTION },
              requestState: String(Number(requestState) + 1),
            };
      await trial.start({ script: { "tools/call": ask } });
      const host = await trial.host("legacy");
      const converse = async (rounds: number): Promise<Message> => {
        const exchange = await host.send(
          host.prepare("tools/call", { name: WORK, arguments: { size: rounds } }),
        );
        for (let at = 0; (await exchange.at(at))?.method; at++) await host.accept(exchange.messages[at]!);
        return exchange.answer();
      };
      served(await converse(size));
      await refused(converse(size + 1), `over ${size} rounds`);
    },
  },
  ...each(ERAS, (era) => ({
    name: "Characters in a URI under rules",
    stated: 8192,
    async run(trial, size) {
      await trial.start(UNDER_URI_RULES);
      const host = await trial.host(era);
      const read = (length: number): Promise<Message> =>
        host.request("resources/read", { uri: `a+${padded(length, (filler) => `file:///open/${filler}`)}` });
      served(await read(size));
      // As for anything that the rules deny.
      await refused(read(size + 1), "not found");
      assert.equal(trial.upstream.count("resources/read"), 1);
    },
  })),
  {
    name: "Bytes of a shed body that are read for its id",
    stated: 16 * KIB,
    async run(trial, size) {
      await trial.start({ config: { limits: { maxCalls: 1 } }, script: { "tools/call": () => NEVER } });
      const host = await trial.host();
      const { headers, body } = host.prepare("tools/call", { name: WORK });
      const [hanging, exchange] = host.begin(headers);
      hanging.end(body);
      await trial.untilUsed("maxCalls", 1);
      const list = host.prepare("tools/list", {}, "list");
      const shed = await times(2, (more) => host.exchange({ ...list, body: list.body.padEnd(size + more) }));
      for (const each of shed) assertNames(each, "limits.maxCalls");
      assert.deepEqual(
        shed.map(({ id }) => id),
        ["list", undefined],
      );
      hanging.destroy();
      await assert.rejects(exchange);
      await trial.untilUsed("maxCalls", 0);
    },
  },
];
