// Lists, names and the cache.
import assert from "node:assert/strict";
import { PUBLIC, type Message } from "../../kit/messages.js";
import { tool } from "../../kit/scripted-server.js";
import { range, times, waitFor } from "../../kit/wait.js";
import { refused, served, textOf } from "../checks.js";
import { padded, type Client } from "../client.js";
import { each, KIB, MIB, type Limit } from "../limit.js";
import { DESCRIPTION, type Script } from "../mock.js";
import type { Trial } from "../trial.js";

const PAGE = 100;
const PATIENT = { listTimeoutMs: 120_000 };

function paged(items: () => readonly object[], perPage: number): Script[string] {
  return ({ cursor = "0" }) => {
    const [start, end] = [Number(cursor), Number(cursor) + perPage];
    return {
      tools: items().slice(start, end),
      nextCursor: end < items().length ? String(end) : undefined,
      ...PUBLIC,
    };
  };
}

async function toolsOf(host: Client): Promise<string[]> {
  const names = served(await host.request("tools/list")).tools!.map(({ name }) => name);
  return names.filter((name) => !name.startsWith("other__"));
}

/** Lists the tools that fit, and then has the upstream offer too many. */
async function list(
  trial: Trial,
  fitting: readonly object[],
  excess: readonly object[],
  perPage: number,
  cause: string,
): Promise<void> {
  let items = fitting;
  // The largest list fills the default cache, so the gateway's own copy and the host's would evict each other.
  const config = { limits: { cacheBytes: 1024 * MIB } };
  await trial.start({ server: PATIENT, config, script: { "tools/list": paged(() => items, perPage) } });
  const host = await trial.host();
  assert.equal((await toolsOf(host)).length, fitting.length);
  const fetched = trial.upstream.count("tools/list");
  assert.equal((await toolsOf(host)).length, fitting.length);
  assert.equal(textOf(await host.call({}, `a__tool-${fitting.length - 1}`)), "done");
  assert.equal(trial.upstream.count("tools/list"), fetched, "the list was not cached");
  items = excess;
  const said = trial.gateway.child.says(cause);
  await trial.fetch("/admin/api/servers/a/refresh", "{}");
  await said;
  assert.equal((await toolsOf(host)).length, fitting.length, "the last good list was lost");
}

