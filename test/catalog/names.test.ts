import { describe, expect, test } from "vitest";
import { ERAS, type RawHost } from "../kit/raw-host.js";
import { RpcError, text, tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { APP, modern, PAIRS, resource, serve, told } from "./fleet.js";

const call = (host: RawHost, name: string) => host.request("tools/call", { name });
const read = (host: RawHost, uri: string) => host.request("resources/read", { uri });
const unknown = (name: string) => ({ error: { code: -32602, message: `Unknown tool: ${name}` } });
const link = (uri: string) => ({ type: "resource_link", name: "link", uri });

describe.each(PAIRS)("$hostEra host, $era $transport", ({ hostEra, era, transport }) => {
  test("awkward and equal names are valid, distinct and stable, and each reaches its own", async () => {
    const own = ["a.b/c", "a_b_c", "a__b", "x".repeat(70), "search", "héllo"];
    const upstreams = [await startUpstream(era, transport), await startUpstream(era, transport)];
    for (const each of upstreams)
      Object.assign(each, { tools: own.map((name) => tool(name)), resources: [resource("file:///readme")] });
    const host = await (
      await serve({ "My Server.v2": upstreams[0]!, "1password": upstreams[1]! })
    ).at("", hostEra);
    const names = await host.toolNames();
    expect(new Set(names).size).toBe(12);
    expect(names.slice(0, 3)).toEqual([
      expect.stringMatching(/^my-server-v2__a_b_c_[0-9a-f]{8}$/),
      "my-server-v2__a_b_c",
      "my-server-v2__a__b",
    ]);
    for (const name of names) {
      expect(name).toMatch(/^[a-z][A-Za-z0-9_-]{0,63}$/);
      await host.call(name);
    }
    for (const { uri } of (await host.result("resources/list")).resources) {
      expect((await read(host, new URL(uri).href)).result.contents[0].uri).toBe(uri);
    }
    for (const each of upstreams) {
      expect(each.requests("tools/call").map(({ params }) => params.name)).toEqual(own);
      expect(each.requests("resources/read").map(({ params }) => params.uri)).toEqual(["file:///readme"]);
    }
  });

  test("numbers, schemas and unknown fields pass untouched both ways", async () => {
    const a = await startUpstream(era, transport);
    const odd = '{"big":9007199254740993,"exact":1.10,"uri":"file:///x"}';
    const definition = `"inputSchema":{"type":"object","$defs":{"n":{"const":${odd}}}},"outputSchema":{"type":"object","required":["absent"]},"annotations":{"readOnlyHint":true,"x":1.0},"icons":[{"src":"data:,"}],"future":${odd},"_meta":{"x/y":${odd}}`;
    const result = `"content":[{"type":"text","text":"file:///x","future":${odd}}],"structuredContent":${odd},"future":${odd}`;
    a.handlers["tools/list"] = () => `{"tools":[{"name":"t",${definition}}]}`;
    a.handlers.t = () => `{${result}}`;
    const host = await (await serve({ a })).at("", hostEra);
    expect((await host.start("tools/list").ended).text).toContain(`{"name":"a__t",${definition}}`);
    const message = host.message("tools/call", { name: "a__t", arguments: "ODD" });
    expect(
      (await host.post(message, { body: JSON.stringify(message).replace('"ODD"', odd) }).ended).text,
    ).toContain(result);
    expect(a.requests("tools/call")[0]!.raw).toContain(`"arguments":${odd}`);
  });

  test("a request nested in the arguments on a line of its own stays an argument", async () => {
    const a = await startUpstream(era, transport);
    const host = await (await serve({ a })).at("", hostEra);
    const nested = { jsonrpc: "2.0", id: 9, method: "tools/call", params: { name: "hidden" } };
    const message = host.message("tools/call", { name: "a__echo", arguments: { nested: "HERE" } });
    const body = JSON.stringify(message).replace('"HERE"', `\n${JSON.stringify(nested)}\r\n`);
    await host.post(message, { body }).ended;
    expect(a.requests("tools/call").map(({ params }) => params.arguments)).toEqual([{ nested }]);
    expect(a.requests("tools/call")[0]!.raw).not.toMatch(/[\r\n]/);
  });

  test("one mapping covers every place that holds a URI, and each can be read as given", async () => {
    const [a, b] = [await startUpstream(era, transport), await modern()];
    const blocks = (prefix: string) => [
      link(`${prefix}x:1`),
      { type: "resource", resource: { uri: `${prefix}x:2`, text: "x:2" } },
      link("https://example.com/page"),
    ];
    const meta = (uri: string) => ({ _meta: { ui: { resourceUri: uri }, "ui/resourceUri": uri } });
    Object.assign(a, {
      tools: [],
      prompts: [{ name: "p" }],
      resourceTemplates: [{ name: "t", uriTemplate: "x:{id}" }],
    });
    a.addTool("t", () => ({ content: blocks(""), ...meta("ui://view") }), meta("ui://view"));
    a.handlers["prompts/get"] = () => ({
      messages: blocks("").map((content) => ({ role: "user", content })),
    });
    const host = await (await serve({ a, b })).at("", hostEra);
    expect((await host.result("tools/list")).tools[0]).toMatchObject(meta("ui://a/view"));
    expect(await host.call("a__t")).toMatchObject({ content: blocks("a+"), ...meta("ui://a/view") });
    expect(
      (await host.result("prompts/get", { name: "a__p" })).messages.map(({ content }: any) => content),
    ).toEqual(blocks("a+"));
    expect((await host.result("resources/templates/list")).resourceTemplates[0].uriTemplate).toBe("a+x:{id}");
    for (const [ref, own] of [
      [{ type: "ref/resource", uri: "a+x:{id}" }, "x:{id}"],
      [{ type: "ref/prompt", name: "a__p" }, "p"],
    ]) {
      expect(
        (await host.result("completion/complete", { ref, argument: { name: "id", value: "" } })).completion
          .values,
      ).toEqual([own]);
    }
    for (const uri of ["a+x:1", "ui://a/view", "https://example.com/page"])
      expect((await read(host, uri)).result.contents[0].uri).toBe(uri);
    expect(a.requests("resources/read").map(({ params }) => params.uri)).toEqual([
      "x:1",
      "ui://view",
      "https://example.com/page",
    ]);
  });

  test("the first host gets instructions under each namespace, within the cap", async () => {
    const [a, b] = [await startUpstream(era, transport), await modern()];
    a.instructions = "Be brief.";
    b.instructions = "😀".repeat(3000);
    const host = await (await serve({ a, b }, { awaitDiscovery: false })).at("", hostEra);
    const { instructions } = host.greeting ?? (await host.result("server/discover"));
    expect(instructions).toMatch(/^## a\n.*a__<name>.*a\+<uri>.*\nBe brief\.\n\n## b\n.*b__<name>.*\n😀+…$/u);
    expect(instructions.length).toBeLessThanOrEqual(2048);
    expect(instructions.length).toBeGreaterThan(2040);
  });
});

describe.each(ERAS)("a %s host", (hostEra) => {
  test("sees a server's own names at its endpoint, from the same cache", async () => {
    const [a, b] = [await modern(), await modern()];
    Object.assign(a, { tools: [], resources: [resource("b+x:1")], instructions: "Own words." });
    a.addTool("a.b", () => ({ content: [link("x:2")] }), APP);
    const host = await (await serve({ a, b })).at("/a", hostEra);
    expect((await host.result("tools/list")).tools).toEqual([tool("a.b", APP)]);
    expect(a.requests("tools/list")).toHaveLength(1);
    expect((host.greeting ?? (await host.result("server/discover"))).instructions).toBe("Own words.");
    expect((await host.call("a.b")).content).toEqual([link("x:2")]);
    expect((await read(host, "b+x:1")).result.contents[0].uri).toBe("b+x:1");
    expect(await call(host, "b__echo")).toMatchObject(unknown("b__echo"));
    expect(b.requests("resources/read")).toEqual([]);
  });

  test("sees no prefix with prefix: false, except on names that would pass for another server's", async () => {
    const [a, b, c] = [await modern(), await modern(), await modern()];
    Object.assign(a, {
      tools: [tool("echo"), tool("c__echo")],
      resources: [resource("x:1"), resource("c+x:1")],
    });
    b.tools = [tool("first"), tool("echo"), tool("last")];
    const host = await (
      await serve({ a, b, c }, { servers: { a: { prefix: false }, b: { prefix: false } } })
    ).at("", hostEra);
    const names = await host.toolNames();
    expect(names).toEqual(["echo", "a__c__echo", "first", "last", "c__echo"]);
    for (const name of names) await host.call(name);
    expect([a, b, c].map((each) => each.requests("tools/call").map(({ params }) => params.name))).toEqual([
      ["echo", "c__echo"],
      ["first", "last"],
      ["echo"],
    ]);
    for (const { uri } of (await host.result("resources/list")).resources) await read(host, uri);
    expect(a.requests("resources/read").map(({ params }) => params.uri)).toEqual(["x:1", "c+x:1"]);
  });

  test.each([
    { excludeTools: ["delete_repo"] },
    { disabledTools: ["delete_repo"] },
    { includeTools: ["echo"] },
  ])("cannot list or call a tool that %j withholds, by any name or path", async (filter) => {
    const [a, b] = [await modern(), await modern()];
    for (const each of [a, b]) each.tools = [tool("echo", APP), tool("delete_repo")];
    b.tools.push(tool("a__delete_repo"));
    const { at } = await serve({ a, b }, { servers: { a: filter } });
    const [merged, single] = [await at("", hostEra), await at("/a", hostEra)];
    expect(await merged.toolNames()).toEqual(["a__echo", "b__echo", "b__delete_repo", "b__a__delete_repo"]);
    expect(await single.toolNames()).toEqual(["echo"]);
    for (const [host, name] of [
      [merged, "a__delete_repo"],
      [merged, "delete_repo"],
      [single, "delete_repo"],
      [merged, "a__absent"],
    ] as const) {
      expect((await call(host, name)).error).toEqual(unknown(name).error);
    }
    expect([...a.requests("tools/call"), ...b.requests("tools/call")]).toEqual([]);
  });

  test("may use a bare tool name only if it is an app's, and unique even after a change", async () => {
    const [a, b] = [await modern(), await modern()];
    a.tools = [tool("show", APP), tool("refresh")];
    const host = await (await serve({ a, b })).at("", hostEra);
    const stream = await host.listen();
    expect(await call(host, "refresh")).toHaveProperty("result.content");
    expect(await call(host, "echo")).toMatchObject(unknown("echo"));
    b.tools = [tool("refresh")];
    b.announce("tools");
    await told(stream, "tools");
    expect(await call(host, "refresh")).toMatchObject(unknown("refresh"));
  });

  test("may use a bare URI only if it is unique, even with one of its holders down", async () => {
    const [a, b] = [await modern(), await modern()];
    Object.assign(a, { resources: [resource("x:own"), resource("x:both"), resource("y:1")] });
    Object.assign(b, {
      resources: [resource("x:both")],
      resourceTemplates: [{ name: "y", uriTemplate: "y:{id}" }],
    });
    const host = await (await serve({ a, b })).at("", hostEra);
    for (const uri of ["x:own", "y:2"]) expect((await read(host, uri)).result.contents[0].uri).toBe(uri);
    await b.stop();
    for (const uri of ["x:both", "y:1"])
      expect((await read(host, uri)).error.message).toMatch(/Several servers/);
    expect((await read(host, "z:none")).error.message).toMatch(/not found/);
    expect(a.requests("resources/read")).toHaveLength(1);
  });

  test("may use nothing bare while a server has never been listed", async () => {
    const [a, b] = [await modern(), await modern()];
    Object.assign(a, { tools: [tool("show", APP)], resources: [resource("x:1")] });
    await b.stop();
    const host = await (await serve({ a, b })).at("", hostEra);
    expect((await call(host, "show")).error.message).toMatch(/has not been listed/);
    expect((await read(host, "x:1")).error.message).toMatch(/has not been listed/);
  });
});

describe("mirrored headers", () => {
  const mirroring = (header: string) => ({
    inputSchema: { type: "object", properties: { region: { type: "string", "x-mcp-header": header } } },
  });
  const encoded = (value: string) => `=?base64?${Buffer.from(value).toString("base64")}?=`;

  test.each(ERAS)("are rebuilt upstream for a %s host", async (hostEra) => {
    const a = Object.assign(await modern(), { tools: [tool("héllo", mirroring("Region"))] });
    const host = await (await serve({ a })).at("", hostEra);
    const params = { name: (await host.toolNames())[0], arguments: { region: "zürich" } };
    await host.request("tools/call", params, {
      headers: { "mcp-param-region": encoded("zürich"), "mcp-param-other": "x" },
    });
    const { headers } = a.requests("tools/call")[0]!;
    expect(headers).toMatchObject({
      "mcp-name": encoded("héllo"),
      "mcp-param-region": encoded("zürich"),
      "mcp-protocol-version": "2026-07-28",
    });
    expect(headers["mcp-param-other"]).toBe(hostEra === "modern" ? "x" : undefined);
  });

  test.each([{}, { "mcp-param-region": "us" }, { "mcp-param-region": "eu", "mcp-name": "a__other" }])(
    "of %j are refused downstream",
    async (headers) => {
      const a = Object.assign(await modern(), { tools: [tool("t", mirroring("Region"))] });
      const { host } = await serve({ a });
      expect(
        (await host.request("tools/call", { name: "a__t", arguments: { region: "eu" } }, { headers })).error
          .code,
      ).toBe(-32020);
      expect(a.requests("tools/call")).toEqual([]);
    },
  );

  test.each([
    [mirroring("Region"), 2],
    [{ description: "reworded" }, 1],
  ])(
    "that the upstream misses have the call sent again only if they have changed: %j",
    async (change, calls) => {
      const a = await modern();
      a.handlers.echo = ({ headers }) => (headers["mcp-param-region"] ? text("ran") : new RpcError(-32020));
      const { host } = await serve({ a });
      a.tools = [tool("echo", change)];
      const { result } = await host.request("tools/call", { name: "a__echo", arguments: { region: "eu" } });
      expect(a.requests("tools/call")).toHaveLength(calls);
      expect(result !== undefined).toBe(calls === 2);
    },
  );
});
