import { describe, expect, test } from "vitest";
import { NEVER, RpcError, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS } from "../kit/upstream.js";
import { begin, hold, modern, PAIRS, resource, serve, told } from "./fleet.js";

const READ = { uri: "a+file:///x" };
const UNAVAILABLE = "mcp-manifold/unavailable";

describe.each([
  ["tools/list", {}],
  ["prompts/list", {}],
  ["resources/list", {}],
  ["resources/templates/list", {}],
  ["resources/read", READ],
  ["server/discover", {}],
])("%s", (method, params) => {
  test.each([
    // Fetches so far, after Alice, Alice, Bob, and Alice just before and just after a second has passed.
    { hints: { ttlMs: 1000, cacheScope: "public" }, minTtlMs: 0, fetches: [1, 1, 1, 1, 2] },
    { hints: { ttlMs: 1000, cacheScope: "private" }, minTtlMs: 0, fetches: [1, 1, 2, 2, 3] },
    { hints: { ttlMs: 1000 }, minTtlMs: 0, fetches: [1, 1, 2, 2, 3] },
    { hints: { ttlMs: 0, cacheScope: "public" }, minTtlMs: 0, fetches: [1, 2, 3, 4, 5] },
    { hints: { ttlMs: -5, cacheScope: "public" }, minTtlMs: 0, fetches: [1, 2, 3, 4, 5] },
    { hints: { ttlMs: 0, cacheScope: "public" }, minTtlMs: 1000, fetches: [1, 1, 1, 1, 2] },
    { hints: { ttlMs: 0, cacheScope: "private" }, minTtlMs: 1000, fetches: [1, 1, 2, 2, 3] },
  ])("follows $hints with a minTtlMs of $minTtlMs", async ({ hints, minTtlMs, fetches }) => {
    const a = Object.assign(await modern(), { hints });
    const { clock, as } = await serve({ a }, { auth: true, servers: { a: { cache: { minTtlMs } } } });
    const before = a.requests(method).length;
    const counts = [];
    for (const [waitMs, name] of [
      [1000, "alice"],
      [0, "alice"],
      [0, "bob"],
      [999, "alice"],
      [1, "alice"],
    ] as const) {
      await clock.advance(waitMs);
      expect((await (await as(name)).result(method, params)).cacheScope).toBe("private");
      counts.push(a.requests(method).length - before);
    }
    expect(counts).toEqual(fetches);
  });

  test("is kept by the capabilities that are relayed, and no others", async () => {
    const a = await modern();
    const { host, at } = await serve({ a });
    await host.result(method, params);
    const before = a.requests(method).length;
    await (await at("", "modern", { capabilities: { experimental: { x: {} } } })).result(method, params);
    expect(a.requests(method)).toHaveLength(before);
    await (await at("", "modern", { capabilities: { sampling: {} } })).result(method, params);
    expect(a.requests(method)).toHaveLength(before + 1);
  });
});

describe.each(UPSTREAMS.filter(({ era }) => era === "legacy"))(
  "a legacy upstream over $transport",
  ({ transport }) => {
    test.each([
      [true, 300_000],
      [false, 30_000],
    ])(
      "with listChanged %s has its lists kept for %i ms, and its reads not at all",
      async (listChanged, ttlMs) => {
        const a = await startUpstream("legacy", transport);
        a.capabilities.tools = { listChanged };
        const { host, clock } = await serve({ a });
        await clock.advance(ttlMs - 1);
        expect(await host.result("tools/list")).toMatchObject({ ttlMs: 1, cacheScope: "public" });
        expect(a.requests("tools/list")).toHaveLength(1);
        await clock.advance(1);
        expect((await host.result("tools/list")).ttlMs).toBe(ttlMs);
        expect(a.clients).toHaveLength(1);
        await host.result("resources/read", READ);
        expect(await host.result("resources/read", READ)).toMatchObject({
          ttlMs: 0,
          contents: [{ text: "read 2" }],
        });
      },
    );
  },
);

test.each(PAIRS.filter(({ era }) => era === "modern"))(
  "Bob gets his own private list and read: $hostEra host, $transport",
  async ({ hostEra, transport }) => {
    const a = await startUpstream("modern", transport);
    a.hints = { ttlMs: 60_000, cacheScope: "private" };
    const { as } = await serve({ a }, { auth: true });
    const hosts = [await as("alice", hostEra), await as("bob", hostEra)];
    for (const round of [0, 1]) {
      for (const [index, host] of hosts.entries()) {
        a.tools = [tool(`t${round}${index}`)];
        expect(await host.toolNames()).toEqual([`a__t0${index}`]);
        expect((await host.result("resources/read", READ)).contents[0].text).toBe(`read ${index + 1}`);
      }
    }
  },
);

test("a public read from one caller's process is still that caller's", async () => {
  const { as } = await serve({ a: await startUpstream("modern", "stdio") }, { auth: true });
  await (await as("alice")).result("resources/read", READ);
  expect((await (await as("bob")).result("resources/read", READ)).contents[0].text).toBe("read 2");
});

