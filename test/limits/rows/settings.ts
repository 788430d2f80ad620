// Bounds on what the config itself may say.
import assert from "node:assert/strict";
import { waitFor } from "../../kit/wait.js";
import type { Limit } from "../limit.js";

/** `past` is the direction in which the bound lies. */
function bound(
  name: string,
  stated: number,
  past: 1 | -1,
  configOf: (value: number) => Record<string, unknown>,
): Limit {
  return {
    name,
    stated,
    async run(trial) {
      await assert.rejects(
        trial.stage.startGateway("refused", { mcpServers: {}, ...configOf(stated + past) }),
      );
      await waitFor("the error to give the bound", () =>
        new RegExp(`fix: .*${stated}`).test(trial.stage.output),
      );
      await trial.start({ config: configOf(stated) });
    },
  };
}

export const SETTINGS: readonly Limit[] = [
  bound("The longest duration", 2 ** 31 - 1, 1, (ms) => ({
    defaults: { timeoutMs: ms, maxTimeoutMs: ms, idleMs: ms },
  })),
  bound("The shortest secret", 16, -1, (length) => ({ secret: "s".repeat(length) })),
  bound("The least maxNameLength", 24, -1, (maxNameLength) => ({ limits: { maxNameLength } })),
];
