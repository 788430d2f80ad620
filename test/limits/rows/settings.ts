// Bounds on what the config itself may say.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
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

/** `fileOf` gives an included file of that size, whose servers' names start with `team`. */
function includedBound(
  name: string,
  stated: number,
  fileOf: (team: string, size: number, url: string) => string,
): Limit {
  return {
    name,
    stated,
    async run({ stage }) {
      const { url } = await stage.startGateway("upstream", { mcpServers: {} });
      writeFileSync(join(stage.folder, "fits.json"), fileOf("fits", stated, url));
      writeFileSync(join(stage.folder, "over.json"), fileOf("over", stated + 1, url));
      const include = ["fits.json", "over.json"].map((path) => ({ path, allow: ["localAddresses"] }));
      const { origin } = await stage.startGateway("teams", { include });
      const { servers, reloads } = (await (await fetch(`${origin}/admin/api/status`)).json()) as {
        servers: { file: string }[];
        reloads: { error: string };
      };
      assert.deepEqual(new Set(servers.map(({ file }) => file)), new Set(["fits.json"]));
      assert.match(reloads.error, new RegExp(`^over.json:.* ${stated} `));
    },
  };
}

function teamFile(team: string, count: number, url: string): string {
  const entries = Array.from({ length: count }, (_, index) => [`${team}-${index}`, { url }]);
  return JSON.stringify({ mcpServers: Object.fromEntries(entries) });
}

export const SETTINGS: readonly Limit[] = [
  includedBound("The bytes of an included file", 65_536, (team, size, url) =>
    teamFile(team, 1, url).padEnd(size),
  ),
  includedBound("The servers of an included file", 50, teamFile),
  bound("The longest duration", 2 ** 31 - 1, 1, (ms) => ({
    defaults: { timeoutMs: ms, maxTimeoutMs: ms, idleMs: ms },
  })),
  bound("The shortest secret", 16, -1, (length) => ({ secret: "s".repeat(length) })),
  bound("The least maxNameLength", 24, -1, (maxNameLength) => ({ limits: { maxNameLength } })),
];
