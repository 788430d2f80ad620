import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard, RawHost } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { OPEN, READS, SECRET, shown, stocked } from "./support.js";

const ALICE = { key: "alice-key" };
const argument = { name: "name", value: "" };
const access = [
  { who: ["key:alice"], allow: ["s/*"], deny: ["s/secret*", "s/file:///secret/*"] },
  { who: ["key:bob"], allow: ["*"] },
];

async function twoServers(era: (typeof ERAS)[number], rest: object = {}, clock?: FakeClock) {
  const [s, vault] = [await stocked(era), await stocked(era)];
  s.instructions = "about s";
  vault.instructions = "about the vault";
  const config = {
    mcpServers: { s: s.config, vault: vault.config },
    auth: AUTH,
    access,
    views: { v: {} },
    ...rest,
  };
  return { s, vault, config, ...(await runGateway(config, { clock })) };
}

describe.each(ERAS)("a %s host", (era) => {
  test.each([
    ["", "s__", "s+"],
    ["/v", "s__", "s+"],
    ["/s", "", ""],
  ])("at /mcp%s finds what is denied just as what does not exist", async (path, prefix, uriPrefix) => {
    const { s, vault, url } = await twoServers(era);
    const host = await connect(url + path, era, ALICE);
    const listed = async (method: string, field: string, key: string) =>
      (await host.result(method))[field].map((item: any) => item[key]);
    expect(await host.toolNames()).toEqual([`${prefix}get`, `${prefix}put`]);
    expect(await listed("prompts/list", "prompts", "name")).toEqual([`${prefix}greet`]);
    expect(await listed("resources/list", "resources", "uri")).toEqual([uriPrefix + OPEN]);
    expect(await listed("resources/templates/list", "resourceTemplates", "uriTemplate")).toEqual([
      `${uriPrefix}file:///open/{name}`,
    ]);
    const { instructions } = host.greeting ?? (await host.result("server/discover"));
    expect(instructions).toContain("about s");
    expect(instructions).not.toContain("vault");

    const names = (own: string) => [prefix + own, own, `vault__${own}`];
    const uris = (own: string) => [uriPrefix + own, own, `vault+${own}`].slice(0, uriPrefix ? 3 : 1);
    const attempts: [string, (name: string) => object, string[], string][] = [
      ["tools/call", (name) => ({ name }), names("secret_tool"), "nothing"],
      ["prompts/get", (name) => ({ name }), names("secret_prompt"), "nothing"],
      [
        "completion/complete",
        (name) => ({ ref: { type: "ref/prompt", name }, argument }),
        names("secret_prompt"),
        "nothing",
      ],
      ["resources/read", (uri) => ({ uri }), uris(SECRET), `${uriPrefix}file:///secret/none`],
      ["resources/subscribe", (uri) => ({ uri }), uris(SECRET), `${uriPrefix}file:///secret/none`],
      [
        "completion/complete",
        (uri) => ({ ref: { type: "ref/resource", uri }, argument }),
        uris("file:///secret/{name}"),
        `${uriPrefix}file:///secret/none/{x}`,
      ],
    ];
    for (const [method, paramsFor, denied, absent] of attempts) {
      const unknown = await shown(host, method, paramsFor(absent), absent);
      expect(unknown).toContain('"error"');
      for (const name of denied) expect(await shown(host, method, paramsFor(name), name)).toBe(unknown);
    }
    for (const spelling of [
      "file:///open/../secret/a",
      "file:///open/%2e%2e/secret/a",
      "file:///open/..%2Fsecret/a",
      "file:///open/..\\secret/a",
      "file:///%73ecret/a",
      "file:///%2573ecret/a",
      "FILE:///secret/a",
      "file://localhost/secret/a",
      "file:/secret//a",
    ]) {
      const { error } = await host.request("resources/read", { uri: uriPrefix + spelling });
      expect(error.message).toMatch(/^Resource not found/);
    }
    expect((await host.request("vendor/anything")).error.code).toBe(-32601);
    await host.result("tools/call", { name: `${prefix}get`, Name: "secret_tool" });
    await host.result("resources/read", { uri: uriPrefix + OPEN, URI: SECRET });
    expect([...s.received, ...vault.received].filter(({ raw }) => /ecret|vendor/.test(raw))).toEqual([]);
  });

  test("cannot tell a denied server's endpoint from none", async () => {
    const { url } = await twoServers(era);
    const at = (name: string) => shown(new RawHost(`${url}/${name}`, era, ALICE), "tools/list", {}, name);
    expect(await at("vault")).toMatch(/^404/);
    expect(await at("vault")).toBe(await at("nothing"));
  });

  test("hears nothing of a denied server or resource, even one denied after it subscribed", async () => {
    const { s, vault, url, config, reconfigure } = await twoServers(era);
    const later = "file:///open/later";
    const bob = await (await connect(url, era, { key: "bob-key" })).listen();
    const alice = await (await connect(url, era, ALICE)).listen([`s+${OPEN}`, `s+${later}`]);
    vault.announce("prompts");
    await until(() => expect(heard(bob, "prompts/list_changed")).not.toEqual([]));
    s.update(later);
    await until(() => expect(heard(alice, "resources/updated")).toHaveLength(1));
    expect(heard(alice, "prompts/list_changed")).toEqual([]);
    reconfigure({ ...config, access: [...access, { who: ["*"], deny: [`s/${later}`] }] });
    s.update(later);
    s.update(OPEN);
    const updated = () => heard(alice, "resources/updated").map(({ params }) => params.uri);
    await until(() => expect(updated()).toContain(`s+${OPEN}`));
    expect(updated()).toEqual([`s+${later}`, `s+${OPEN}`]);
  });

  test("is limited on every path, told when to try again, and counted apart from others", async () => {
    const clock = new FakeClock();
    const rateLimits = [{ on: ["s/get", "s/file:///open/*"], calls: 2, perMs: 10_000 }];
    const { s, url } = await twoServers(era, { rateLimits }, clock);
    const [merged, direct] = [await connect(url, era, ALICE), await connect(`${url}/s`, era, ALICE)];
    await merged.call("s__get");
    await direct.result("resources/read", { uri: "file:///%6fpen/a" });
    await clock.advance(3000);
    const refusal = await (await connect(`${url}/v`, era, ALICE)).call("s__get");
    expect(refusal.content[0].text).toMatch(/did not run\. Try again in 7 s/);
    const { error } = await direct.request("resources/read", { uri: OPEN });
    expect(error.data).toMatchObject({ code: "rate_limited", retryAfterMs: 7000 });
    await merged.call("s__put");
    await (await connect(url, era, { key: "bob-key" })).call("s__get");
    await clock.advance(7000);
    await direct.call("get");
    expect(s.requests("tools/call").map(({ params }) => params.name)).toEqual(["get", "put", "get", "get"]);
  });

  test("with readOnly, loses a tool as soon as its server says that it writes", async () => {
    const s = await stocked(era);
    const { url } = await runGateway({
      mcpServers: {
        s: { ...s.config, trustAnnotations: true },
        wary: { ...(await stocked(era)).config, readOnlyTools: ["put"] },
      },
      auth: AUTH,
      access: [{ who: ["*"], allow: ["*"], readOnly: true }],
    });
    const host = await connect(url, era, ALICE);
    const stream = await host.listen();
    expect(await host.toolNames()).toEqual(["s__get", "wary__put"]);
    await host.call("s__get");
    await host.result("prompts/get", { name: "s__greet" });
    s.tools = [tool("get"), tool("put", READS)];
    await until(() =>
      expect(s.listens.length + s.clients.filter(({ push }) => push).length).toBeGreaterThan(0),
    );
    s.announce("tools");
    await until(() => expect(heard(stream, "tools/list_changed")).not.toEqual([]));
    expect((await host.request("tools/call", { name: "s__get" })).error?.message).toMatch(/^Unknown tool/);
  });
});

