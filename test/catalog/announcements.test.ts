import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard } from "../kit/raw-host.js";
import { text, tool } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { hold, modern, PAIRS, resource, serve, told } from "./fleet.js";

const READ = { uri: "a+file:///x" };

describe.each(PAIRS)("$hostEra host, $era $transport", ({ hostEra, era, transport }) => {
  async function listening() {
    const a = await startUpstream(era, transport);
    const gateway = await serve({ a });
    const host = await gateway.at("", hostEra);
    return { ...gateway, a, host, stream: await host.listen() };
  }

  test("a host that lists when it is told sees the change", async () => {
    const { a, host, stream } = await listening();
    Object.assign(a, { tools: [tool("new")], prompts: [{ name: "new" }], resources: [resource("x:new")] });
    for (const feature of ["tools", "prompts", "resources"] as const) {
      a.announce(feature);
      await told(stream, feature);
      expect((await host.result(`${feature}/list`))[feature]).toMatchObject([
        { name: expect.stringContaining("new") },
      ]);
    }
  });

  test("a host that reads when it is told sees the update", async () => {
    const a = await startUpstream(era, transport);
    const host = await (await serve({ a })).at("", hostEra);
    const stream = await host.listen([READ.uri]);
    await host.result("resources/read", READ);
    a.update("file:///x");
    await until(() => expect(heard(stream, "resources/updated")).toMatchObject([{ params: READ }]));
    expect((await host.result("resources/read", READ)).contents[0].text).toBe("read 2");
  });

  test("a thousand announcements reach a host as two", async () => {
    const { a, stream, clock } = await listening();
    for (let count = 0; count < 1000; count++) a.announce("tools");
    a.announce("prompts");
    await told(stream, "prompts");
    expect(heard(stream, "tools/list_changed")).toHaveLength(1);
    await clock.advance(5000);
    a.announce("resources");
    await told(stream, "resources");
    expect(heard(stream, "tools/list_changed")).toHaveLength(2);
    expect(a.requests("tools/list")).toHaveLength(1);
  });

  test("an announcement at each list forms no loop, and hides no real change", async () => {
    const { a, host, stream, clock } = await listening();
    a.handlers["tools/list"] = (context) => (a.announce("tools"), a.answer(context));
    let [answered, markers] = [0, 0];
    a.announce("tools");
    for (let round = 0; round < 14; round++) {
      a.announce("prompts");
      await told(stream, "prompts", ++markers);
      for (; answered < heard(stream, "tools/list_changed").length; answered++) await host.toolNames();
      await clock.advance(250);
    }
    expect(answered).toBeLessThanOrEqual(5);
    expect(a.requests("tools/list").length).toBeLessThanOrEqual(8);
    a.tools = [tool("new")];
    await clock.advance(1000);
    a.announce("tools");
    await advanceUntil(clock, 50, () =>
      expect(heard(stream, "tools/list_changed").length).toBeGreaterThan(answered),
    );
    expect(await host.toolNames()).toEqual(["a__new"]);
  });

  test("an upstream that starts a minute late is announced", async () => {
    const a = await startUpstream(era, transport);
    await a.stop();
    const { at, clock } = await serve({ a }, { awaitDiscovery: false });
    const connecting = at("", hostEra);
    let isConnected = false;
    void connecting.then(() => (isConnected = true));
    await advanceUntil(clock, 100, () => expect(isConnected).toBe(true));
    const host = await connecting;
    const stream = await host.listen();
    await clock.advance(60_000);
    await a.start();
    await advanceUntil(clock, 200, () => expect(heard(stream, "tools/list_changed")).not.toEqual([]));
    await until(async () => expect(await host.toolNames()).toEqual(["a__echo"]));
  });
});

test("an announcement at each list forms no loop when the order differs each time", async () => {
  const a = await modern();
  a.tools = [tool("one"), tool("two")];
  const { host, clock } = await serve({ a });
  const stream = await host.listen();
  a.handlers["tools/list"] = (context) => {
    a.tools = a.tools.toReversed();
    a.announce("tools");
    return a.answer(context);
  };
  a.announce("tools");
  let answered = 0;
  for (let round = 1; round <= 14; round++) {
    a.announce("prompts");
    await told(stream, "prompts", round);
    for (; answered < heard(stream, "tools/list_changed").length; answered++) await host.toolNames();
    await clock.advance(250);
  }
  expect(answered).toBeLessThanOrEqual(5);
});

test("lists that echo each other are not checked for ever", async () => {
  const a = await modern();
  const { host, clock } = await serve({ a });
  const stream = await host.listen();
  const methods = ["resources/list", "resources/templates/list"];
  // Both are answered, and both echo, once both have been asked for.
  const waiting: (() => void)[] = [];
  for (const method of methods) {
    a.handlers[method] = async (context) => {
      if (waiting.length > 0) waiting.pop()!();
      else await new Promise<void>((resolve) => waiting.push(resolve));
      a.announce("resources");
      return a.answer(context);
    };
  }
  a.announce("resources");
  const counts = [];
  for (let round = 1, answered = 0; round <= 60; round++) {
    // A round trip to the upstream and back, behind any check and its echo.
    await host.call("a__echo");
    a.announce("prompts");
    await told(stream, "prompts", round);
    for (; answered < heard(stream, "resources/list_changed").length; answered++) {
      await Promise.all(methods.map((method) => host.result(method)));
    }
    await clock.advance(250);
    counts.push(a.requests("resources/list").length);
  }
  expect(counts.at(-1)).toBe(counts[40]);
});

