import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Namespaces } from "../../src/catalog/namespaces.js";
import type { CatalogEntry } from "../../src/catalog/entry.js";
import { ServerList } from "../../src/catalog/server-list.js";
import { MAX_QUERY_LENGTH, readQuery } from "../../src/search/query.js";
import { ToolIndex } from "../../src/search/tool-index.js";
import { Vocabulary } from "../../src/search/vocabulary.js";
import { Pacer } from "../../src/resilience/pacer.js";
import { TOOLS } from "../../src/protocol/mcp.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";

async function serverListOf(server: string, tools: object[]) {
  const config: any = { name: server, prefix: true, tools: new Map(), excludeTools: [], readOnlyTools: [] };
  const setup = {
    list: TOOLS,
    config,
    namespaces: new Namespaces([config], 64),
    log: console as any,
    pacer: new Pacer(),
  };
  return { server, serverList: await ServerList.build(setup, [Buffer.from(JSON.stringify(tools))]) };
}

const objectOf = (properties: object) => ({ type: "object", properties });

type Lists = Awaited<ReturnType<typeof serverListOf>>[];
const everything = (_server: string, _entry: CatalogEntry) => true;
const search = async (
  query: string,
  serverLists: Lists,
  allows = everything,
  index = new ToolIndex(new Pacer()),
  limit = 50,
) => (await index.search(readQuery(query), serverLists, allows, limit)).map(({ entry }) => entry.exposed);

const fleet = [
  await serverListOf("shop", [
    tool("list_orders", { description: "Lists orders. Use getHTTPStatus or shop__getHTTPStatus first." }),
    tool("getHTTPStatus"),
    tool("delete-invoice", { title: "Café refund" }),
    tool("localstorage", { description: "保存文件" }),
    tool("ship", {
      inputSchema: { type: "object", properties: { postCode: { description: "A parcel's goal" }, x: true } },
    }),
  ]),
  await serverListOf("wiki", [tool("list_pages", { description: "Shows what was ordered" }), tool("the")]),
];

test.each([
  ["http status", "shop__getHTTPStatus"],
  ["ordering", "shop__list_orders"],
  ["invoices", "shop__delete-invoice"],
  ["cafe", "shop__delete-invoice"],
  ["erase", "shop__delete-invoice"],
  ["invioce", "shop__delete-invoice"],
  ["invoce", "shop__delete-invoice"],
  ["local storage", "shop__localstorage"],
  ["文件", "shop__localstorage"],
  ["code", "shop__ship"],
  ["parcel", "shop__ship"],
  ["list wiki", "wiki__list_pages"],
  ["shop__getHTTPStatus", "shop__getHTTPStatus"],
  [" the ", "wiki__the"],
  ["", undefined],
  ["constructor (", undefined],
  [`${" ".repeat(MAX_QUERY_LENGTH)}invoice`, undefined],
])("%j finds %s first", async (query, first) => {
  expect((await search(query, fleet))[0]).toBe(first);
});

test.each([
  ["a synonym", "folder", "list_files", "list_directory"],
  ["an abbreviation", "PR", "request_pull", "pull_request"],
  ["a phrase with a stop word", "sign in", "logout", "login"],
  ["a word's family", "reviewers", "get_views", "get_reviews"],
  ["a word's family", "deploy", "get_employment", "get_deployment"],
  ["word order", "user group", "group_user", "user_group"],
  ["the written word over its synonym", "remove", "delete", "remove"],
  ["a URL's kind", "load https://example.com/a.csv", "load_file", "load_url"],
  ["a file name's kind", "load orders.csv", "load_url", "load_file"],
  ["an address's kind", "load ann@example.com", "load_url", "load_email"],
  ["a question", "which orders", "cancel_orders", "list_orders"],
  ["a phrase for its abbreviation", "list pull requests", "list_tags", "list_prs"],
  ["a word for its beginning", "repository", "list_tags", "list_repos"],
  ["a broader word", "poodle", "get_kettle", "get_dog"],
  ["a word of a definition", "umbrella", "get_kettle", "get_canopy"],
  ["the word that is rarer in English", "work invoice", "work", "invoice"],
  ["the verb's operation", "recall the invoice", "invoice_delete", "invoice_describe"],
  ["an earlier word", "kettle ledger", "ledger", "kettle"],
])("%s: %j puts %s after %s", async (_kind, query, worse, better) => {
  expect((await search(query, [await serverListOf("s", [tool(worse), tool(better)])]))[0]).toBe(
    `s__${better}`,
  );
});

test.each([
  ["repos", "s", "list_repos"],
  ["env", "s", "get-env"],
  ["k8s", "k8s", "apply"],
  ["check out", "s", "git_checkout"],
  ["sign out", "s", "sign_out"],
])("%j finds what is so named: %s, %s", async (query, server, name) => {
  expect(await search(query, [await serverListOf(server, [tool(name)])])).toEqual([`${server}__${name}`]);
});

test.each([
  ["a nested parameter", { inputSchema: objectOf({ rows: { items: objectOf({ kettle: {} }) } }) }],
  ["a choice", { inputSchema: objectOf({ kind: { anyOf: [{ enum: [1, "kettle"] }] } }) }],
])("a tool is found by %s", async (_kind, fields) => {
  expect(await search("kettle", [await serverListOf("s", [tool("a"), tool("b", fields)])])).toEqual(["s__b"]);
});

test("only the outermost 64 schemas of a tool are indexed", async () => {
  const properties = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`p${at + 2}`, {}]));
  const serverLists = [await serverListOf("s", [tool("wide", { inputSchema: objectOf(properties) })])];
  expect([await search("p64", serverLists), await search("p65", serverLists)]).toEqual([["s__wide"], []]);
});

