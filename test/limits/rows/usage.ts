// The bound on the names that callers bring to usage.
import assert from "node:assert/strict";
import { range } from "../../kit/wait.js";
import { served } from "../checks.js";
import { WORK } from "../client.js";
import type { Limit } from "../limit.js";

export const USAGE: readonly Limit[] = [
  {
    name: "Names of one caller's hosts in a day's usage",
    stated: 10,
    async run(trial, size) {
      await trial.start({});
      const host = await trial.host();
      for (const index of range(size + 1)) {
        const { headers, body } = host.prepare("tools/call", { name: WORK, arguments: {} });
        const message = JSON.parse(body);
        message.params._meta["io.modelcontextprotocol/clientInfo"] = { name: `host-${index}`, version: "1" };
        served(await host.exchange({ headers, body: JSON.stringify(message) }));
      }
      const { rows } = JSON.parse(await trial.fetch("/admin/api/usage?by=host"));
      const names = new Set(rows.map(({ name }: { name: string }) => name));
      assert.deepEqual(names, new Set([...range(size).map((index) => `host-${index}`), "(other)"]));
    },
  },
];