test.each([
  ["db://rows/{name}", "db://rows/secret"],
  ["db://rows{/name*}", "db://rows/secret"],
  ["db://rows{/kind,name}", "db://rows/*/secret"],
  ["db://rows/{name:20}", "db://rows/secret"],
  ["db://rows{?name}", "db://rows?name=secret"],
  ["db://rows{?limit,name}", "db://rows?name=secret"],
  ["db://rows?a=1{&name}", "db://rows?a=1&name=secret"],
  ["db://rows{;name}", "db://rows;name=secret"],
])("completing %s says nothing of %s", async (uri, denied) => {
  const s = await stocked();
  s.handlers["completion/complete"] = () => ({
    completion: { values: ["open", "secret"], total: 9, hasMore: true },
  });
  const { url } = await runGateway({
    mcpServers: { s: s.config },
    access: [{ who: ["*"], allow: ["*"], deny: [`s/${denied}`] }],
  });
  const params = { ref: { type: "ref/resource", uri }, argument, Argument: { name: "other" } };
  const host = await connect(`${url}/s`, "modern");
  expect((await host.result("completion/complete", params)).completion).toEqual({ values: ["open"] });
  expect(s.requests("completion/complete")[0]!.raw).not.toContain("other");
});

test("a read leaves out denied contents", async () => {
  const { s, url } = await twoServers("modern");
  s.handlers["resources/read"] = () => ({ contents: [OPEN, SECRET].map((uri) => ({ uri, text: "" })) });
  const { contents } = await (
    await connect(`${url}/s`, "modern", ALICE)
  ).result("resources/read", { uri: OPEN });
  expect(contents).toEqual([{ uri: OPEN, text: "" }]);
});