test.each([
  ["German", "Rechnungen prüfen", "Prüft eine Rechnung"],
  ["French", "creer un evenement", "Créer un événement"],
  ["Russian", "ПОГОДА", "Погода в городе"],
  ["Greek", "καιρος", "Ο καιρός σήμερα"],
  ["Arabic", "الطقس", "حالة الطقس اليوم"],
  ["Hindi", "मौसम", "आज का मौसम"],
  ["Korean", "날씨", "오늘의 날씨를 알려줍니다"],
  ["Japanese", "天気を調べる", "今日の天気"],
  ["Chinese", "查询天气", "获取城市的天气"],
])("a tool is found in %s", async (_language, query, description) => {
  const tools = [tool("a", { description: "Boils a kettle" }), tool("b", { description })];
  expect((await search(query, [await serverListOf("s", tools)]))[0]).toBe("s__b");
});

test("a question favours a tool that says it only reads", async () => {
  const tools = [tool("kettle_a"), tool("kettle_b", { annotations: { readOnlyHint: true } })];
  const serverLists = [await serverListOf("s", tools)];
  expect((await search("kettle", serverLists))[0]).toBe("s__kettle_a");
  expect((await search("is the kettle hot", serverLists))[0]).toBe("s__kettle_b");
});

test("short stems are not taken for a word's family", async () => {
  expect(await search("state", [await serverListOf("s", [tool("station")])])).toEqual([]);
});

test("of two equal tools, the one whose server is about the query comes first", async () => {
  const serverLists = [
    await serverListOf("x", [tool("export"), tool("kettle")]),
    await serverListOf("y", [tool("export"), tool("ledger")]),
  ];
  const found = await search("export ledger", serverLists);
  expect(found.filter((name) => name.endsWith("export"))).toEqual(["y__export", "x__export"]);
});

test.each([0, 1, 2])("a limit of %i keeps the best", async (limit) => {
  const best = ["shop__list_orders", "wiki__list_pages"];
  expect(await search("list orders", fleet, everything, new ToolIndex(new Pacer()), limit)).toEqual(
    best.slice(0, limit),
  );
});

test("results depend neither on refused tools nor on how tools are spread over lists", async () => {
  const words = fc.constantFrom(
    "page",
    "pages",
    "paste",
    "pasting",
    "cage",
    "get",
    "list",
    "file",
    "filed",
    "pagefile",
    "pager",
    "document",
  );
  const text = fc.array(words, { minLength: 1, maxLength: 4 }).map((list) => list.join(" "));
  const property = fc.asyncProperty(text, fc.array(fc.tuple(text, fc.boolean())), async (query, specs) => {
    const tools = specs.map(([description, isAllowed], at) =>
      tool(`${isAllowed ? "y" : "n"}${at}`, { description }),
    );
    const alone = await serverListOf(
      "s",
      tools.filter(({ name }) => name.startsWith("y")),
    );
    const spread = [await serverListOf("s", tools.slice(0, 3)), await serverListOf("s", tools.slice(3))];
    expect(await search(query, spread, (_, { name }) => name.startsWith("y"))).toEqual(
      await search(query, [alone]),
    );
  });
  await fc.assert(property);
  expect(await search("wiki__the", fleet, (server) => server !== "wiki")).toEqual([]);
});

test("a changed server is indexed alone, with turns for other work", async () => {
  // Each look at the time finds that a millisecond has gone.
  let now = 0;
  const time = vi.spyOn(performance, "now").mockImplementation(() => now++);
  onTestFinished(() => time.mockRestore());
  const index = new ToolIndex(new Pacer());
  const kept = await serverListOf("kept", [tool("alpha")]);
  await search("alpha", [kept], everything, index);
  const read = vi.spyOn(kept.serverList.entries[0]!.definition, "forget");
  const changed = await serverListOf(
    "changed",
    Array.from({ length: 500 }, (_, at) => tool(`beta_${at}`)),
  );
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    next = setImmediate(count);
  });
  expect(await search("alpha 499", [kept, changed], everything, index)).toEqual([
    "kept__alpha",
    "changed__beta_499",
  ]);
  clearImmediate(next);
  expect(turns).toBeGreaterThan(10);
  expect(read).not.toHaveBeenCalled();
});

test("a long query leaves turns for other work", async () => {
  const index = new ToolIndex(new Pacer());
  await search("orders", fleet, everything, index);
  let now = performance.now();
  const time = vi.spyOn(performance, "now").mockImplementation(() => (now += 10));
  onTestFinished(() => time.mockRestore());
  const other = vi.fn();
  setImmediate(other);
  await search("list the orders and pages of the shop", fleet, everything, index);
  expect(other).toHaveBeenCalled();
});

test("a list that is dropped is freed, and so are its words", async () => {
  setFlagsFromString("--expose-gc");
  const [index, vocabulary, freed] = [new ToolIndex(new Pacer()), new Vocabulary(), vi.fn()];
  const registry = new FinalizationRegistry(freed);
  vocabulary.openFor(fleet)("shared");
  await (async () => {
    const passing = await serverListOf("passing", [tool("alpha")]);
    registry.register(passing.serverList, "serverList");
    ["shared", "shares"].forEach(vocabulary.openFor(passing.serverList));
    await search("alpha", [passing], everything, index);
  })();
  await until(() => {
    runInNewContext("gc")();
    expect(freed).toHaveBeenCalled();
    expect(vocabulary.near("sharex")).toEqual(["shared"]);
  });
  registry.unregister(index);
});