test("a read with answers to questions neither uses the cache nor fills it", async () => {
  const { host } = await serve({ a: await modern() });
  const answered = { ...READ, inputResponses: { q: { action: "accept" } } };
  const results = [];
  for (const params of [answered, READ, answered, READ])
    results.push(await host.result("resources/read", params));
  expect(results.map(({ contents, ttlMs }) => [contents[0].text, ttlMs])).toEqual([
    ["read 1", 0],
    ["read 2", 60_000],
    ["read 3", 0],
    ["read 2", 60_000],
  ]);
});

test("a read with requestState neither uses the cache nor fills it", async () => {
  const a = await modern();
  a.handlers["resources/read"] = (context) =>
    context.params.requestState ? a.answer(context) : { resultType: "input_required", requestState: "s" };
  const { host } = await serve({ a });
  const { requestState } = await host.result("resources/read", READ);
  expect(await host.result("resources/read", { ...READ, requestState })).toMatchObject({
    resultType: "complete",
    ttlMs: 0,
  });
  expect((await host.result("resources/read", READ)).resultType).toBe("input_required");
});

describe("fetches in flight", () => {
  test.each([
    ["tools/list", "public", 1],
    ["tools/list", "private", 2],
    ["server/discover", "public", 1],
    ["server/discover", "private", 2],
    ["resources/read", "private", 2],
  ])("of %s that is %s: two callers asking twice make %i", async (method, cacheScope, fetches) => {
    const a = Object.assign(await modern(), { hints: { ttlMs: 1000, cacheScope } });
    const { clock, as } = await serve({ a }, { auth: true });
    await clock.advance(1000);
    const before = a.requests(method).length;
    const held = hold(a, method);
    const started = [];
    for (const name of ["alice", "alice", "bob", "bob"])
      started.push(await begin(await as(name), method, READ));
    await held.reached(fetches);
    held.release();
    for (const { response } of started) expect((await response).result.ttlMs).toBe(1000);
    expect(a.requests(method)).toHaveLength(before + fetches);
  });

  test("a caller who joined a list that turns out private fetches their own", async () => {
    const a = Object.assign(await modern(), { hints: { ttlMs: 0, cacheScope: "public" } });
    const { as } = await serve({ a }, { auth: true });
    Object.assign(a, { hints: { ttlMs: 1000, cacheScope: "private" }, tools: [tool("alices")] });
    const held = hold(a, "tools/list");
    const alice = await begin(await as("alice"), "tools/list");
    const bob = await begin(await as("bob"), "tools/list");
    await held.reached();
    a.tools = [tool("bobs")];
    held.release();
    expect((await alice.response).result.tools).toEqual([tool("a__alices")]);
    expect((await bob.response).result.tools).toEqual([tool("a__bobs")]);
  });
});

describe("merged hints", () => {
  test.each(["tools/list", "server/discover"])(
    "of %s are the least remaining time, and private if one server's is",
    async (method) => {
      const [a, b] = [await modern(), await modern()];
      b.hints = { ttlMs: 5000, cacheScope: "public" };
      const { host, clock } = await serve({ a, b });
      await clock.advance(2000);
      expect(await host.result(method)).toMatchObject({ ttlMs: 3000, cacheScope: "public" });
      b.hints = { ttlMs: 90_000, cacheScope: "private" };
      await clock.advance(3000);
      expect(await host.result(method)).toMatchObject({ ttlMs: 55_000, cacheScope: "private" });
    },
  );

  test.each([
    [false, 58_500],
    [true, 0],
  ])("allow for the wait for another upstream (a change meanwhile: %s)", async (changes, ttlMs) => {
    const [a, b] = [await modern(), await modern()];
    const { host, clock } = await serve({ a, b });
    const stream = await host.listen();
    b.announce("tools");
    await told(stream, "tools");
    const held = hold(b, "tools/list");
    const { response } = await begin(host, "tools/list");
    await held.reached();
    await clock.advance(1500);
    if (changes) a.announce("tools");
    await told(stream, "tools", changes ? 2 : 1);
    held.release();
    expect((await response).result.ttlMs).toBe(ttlMs);
  });
});

describe("slow upstreams", () => {
  test("are waited for once, for listTimeoutMs, and their late news is announced", async () => {
    const a = Object.assign(await modern(), { hints: { ttlMs: 0, cacheScope: "public" } });
    const { host, clock } = await serve({ a }, { servers: { a: { listTimeoutMs: 700 } } });
    const stream = await host.listen();
    a.tools = [tool("new")];
    const held = hold(a, "tools/list");
    const listing = host.result("tools/list");
    await held.reached();
    await clock.advance(700);
    const stale = {
      tools: [tool("a__echo")],
      ttlMs: 0,
      _meta: { [UNAVAILABLE]: [{ server: "a", code: "timeout" }] },
    };
    expect(await listing).toMatchObject(stale);
    expect(await host.result("tools/list")).toMatchObject(stale);
    expect(a.requests("tools/list")).toHaveLength(2);
    held.release();
    await told(stream, "tools");
  });

  test.each([
    [9999, ["a__echo"]],
    [10_000, []],
  ])("whose first list takes %i ms give the first host %j", async (delayMs, names) => {
    const a = await modern();
    const held = hold(a, "tools/list");
    const { host, clock } = await serve({ a }, { awaitDiscovery: false });
    const stream = await host.listen();
    const listing = host.toolNames();
    await held.reached(2);
    await clock.advance(delayMs);
    held.release();
    expect(await listing).toEqual(names);
    await told(stream, "tools", 1 - names.length);
    expect(await host.toolNames()).toEqual(["a__echo"]);
  });
});

