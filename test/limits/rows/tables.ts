// Fixed bounds on what rules, pins and the archive keep.
import assert from "node:assert/strict";
import { PUBLIC, type Message } from "../../kit/messages.js";
import { tool } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { refused, served } from "../checks.js";
import type { Limit } from "../limit.js";
import type { Trial } from "../trial.js";
import { UNDER_URI_RULES } from "./scenes.js";

const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

/** A different set for each number up to 31. */
function capabilitiesOf(bits: number): object {
  const [form, url, sampling, tools, tasks] = range(5).map((bit) => (bits & (1 << bit) ? {} : undefined));
  return {
    elicitation: (form ?? url) && { form, url },
    sampling: (sampling ?? tools) && { tools, context: tools && sampling },
    extensions: { "io.modelcontextprotocol/tasks": tasks },
  };
}

async function pending(trial: Trial): Promise<{ server: string; tool: string; digest: string }[]> {
  return JSON.parse(await trial.fetch("/admin/api/changes?server=a&state=pending")).changes;
}

export const TABLES: readonly Limit[] = [
  {
    name: "Readings of a URI",
    stated: 256,
    async run(trial, size) {
      await trial.start(UNDER_URI_RULES);
      const host = await trial.host();
      // Each decoding takes one "25" away.
      const read = (readings: number): Promise<Message> =>
        host.request("resources/read", { uri: `a+file:///open/%${"25".repeat(readings - 2)}41` });
      served(await read(size));
      await refused(read(size + 1), "not found");
    },
  },
  {
    name: "Sets of capabilities whose lists outlast a restart",
    stated: 16,
    async run(trial, size) {
      let listed: string | undefined = "own";
      await trial.start({
        script: { "tools/list": () => (listed ? { tools: [tool(listed)], ...PUBLIC } : "{") },
      });
      const host = await trial.host();
      const isListed = async (bits: number): Promise<boolean> => {
        const { headers, body } = host.prepare("tools/list");
        const message = JSON.parse(body);
        message.params._meta[CAPABILITIES] = capabilitiesOf(bits);
        const { tools } = served(await host.exchange({ headers, body: JSON.stringify(message) }));
        return tools!.some(({ name }) => name === `a__for-${bits}`);
      };
      // The gateway's own list takes the first place.
      await waitFor("the first list", () => trial.upstream.count("tools/list") > 0);
      const sets = range(size).map((index) => index + 1);
      for (const bits of sets) {
        listed = `for-${bits}`;
        assert(await isListed(bits), `set ${bits} was given another list`);
      }
      await trial.restart(() => (listed = undefined));
      assert.deepEqual(
        await times(size, (index) => isListed(sets[index]!), 1),
        sets.map((bits) => bits < size),
      );
    },
  },
  {
    name: "Callers' own definitions that wait",
    stated: 8,
    async run(trial, size) {
      let caller = 0;
      await trial.start({
        hasKeys: true,
        server: { pin: true, identityHeaders: { user: "x-user" } },
        script: { "tools/list": () => ({ tools: [{ ...tool("work"), description: `For ${caller}` }] }) },
      });
      for (; caller <= size; caller++) {
        const host = await trial.host("modern", caller);
        served(await host.request("tools/list"));
        await refused(host.call(), "Unknown tool");
        assert.equal((await pending(trial)).length, Math.min(caller + 1, size));
      }
    },
  },
  {
    name: "Approvals of one tool",
    stated: 100,
    async run(trial, size) {
      let revision = 0;
      await trial.start({
        server: { pin: true },
        script: {
          "tools/list": () => ({ tools: [{ ...tool("work"), description: `Revision ${revision}` }] }),
        },
      });
      const host = await trial.host();
      const isServed = async (given: number): Promise<boolean> => {
        revision = given;
        return served(await host.request("tools/list")).tools!.some(({ name }) => name === "a__work");
      };
      for (const each of range(size + 1)) {
        assert(!(await isServed(each)));
        await waitFor("the change to wait", async () => (await pending(trial)).length === 1);
        const changes = (await pending(trial)).map(({ server, tool, digest }) => ({ server, tool, digest }));
        await trial.fetch("/admin/api/approve", JSON.stringify({ changes }));
      }
      // A process remembers each approval that it has seen.
      await trial.restart(() => undefined);
      assert.deepEqual([await isServed(1), await isServed(0)], [true, false]);
    },
  },
  {
    name: "Characters in a subscription's URI",
    stated: 8192,
    async run(trial, size) {
      await trial.start({ era: "legacy" });
      const host = await trial.host("legacy");
      const subscribe = (length: number): Promise<Message> =>
        host.request("resources/subscribe", { uri: "a+file:///".padEnd(length, "x") });
      served(await subscribe(size));
      await refused(subscribe(size + 1), `${size} characters`);
    },
  },
];