test("an app's bare tool name that is denied on one server runs on neither", async () => {
  const [a, b] = [await stocked(), await stocked()];
  b.tools.push(tool("app", { _meta: { ui: { resourceUri: "ui://app" } } }));
  const { url } = await runGateway({
    mcpServers: { a: a.config, b: b.config },
    access: [{ who: ["*"], allow: ["*"], deny: ["a/put"] }],
  });
  const host = await connect(url, "modern");
  await host.call("app");
  expect(await shown(host, "tools/call", { name: "put" }, "put")).toBe(
    await shown(host, "tools/call", { name: "nothing" }, "nothing"),
  );
  expect([a, b].map((each) => each.requests("tools/call").length)).toEqual([0, 1]);
});

test("a task or session works for its owner alone, and a task only while its server is allowed", async () => {
  const { vault, url, config, reconfigure } = await twoServers("modern", {
    access: [{ who: ["*"], allow: ["*"] }],
    views: { v: { include: ["s/*"] } },
  });
  vault.handlers.put = () => ({ resultType: "task", taskId: "t", status: "working" });
  vault.handlers["tasks/get"] = () => ({ taskId: "t", status: "working" });
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const as = (name: string, path = "") =>
    new RawHost(url + path, "modern", { key: `${name}-key`, capabilities });
  const { taskId } = await as("alice").call("vault__put");
  const poll = async (host: RawHost) => (await host.request("tasks/get", { taskId })).error?.message;
  const polls = [as("alice"), as("alice", "/vault"), as("bob"), as("alice", "/v"), as("alice", "/s")].map(
    poll,
  );
  expect(await Promise.all(polls)).toEqual([undefined, undefined, ...Array(3).fill("Task not found")]);
  reconfigure({ ...config, access });
  expect(await poll(as("alice"))).toBe("Task not found");

  const session = await connect(url, "legacy", { ...ALICE });
  session.options.key = "bob-key";
  expect((await session.start("tools/list").ended).status).toBe(404);
});

test("rules go by a renamed tool's own name, and a name that is given away leads only to its new holder", async () => {
  const s = await stocked();
  const tools = { get: { name: "put", description: "new" }, secret_tool: { name: "harmless" } };
  const { url } = await runGateway({ mcpServers: { s: { ...s.config, tools } }, auth: AUTH, access });
  for (const [path, prefix] of [
    ["", "s__"],
    ["/s", ""],
  ]) {
    const host = await connect(url + path, "modern", ALICE);
    expect((await host.result("tools/list")).tools).toMatchObject([
      { name: `${prefix}put`, description: "new" },
    ]);
    await host.call(`${prefix}put`);
    for (const name of ["get", "harmless", "secret_tool"])
      expect((await host.request("tools/call", { name: prefix + name })).error.message).toMatch(
        /^Unknown tool/,
      );
  }
  expect(s.requests("tools/call").map(({ params }) => params.name)).toEqual(["get", "get"]);
});

test.each([
  ["at the start", {}],
  ["for each caller", { forwardHeaders: ["x-token"] }],
])("patterns that match nothing are reported once for a server listed %s", async (_, settings) => {
  const { url, logs } = await runGateway({
    mcpServers: { s: { ...(await stocked()).config, ...settings } },
    auth: AUTH,
    access: [{ who: ["*"], allow: ["s/get", "s/greet"], deny: ["s/delte*"] }],
    views: { v: { include: ["s/gte"] } },
    rateLimits: [{ on: ["s/ptu"], calls: 1, perMs: 1000 }],
  });
  for (const key of ["alice-key", "bob-key"]) await (await connect(url, "modern", { key })).toolNames();
  const reported = () =>
    logs.flatMap(({ message }) => /json:\d+:\d+: "(.*)" matches no/.exec(message)?.[1] ?? []);
  await until(() => expect(reported()).toEqual(["s/delte*", "s/gte", "s/ptu"]));
});