test("a list that began before a change is not fresh", async () => {
  const a = await modern();
  const { host, clock } = await serve({ a });
  const stream = await host.listen();
  await clock.advance(60_000);
  const held = hold(a, "tools/list");
  const listing = host.result("tools/list");
  await held.reached();
  a.tools = [tool("new")];
  a.announce("tools");
  await told(stream, "tools");
  held.release();
  expect((await listing).ttlMs).toBe(0);
  expect(await host.toolNames()).toEqual(["a__new"]);
});

test("a read that began before an update is not fresh", async () => {
  const a = await modern();
  const { host } = await serve({ a });
  const stream = await host.listen([READ.uri]);
  const held = hold(a, "resources/read");
  const reading = host.result("resources/read", READ);
  await held.reached();
  a.update("file:///x");
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  held.release();
  expect((await reading).ttlMs).toBe(0);
  expect((await host.result("resources/read", READ)).contents[0].text).toBe("read 2");
});

test("a host that lists for a change while an earlier list drags on is told again", async () => {
  const a = await modern();
  const { host, clock } = await serve({ a });
  const stream = await host.listen();
  await clock.advance(60_000);
  const held = hold(a, "tools/list");
  const listing = host.toolNames();
  await held.reached();
  await clock.advance(2000);
  await listing;
  a.tools = [tool("new")];
  a.announce("tools");
  await told(stream, "tools");
  expect(await host.toolNames()).toEqual(["a__echo"]);
  held.release();
  await advanceUntil(clock, 100, () => expect(heard(stream, "tools/list_changed")).toHaveLength(2));
  expect(await host.toolNames()).toEqual(["a__new"]);
});

test("a change made while announcements were cut off is told to all, whoever lists first", async () => {
  const a = await startUpstream("legacy");
  const { host, at, clock } = await serve({ a });
  const stream = await (await at("", "legacy")).listen();
  a.tools = [tool("new")];
  a.clients[0]!.drop();
  await until(async () => expect(await host.toolNames()).toEqual(["a__new"]));
  await advanceUntil(clock, 100, () => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
});

test("a host at one server's endpoint hears of no other", async () => {
  const [a, b] = [await modern(), await modern()];
  const { host, at } = await serve({ a, b });
  const [merged, single] = [await host.listen(), await (await at("/a")).listen()];
  b.announce("tools");
  await told(merged, "tools");
  a.announce("prompts");
  await told(single, "prompts");
  expect(heard(single, "tools/list_changed")).toEqual([]);
});

test.each(PAIRS.filter(({ era, transport }) => era === "legacy" || transport === "stdio"))(
  "a list that changes on Alice's connection is hers alone: $hostEra host, $era $transport",
  async ({ hostEra, era, transport }) => {
    const a = await startUpstream(era, transport);
    const changed = new Set<unknown>();
    a.addTool("add", ({ client }) => (changed.add(client), a.announce("resources", client), text("added")));
    a.handlers["resources/list"] = ({ client }) => ({
      resources: changed.has(client) ? [resource("x:hers")] : [],
      ...a.hints,
    });
    const { as } = await serve({ a }, { auth: true });
    const [alice, bob] = [await as("alice", hostEra), await as("bob", hostEra)];
    const [hers, his] = [await alice.listen(), await bob.listen()];
    await alice.call("a__add");
    await told(hers, "resources");
    expect((await alice.result("resources/list")).resources).toMatchObject([{ uri: "a+x:hers" }]);
    expect((await bob.result("resources/list")).resources).toEqual([]);
    a.announce("prompts");
    await told(his, "prompts");
    expect(heard(his, "resources/list_changed")).toEqual([]);
  },
);

test.each(ERAS)(
  "a resource that server-everything adds for Alice is hidden from Bob: %s hosts",
  async (era) => {
    const main = createRequire(import.meta.url).resolve(
      "@modelcontextprotocol/server-everything/dist/index.js",
    );
    const marker = await modern();
    const mcpServers = { all: { command: process.execPath, args: [main] }, marker: marker.config };
    const { url } = await runGateway({ mcpServers, auth: AUTH });
    const [alice, bob] = [
      await connect(url, era, { key: "alice-key" }),
      await connect(url, era, { key: "bob-key" }),
    ];
    const [hers, his] = [await alice.listen(), await bob.listen()];
    const { content } = await alice.call("all__gzip-file-as-resource", {
      name: "hers.gz",
      data: "data:text/plain,hi",
    });
    const { uri } = content.find(({ type }: any) => type === "resource_link");
    await told(hers, "resources");
    expect(JSON.stringify(await alice.result("resources/list"))).toContain(uri);
    expect((await alice.result("resources/read", { uri })).contents[0].uri).toBe(uri);
    expect(JSON.stringify(await bob.result("resources/list"))).not.toContain(uri);
    expect(await bob.request("resources/read", { uri })).toHaveProperty("error");
    marker.announce("prompts");
    await told(his, "prompts");
    expect(heard(his, "resources/list_changed")).toEqual([]);
  },
);
