// What other commands wait for.
import assert from "node:assert/strict";
import { cliIn } from "../../kit/paths.js";
import { NEVER } from "../../kit/scripted-server.js";
import type { Limit } from "../limit.js";
import { Mock } from "../mock.js";

const SLACK_MS = 10_000;

export const COMMANDS: readonly Limit[] = [
  {
    name: "The doctor's wait",
    stated: 60_000,
    isWait: true,
    async run({ stage }, waitMs) {
      const upstream = new Mock("modern", { "tools/list": () => NEVER });
      const a = { ...(await upstream.listen()), timeoutMs: 2 * waitMs };
      const file = stage.write("gateway.json", JSON.stringify({ mcpServers: { a } }));
      const startedAt = performance.now();
      const main = cliIn(stage.options.dist);
      await stage.start("doctor", [process.execPath, main, "doctor", "--config", file]).exited;
      const ms = performance.now() - startedAt;
      await upstream.stop();
      assert(ms >= waitMs && ms < waitMs + SLACK_MS, `it ended after ${ms} ms`);
      assert(stage.output.includes(`no answer in ${waitMs / 1000} s`));
    },
  },
];
