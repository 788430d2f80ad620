// What a script may use, and what is kept of a long result.
import assert from "node:assert/strict";
import type { Message } from "../../kit/messages.js";
import { NEVER, text } from "../../kit/scripted-server.js";
import { range } from "../../kit/wait.js";
import { assertNames, refused, served, textOf } from "../checks.js";
import { KIB, MIB, type Limit } from "../limit.js";
import type { Trial } from "../trial.js";

async function start(trial: Trial, config: Record<string, unknown>): Promise<void> {
  await trial.start({
    config,
    hasKeys: true,
    script: {
      "tools/call": ({ arguments: args }) => (args?.hangs ? NEVER : text("x".repeat(args?.size ?? 1))),
    },
  });
}

async function scripting(trial: Trial): Promise<(code: string) => Promise<Message>> {
  await start(trial, { views: { lean: { scripts: true } } });
  const host = await trial.host("modern", 0, "/mcp/lean");
  return (code) => host.call({ code }, "run_script");
}

/** A row in which one script is served, and another is stopped. */
function row(name: string, stated: number, within: string, past: string, cause: string): Limit {
  return {
    name,
    stated,
    isWait: name.includes("time"),
    async run(trial) {
      const run = await scripting(trial);
      served(await run(within));
      assertNames(await run(past), cause);
      served(await run("return 1"));
    },
  };
}

const calls = (count: number, args = "{}"): string =>
  `for (let n = 0; n < ${count}; n++) await call("a__work", ${args})`;
const padding = (chars: number): string => `{ pad: "x".repeat(${chars - '{"pad":""}'.length}) }`;
const busy = (ms: number): string => `for (const end = Date.now() + ${ms}; Date.now() < end; );`;
const HANG = calls(1, "{ hangs: true }");

export const SCRIPTS: readonly Limit[] = [
  row("Characters of a script", 100_000, ";".repeat(100_000), ";".repeat(100_001), "at most 100000"),
  row("A script's CPU time", 5000, busy(4000), `/(a+)+$/.test("a".repeat(60) + "!")`, "5 s of CPU"),
  row("A script's time in all", 50_000, calls(1), `for (;;) try { ${HANG} } catch {}`, "more than 50 s"),
  row("A script's memory", 64 * MIB, `new Uint8Array(${52 * MIB})`, `new Uint8Array(${64 * MIB})`, "64 MiB"),
  row("A script's calls", 500, calls(500), calls(501), "more than 500 calls"),
  row(
    "What a script returns",
    MIB,
    `return "x".repeat(${MIB - 2})`,
    `return "x".repeat(${MIB - 1})`,
    "returned more",
  ),
  row(
    "Arguments of a script's call",
    MIB,
    calls(1, padding(MIB)),
    calls(1, padding(MIB + 1)),
    "arguments had more",
  ),
  row(
    "Arguments of all a script's calls",
    16 * MIB,
    calls(16, padding(MIB)),
    calls(17, padding(MIB)),
    "in all",
  ),
  row(
    "A result in a script",
    8 * MIB,
    calls(1, `{ size: ${8 * MIB - KIB} }`),
    calls(1, `{ size: ${8 * MIB} }`),
    "can take",
  ),
  {
    name: "One caller's waiting scripts",
    stated: 8,
    async run(trial, size) {
      const run = await scripting(trial);
      const all = range(2 + size + 1).map(() => run(HANG).catch(() => undefined));
      await refused(Promise.race(all), `${size} other scripts`);
      served(await (await trial.host("modern", 1, "/mcp/lean")).call({ code: "return 1" }, "run_script"));
    },
  },
  {
    name: "results.maxChars",
    stated: 50_000,
    hasNoDefault: true,
    async run(trial, size) {
      await start(trial, { results: { maxChars: size } });
      const host = await trial.host();
      assert.equal(textOf(await host.call({ size }))!.length, size);
      assert.match(JSON.stringify(served(await host.call({ size: size + 1 }))), /was cut/);
    },
  },
  {
    name: "A dense result that is cut",
    stated: 60 * MIB,
    memoryMiB: 2048,
    async run(trial, size) {
      const dense = `{"content":[],"structuredContent":{"rows":[${"[],".repeat(size / 3)}0]}}`;
      await trial.start({
        config: { results: { maxChars: 1000 } },
        script: {
          "tools/call": (_, { id }) => `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${dense}}`,
        },
      });
      assert.match(JSON.stringify(served(await (await trial.host()).call())), /\d{8} more items/);
    },
  },
  {
    name: "Characters kept of a result",
    stated: 16 * MIB,
    memoryMiB: 512,
    async run(trial, size) {
      await start(trial, { results: { maxChars: 1000 } });
      const host = await trial.host();
      assert.match(JSON.stringify(served(await host.call({ size }))), /gives all of them/);
      const note = JSON.stringify(served(await host.call({ size: size + 1 })));
      const id = /"id":"(\w+)"/.exec(note)![1];
      assert.equal(textOf(await host.call({ id, offset: size - 1 }, "read_result")), "x");
      await refused(host.call({ id, offset: size }, "read_result"), `from 0 to ${size - 1}`);
    },
  },
];
