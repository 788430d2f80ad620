import { describe, expect, test } from "vitest";
import { ERAS } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { modern, PAIRS, resource, serve } from "./fleet.js";

const numbered = <T>(count: number, make: (name: string) => T) =>
  Array.from({ length: count }, (_, index) => make(`n${index}`));

test.each(PAIRS)(
  "pages are merged and only malformed tools withheld: $hostEra host, $era $transport",
  async ({ hostEra, era, transport }) => {
    const a = await startUpstream(era, transport);
    const pages = [
      [tool("z"), { inputSchema: { type: "object" } }, null],
      [tool("array", { inputSchema: { type: "array" } }), tool("y", { description: null }), { name: "none" }],
      [tool("z"), tool("x")],
    ];
    a.handlers["tools/list"] = ({ params }) => {
      const page = Number(params.cursor ?? 0);
      return { tools: pages[page], nextCursor: page < 2 ? `${page + 1}` : undefined, ...a.hints };
    };
    const { at, logs } = await serve({ a });
    const result = await (await at("", hostEra)).result("tools/list");
    expect(result.tools).toEqual([tool("a__z"), tool("a__y"), tool("a__x")]);
    expect(result).not.toHaveProperty("nextCursor");
    const withheld = logs.filter(({ message }) => message.startsWith("withheld"));
    expect(withheld.map(({ name, message }) => [name, message.split(": ")[1]])).toEqual([
      [undefined, "its name is missing or not valid"],
      [undefined, "it is not an object"],
      ["array", "its inputSchema is not an object schema"],
      ["none", "its inputSchema is not an object schema"],
    ]);
  },
);

test.each([
  ["the same cursor", () => "again", 2],
  ["ever new cursors", (count: number) => `${count}`, 101],
])("a list that repeats itself with %s ends, without duplicates", async (_, cursor, requests) => {
  const a = await modern();
  a.handlers["tools/list"] = () => ({
    tools: a.tools,
    nextCursor: cursor(a.requests("tools/list").length),
    ...a.hints,
  });
  expect(await (await serve({ a })).host.toolNames()).toEqual(["a__echo"]);
  expect(a.requests("tools/list")).toHaveLength(requests);
});

test("a list lasts as long as its shortest-lived page, and is private if any page is", async () => {
  const a = await modern();
  a.handlers["tools/list"] = ({ params }) =>
    params.cursor
      ? { tools: [], ...a.hints }
      : { tools: [], nextCursor: "2", ttlMs: 500, cacheScope: "private" };
  expect(await (await serve({ a })).host.result("tools/list")).toMatchObject({
    ttlMs: 500,
    cacheScope: "private",
  });
});

describe.each(ERAS)("a %s host", (hostEra) => {
  test("gets 10,000 tools in one page, in the config's order and then the upstream's", async () => {
    const [z, a] = [await startUpstream("legacy"), await modern()];
    z.tools = numbered(10_000, (name) => tool(name, { description: "words ".repeat(50) }));
    const host = await (await serve({ z, a })).at("", hostEra);
    expect(await host.toolNames()).toEqual([...numbered(10_000, (name) => `z__${name}`), "a__echo"]);
    expect((await host.call("z__n9999")).content[0].text).toContain("n9999");
  });

  test("gets resources in pages, by cursors that work for nobody and nothing else", async () => {
    const [a, b, c] = [await modern(), await modern(), await modern()];
    const counts = { a: 1000, b: 1500, c: 3 };
    for (const [name, each] of Object.entries({ a, b, c }))
      each.resources = numbered(counts[name as "a"], (id) => resource(`x:${id}`));
    const { as, at } = await serve({ a, b, c }, { auth: true });
    const alice = await as("alice", hostEra);
    const pages = [await alice.result("resources/list")];
    while (pages.at(-1).nextCursor)
      pages.push(await alice.result("resources/list", { cursor: pages.at(-1).nextCursor }));
    expect(pages.map(({ resources }) => resources.length)).toEqual([1000, 1000, 503]);
    expect(pages.flatMap(({ resources }) => resources.map(({ uri }: any) => uri))).toEqual(
      Object.entries(counts).flatMap(([name, count]) => numbered(count, (id) => `${name}+x:${id}`)),
    );
    const cursor = pages[0].nextCursor;
    const refused = [
      await (await as("bob", hostEra)).request("resources/list", { cursor }),
      await (await at("/b", hostEra, { key: "alice-key" })).request("resources/list", { cursor }),
      await alice.request("tools/list", { cursor }),
      await alice.request("resources/list", { cursor: "made-up" }),
      await alice.request("resources/list", { cursor: 1 }),
    ];
    expect(refused.map(({ error }) => error?.code)).toEqual(Array(5).fill(-32602));
  });
});

test.each([
  ["maxListItems", 50],
  ["maxResponseBytes", 100_000],
])("an endless list is refused at limits.%s, and costs no other upstream", async (limit, value) => {
  const [a, b] = [await modern(), await modern()];
  a.handlers["tools/list"] = () => {
    const name = `n${a.requests("tools/list").length}`;
    return {
      tools: numbered(10, (id) => tool(name + id, { description: "x".repeat(1000) })),
      nextCursor: name,
    };
  };
  const { host, at } = await serve({ a, b }, { settings: { limits: { [limit]: value } } });
  expect(await host.toolNames()).toEqual(["b__echo"]);
  expect((await (await at("/a")).request("tools/list")).error.message).toContain(
    `limits.${limit} (${value})`,
  );
});

test("a list of exactly limits.maxListItems is served", async () => {
  const a = Object.assign(await modern(), { tools: numbered(50, (name) => tool(name)) });
  expect(
    await (await serve({ a }, { settings: { limits: { maxListItems: 50 } } })).host.toolNames(),
  ).toHaveLength(50);
});
