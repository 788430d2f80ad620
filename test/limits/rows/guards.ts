// What guards take apart, and for how long.
import assert from "node:assert/strict";
import { text } from "../../kit/scripted-server.js";
import { range } from "../../kit/wait.js";
import { refused, served } from "../checks.js";
import { WORK } from "../client.js";
import { KIB, type Limit } from "../limit.js";

const denying = (when: string): { config: { guards: object[] } } => ({
  config: { guards: [{ on: ["a/*"], when, action: "deny" }] },
});

export const GUARDS: readonly Limit[] = [
  {
    name: "Values in arguments that are judged",
    stated: 100_000,
    async run(trial, size) {
      await trial.start(denying("has(args.force)"));
      const host = await trial.host();
      // The object and the list count too.
      served(await host.call({ list: range(size - 2) }));
      await refused(host.call({ list: range(size - 1) }), `more than ${size} values`);
    },
  },
  {
    name: "Characters of a path for isUnder",
    stated: 4096,
    async run(trial, size) {
      await trial.start(denying("!args.path.isUnder('/srv')"));
      const host = await trial.host();
      served(await host.call({ path: "/srv/".padEnd(size, "x") }));
      await refused(host.call({ path: "/srv/".padEnd(size + 1, "x") }), "too long");
    },
  },
  {
    name: "Time for a call's conditions",
    stated: 2000,
    isWait: true,
    async run(trial, size) {
      await trial.start(denying("args.list.exists(a, args.list.exists(b, a + b < 0.0))"));
      const host = await trial.host();
      await refused(host.call({ list: range(50_000) }), `more than ${size / 1000} s`);
      served(await host.call({ list: range(200) }));
    },
  },
  {
    name: "Time to redact a result",
    stated: 10_000,
    isWait: true,
    async run(trial, size) {
      // Each match of this pattern reads to the end of the text.
      await trial.start({
        config: { guards: [{ on: ["a/*"], action: "redact", patterns: ["a*b|a"] }] },
        script: { "tools/call": ({ arguments: args }) => text("a".repeat(args!.size!)) },
      });
      const host = await trial.host();
      await refused(host.call({ size: 1_000_000 }), `more than ${size / 1000} s`);
      served(await host.call({ size: 100 }));
    },
  },
  {
    name: "Bytes of notifications that wait to be redacted",
    stated: 4096 * KIB,
    async run(trial, size) {
      await trial.start({
        // The pattern is slow enough that the last notification comes while the first is searched.
        config: { guards: [{ on: ["a/*"], action: "redact", patterns: ["x+\\d"] }] },
        script: {
          "tools/call": async ({ arguments: args, _meta }, { send }) => {
            const params = { progressToken: _meta?.progressToken, progress: 1, message: "" };
            const half = args!.size! / 2 - JSON.stringify(params).length;
            for (const [index, length] of [Math.floor(half), Math.ceil(half), 0].entries()) {
              const message = "x".repeat(length);
              await send({
                method: "notifications/progress",
                params: { ...params, progress: index + 1, message },
              });
            }
            return text("done");
          },
        },
      });
      const host = await trial.host();
      const heard = async (bytes: number): Promise<number> => {
        const params = { name: WORK, arguments: { size: bytes }, _meta: { progressToken: 1 } };
        const messages = await (await host.send(host.prepare("tools/call", params))).all();
        return messages.filter(({ method }) => method).length;
      };
      assert.deepEqual([await heard(size), await heard(size + 1)], [3, 2]);
    },
  },
];