export const CATALOG: readonly Limit[] = [
  ...each(["one page", "many pages"], (variant) => ({
    name: "limits.maxListItems",
    stated: 100_000,
    least: 2 * PAGE,
    memoryMiB: 768,
    run(trial, size) {
      const tools = range(size + 1).map((index) => tool(`tool-${index}`));
      return list(
        trial,
        tools.slice(0, size),
        tools,
        variant === "one page" ? Infinity : PAGE,
        `limits.maxListItems (${size})`,
      );
    },
  })),
  {
    name: "limits.maxResponseBytes",
    variant: "pages of a list",
    stated: 64 * MIB,
    least: MIB,
    memoryMiB: 1280,
    run(trial, size) {
      // Brackets, commas and cursors count too, so this is the limit to within one tool.
      const sized = (index: number): object => {
        const bare = { ...tool(`tool-${index}`), description: "" };
        return { ...bare, description: "x".repeat(16 * KIB - JSON.stringify(bare).length - 1) };
      };
      const tools = range(Math.ceil(size / (16 * KIB)) + 1).map(sized);
      return list(trial, tools.slice(0, -2), tools, 16, `limits.maxResponseBytes (${size})`);
    },
  },
  ...each(["a long description", "a deep schema"], (variant) => ({
    name: "limits.maxResponseBytes",
    stated: 64 * MIB,
    least: MIB,
    memoryMiB: 640,
    async run(trial, size) {
      // Indented for review, each number of the deep one takes 200 times its bytes.
      const deep = `${"[".repeat(200)}${"0,".repeat(size / 64)}0${"]".repeat(200)}`;
      const large =
        variant === "a deep schema"
          ? { inputSchema: { type: "object", examples: JSON.parse(deep) } }
          : { description: "x".repeat(size - KIB) };
      let tools = [tool("work")];
      await trial.start({ server: PATIENT, script: { "tools/list": () => ({ tools, ...PUBLIC }) } });
      const host = await trial.host();
      await toolsOf(host);
      tools = [{ ...tool("work"), ...large }];
      await trial.fetch("/admin/api/servers/a/refresh", "{}");
      assert.deepEqual(await toolsOf(host), ["a__work"]);
      assert.equal(JSON.parse(await trial.fetch("/admin/api/changes?server=a")).total, 1);
    },
  })),
  ...each(["large reads", "small reads"], (variant) => ({
    name: "limits.cacheBytes",
    stated: 256 * MIB,
    least: 2 * MIB,
    memoryMiB: 768,
    async run(trial, size) {
      const filler = "x".repeat(variant === "large reads" ? size / 256 : KIB);
      await trial.start({
        script: { "resources/read": ({ uri }) => ({ contents: [{ uri, text: uri + filler }], ...PUBLIC }) },
      });
      const host = await trial.host();
      const read = async (index: number): Promise<void> => {
        const uri = `file:///${index}`;
        assert(
          served(await host.request("resources/read", { uri: `a+${uri}` })).contents![0]!.text ===
            uri + filler,
        );
      };
      const misses = async (index: number): Promise<number> => {
        const before = trial.upstream.count("resources/read");
        await read(index);
        return trial.upstream.count("resources/read") - before;
      };
      await toolsOf(host);
      await read(0);
      const empty = await trial.metric("cache_bytes");
      await read(1e8);
      const fitting = Math.floor((size - empty) / ((await trial.metric("cache_bytes")) - empty));
      await times(fitting - 1, (index) => read(index + 1));
      assert.equal(await misses(0), 0, "a read was dropped below the limit");
      await times(Math.ceil(fitting / 2), (index) => read(fitting + index));
      assert((await trial.metric("cache_bytes")) <= size);
      assert.deepEqual([await misses(1), await misses(0)], [1, 0], "the oldest read was not the one to go");
    },
  })),
  {
    name: "limits.maxNameLength",
    stated: 46,
    least: 24,
    async run(trial, size) {
      const fitting = "n".repeat(size - "a__".length);
      const names = [fitting, `${fitting}1`, `${fitting}2`];
      await trial.start({
        script: {
          "tools/list": () => ({ tools: names.map((name) => tool(name)), ...PUBLIC }),
          "tools/call": ({ name }) => ({ content: [{ type: "text", text: name }] }),
        },
      });
      const host = await trial.host();
      const exposed = await toolsOf(host);
      assert.equal(exposed[0], `a__${fitting}`);
      assert(exposed.every(({ length }) => length <= size));
      assert.deepEqual(await times(3, async (index) => textOf(await host.call({}, exposed[index]))), names);
      await refused(host.call({}, `a__${fitting}3`), "Unknown tool");
    },
  },
  {
    name: "limits.maxInstructionsLength",
    stated: 2048,
    least: 256,
    async run(trial, size) {
      let instructions = "x";
      await trial.start({
        script: { "server/discover": () => ({ ...DESCRIPTION, instructions, ttlMs: 0 }) },
      });
      const host = await trial.host();
      const merged = async (length: number): Promise<string> => {
        instructions = "x".repeat(length);
        return served(await host.request("server/discover")).instructions!;
      };
      await merged(1);
      // The heading, and the blank line that would part it from the next.
      const room = size - ((await merged(1)).length - 1) - 2;
      assert((await merged(room)).endsWith(instructions));
      const cut = await merged(room + 3);
      assert(cut.length <= size && cut.endsWith("x…"));
    },
  },
  {
    name: "Resources in a page",
    stated: 1000,
    async run(trial, size) {
      const resources = range(size + 1).map((index) => ({ name: String(index), uri: `file:///${index}` }));
      await trial.start({ script: { "resources/list": () => ({ resources, ...PUBLIC }) } });
      const host = await trial.host();
      const first = served(await host.request("resources/list"));
      const last = served(await host.request("resources/list", { cursor: first.nextCursor }));
      assert.deepEqual(
        [first.resources?.length, last.resources?.length, last.nextCursor],
        [size, 1, undefined],
      );
    },
  },
  {
    name: "Results of a search",
    stated: 25,
    async run(trial, size) {
      const tools = range(2 * size).map((index) => tool(`create_${index}`));
      await trial.start({
        script: { "tools/list": () => ({ tools, ...PUBLIC }) },
        config: { views: { lean: { search: true } } },
      });
      const host = await trial.host("modern", 0, "/mcp/lean");
      const search = (limit: number): Promise<Message> =>
        host.call({ query: "create", limit }, "search_tools");
      assert.equal(JSON.parse(textOf(await search(size))!).tools.length, size);
      await refused(search(size + 1), `from 1 to ${size}`);
    },
  },
  {
    name: "Bytes of a list that outlast a restart",
    stated: 8 * MIB,
    memoryMiB: 512,
    async run(trial, size) {
      let length = 0;
      const listing = (): object => ({
        tools: JSON.parse(
          padded(length, (description) => JSON.stringify([{ ...tool("large"), description }])),
        ),
        ...PUBLIC,
      });
      await trial.start({ script: { "tools/list": () => (length > 0 ? listing() : "{") } });
      const keptAt = async (given: number): Promise<string[]> => {
        length = given;
        await trial.fetch("/admin/api/servers/a/refresh", "{}");
        await waitFor("the list", async () => (await toolsOf(await trial.host())).length === 1);
        await trial.restart(() => (length = 0));
        return toolsOf(await trial.host());
      };
      assert.deepEqual([await keptAt(size), await keptAt(size + 1)], [["a__large"], []]);
    },
  },
];