test.each(PAIRS)(
  "in an outage lists are served stale and reads are not: $hostEra host, $era $transport",
  async ({ hostEra, era, transport }) => {
    const a = await startUpstream(era, transport);
    a.resources = [resource("file:///x")];
    const { at, host: watcher, clock } = await serve({ a });
    const host = await at("", hostEra);
    await host.result("resources/read", READ);
    await clock.advance(300_000);
    await a.stop();
    // A process that has died is started again after a pause.
    const ticking = setInterval(() => void clock.advance(20), 5);
    try {
      expect(await host.toolNames()).toEqual(["a__echo"]);
      expect(await watcher.result("resources/list")).toMatchObject({
        resources: [{ uri: READ.uri }],
        ttlMs: 0,
      });
      expect((await host.request("resources/read", READ)).error.data.server).toBe("a");
    } finally {
      clearInterval(ticking);
    }
  },
);

test("a caller's private list is not another's last good list", async () => {
  const a = Object.assign(await modern(), { hints: { ttlMs: 0, cacheScope: "private" } });
  const { as } = await serve({ a }, { auth: true });
  await (await as("alice")).toolNames();
  await a.stop();
  expect(await (await as("alice")).toolNames()).toEqual(["a__echo"]);
  expect(await (await as("bob")).toolNames()).toEqual([]);
});

describe.each(PAIRS.filter(({ transport }) => transport !== "stdio"))(
  "$hostEra host, $era $transport",
  ({ hostEra, era, transport }) => {
    test.each([401, 403])("a %i purges lists and reads, and never reads as an empty list", async (status) => {
      const a = await startUpstream(era, transport);
      const host = await (await serve({ a })).at("", hostEra);
      await host.result("resources/read", READ);
      a.intercept = (_request, response) => Boolean(response.writeHead(status).end());
      expect((await host.call("a__echo")).isError).toBe(true);
      expect((await host.request("tools/list")).error.data.code).toBe("needs_credentials");
      expect((await host.request("resources/read", READ)).error.data.code).toBe("needs_credentials");
    });
  },
);

test("an upstream that wants credentials from the start is named beside the others' tools", async () => {
  const [a, b] = [await modern(), await modern()];
  a.intercept = (_request, response) => Boolean(response.writeHead(401).end());
  const { host, at } = await serve({ a, b });
  expect(await host.result("tools/list")).toMatchObject({
    tools: [tool("b__echo")],
    ttlMs: 0,
    _meta: { [UNAVAILABLE]: [{ server: "a", code: "needs_credentials" }] },
  });
  expect((await (await at("/a")).request("tools/list")).error.message).toMatch(/credentials/);
});

describe("routes", () => {
  test.each([{}, { cacheBytes: 1024 }])("outlive their list, with limits of %j", async (limits) => {
    const a = await modern();
    a.tools = [tool("echo", { description: "x".repeat(2000) })];
    const { host, clock } = await serve({ a }, { settings: { limits } });
    a.handlers["tools/list"] = () => NEVER;
    await clock.advance(600_000);
    expect((await host.call("a__echo")).isError).toBeUndefined();
    expect(a.requests("tools/list")).toHaveLength(1);
  });

  test("are refreshed by unknown names at most once a second", async () => {
    const a = await modern();
    const { host, clock } = await serve({ a });
    for (const name of ["a__x", "a__y", "a__z"])
      expect((await host.request("tools/call", { name })).error.code).toBe(-32602);
    expect(a.requests("tools/list")).toHaveLength(2);
    a.tools.push(tool("x"));
    await clock.advance(1000);
    expect((await host.call("a__x")).isError).toBeUndefined();
  });

  test("are refreshed no more often when the list always fails", async () => {
    const a = await modern();
    a.handlers["tools/list"] = () => new RpcError(-32603);
    const { host } = await serve({ a });
    for (const name of ["a__x", "a__y", "a__z"]) expect((await host.call(name)).isError).toBe(true);
    expect(a.requests("tools/list")).toHaveLength(2);
  });

  test("to a new tool are found by every call that comes during the refresh", async () => {
    const a = await modern();
    const { host } = await serve({ a });
    a.tools.push(tool("new"));
    const held = hold(a, "tools/list");
    const calls = [
      await begin(host, "tools/call", { name: "a__new" }),
      await begin(host, "tools/call", { name: "a__new" }),
    ];
    await held.reached();
    held.release();
    for (const { response } of calls) expect(await response).toHaveProperty("result.content");
    await until(() => expect(a.requests("tools/call")).toHaveLength(2));
  });
});
