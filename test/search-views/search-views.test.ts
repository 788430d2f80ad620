import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { follow, linkFor } from "../credentials/support.js";
import { sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { answerTo, asking, form, valueIn } from "../eras/support.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, ERAS, heard, type Era } from "../kit/raw-host.js";
import { NEVER, RpcError, text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const FIXED = ["search_tools", "call_tool", "call_read_only_tool"];
const READS = { annotations: { readOnlyHint: true } };
const VIEWS = { lean: { search: true } };

async function stage(era: Era, rest: object = {}) {
  const [files, vault] = [await startUpstream("modern"), await startUpstream("legacy")];
  files.tools = [tool("read_file", READS), tool("write_file"), tool("delete_file", READS)];
  files.prompts = [{ name: "greet" }];
  vault.tools = [tool("read_secret", READS)];
  const gateway = await runGateway({
    auth: AUTH,
    mcpServers: { files: { ...files.config, trustAnnotations: true }, vault: vault.config },
    access: [
      { who: ["key:alice"], allow: ["files/*"], deny: ["files/delete_file"] },
      { who: ["key:bob"], allow: ["*"] },
    ],
    views: { ...VIEWS, handy: { search: true, always: ["files/*e_file"] } },
    ...rest,
  });
  const as = (name: string, view = "lean") => connect(`${gateway.url}/${view}`, era, { key: `${name}-key` });
  return { ...gateway, files, vault, as, alice: await as("alice") };
}

const namesIn = ({ structuredContent }: any) => structuredContent.tools.map(({ name }: any) => name);
const mistake = (words: string) => ({ isError: true, content: [{ text: expect.stringContaining(words) }] });

test.each(ERAS)("a %s host lists, finds and calls only what its caller may use", async (era) => {
  const { alice, as, files, vault } = await stage(era);
  const { tools } = await alice.result("tools/list");
  expect(tools.map(({ name }: any) => name)).toEqual(FIXED);
  expect(tools[0].description).toMatch(/Servers: files\.$/);
  expect(await (await as("alice", "handy")).toolNames()).toEqual([...FIXED, "files__write_file"]);
  expect((await alice.result("prompts/list")).prompts).toEqual([{ name: "files__greet" }]);

  const found = await alice.call("search_tools", { query: "read delete file secret" });
  expect(found.structuredContent).toEqual({
    tools: [tool("files__read_file", READS), tool("files__write_file")],
    readOnly: ["files__read_file"],
  });
  expect(valueIn(found)).toEqual(found.structuredContent);
  expect(namesIn(await alice.call("search_tools", { query: "write file", limit: 1 }))).toEqual([
    "files__write_file",
  ]);

  for (const wrapper of FIXED.slice(1)) {
    const answer = async (name: string) =>
      JSON.stringify(await alice.call(wrapper, { name })).replace(name, "");
    const unknown = await answer("files__nothing");
    expect(JSON.parse(unknown)).toMatchObject(mistake("Unknown tool"));
    for (const name of ["files__delete_file", "vault__read_secret", "delete_file", "call_tool"])
      expect(await answer(name)).toBe(unknown);
  }
  const refusal = mistake("not known to be read-only. Run it with call_tool");
  expect(await alice.call("call_read_only_tool", { name: "files__write_file" })).toMatchObject(refusal);
  expect(await (await as("bob")).call("call_read_only_tool", { name: "vault__read_secret" })).toMatchObject(
    refusal,
  );
  expect([...files.requests("tools/call"), ...vault.requests("tools/call")]).toEqual([]);

  const ran = await alice.call("call_read_only_tool", { name: "files__read_file", arguments: { path: "a" } });
  expect(valueIn(ran)).toEqual({ name: "read_file", arguments: { path: "a" } });
  expect((await alice.result("tools/list")).tools).toEqual(tools);
});

test("a model's mistakes get results that say what to do", async () => {
  const { alice, files } = await stage("modern");
  const name = "files__read_file";
  for (const [wrapper, args, words] of [
    ["search_tools", {}, '"query" must be'],
    ["search_tools", { query: "a", limit: 0 }, '"limit" must be'],
    ["search_tools", { query: "a", limit: 26 }, '"limit" must be'],
    ["search_tools", { query: "a", limit: "many" }, '"limit" must be'],
    ["call_tool", {}, '"name" must be'],
    ["call_tool", { name, path: "a" }, 'Unexpected "path"'],
    ["call_tool", { name, arguments: [] }, "must be a JSON object"],
    ["call_tool", { name, arguments: '{"a":1},"name":"delete_file"' }, "must be a JSON object"],
    [
      "call_tool",
      { name, arguments: `{"a":${"[".repeat(9999)}${"]".repeat(9999)}}` },
      "must be a JSON object",
    ],
  ] as const)
    expect(await alice.call(wrapper, args)).toMatchObject(mistake(words));
  expect(files.requests("tools/call")).toEqual([]);
  files.handlers.read_file = () => new RpcError(-32602, "path is required");
  expect(await alice.call("call_tool", { name })).toMatchObject(mistake("path is required"));
});

test.each(["http", "stdio"] as const)("big numbers and headers reach a server on %s", async (transport) => {
  const up = await startUpstream("modern", transport);
  const schema =
    '{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},"id":{"maximum":9007199254740993}}}';
  up.handlers["tools/list"] = () =>
    `{"resultType":"complete","tools":[{"name":"get","inputSchema":${schema}}]}`;
  const { url } = await runGateway({ mcpServers: { up: up.config }, views: VIEWS });
  const host = await connect(`${url}/lean`, "modern");
  const found = await host.start("tools/call", { name: "search_tools", arguments: { query: "get" } }).ended;
  expect(found.text.match(/9007199254740993/g)).toHaveLength(2);
  await host.call("call_tool", { name: "up__get", arguments: '{\n"region": "eu",\n"id": 9007199254740993}' });
  const [received] = up.requests("tools/call");
  expect(received!.raw).toContain("9007199254740993");
  expect(received!.headers["mcp-param-region"]).toBe(transport === "http" ? "eu" : undefined);
});

test("limits and the audit trail go by the real tool", async () => {
  const rateLimits = [{ on: ["files/write_file"], calls: 1, perMs: 600_000 }];
  const gateway = await stage("legacy", { rateLimits, audit: { arguments: true } });
  for (const name of ["write_file", "write_file", "delete_file"])
    await gateway.alice.call("call_tool", { name: `files__${name}`, arguments: { path: "a" } });
  await gateway.stop();
  const trail = join(gateway.folder, "data/audit");
  const lines = readdirSync(trail).flatMap((file) =>
    readFileSync(join(trail, file), "utf8").trim().split("\n"),
  );
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { server: "files", name: "write_file", decision: "allowed", endpoint: "lean", arguments: { path: "a" } },
    { name: "write_file", decision: "rate_limited" },
    { name: "delete_file", decision: "denied" },
  ]);
});

test("the list needs no upstream, and a host hears of tools only if it is listed them", async () => {
  const { alice, as, files } = await stage("modern");
  const [lean, handy] = [await alice.listen(), await (await as("alice", "handy")).listen()];
  await until(() => expect(files.listens).not.toEqual([]));
  files.tools[0] = tool("read_file");
  files.announce("tools");
  files.announce("prompts");
  await until(() =>
    expect([heard(handy, "tools/list_changed"), heard(lean, "prompts/list_changed")].flat()).toHaveLength(2),
  );
  expect(heard(lean, "tools/list_changed")).toEqual([]);
  expect(await alice.toolNames()).toEqual(FIXED);
  expect(files.requests("tools/list")).toHaveLength(1);
  // The hint that was withdrawn is no longer believed.
  expect(await alice.call("call_read_only_tool", { name: "files__read_file" })).toMatchObject(
    mistake("read-only"),
  );
});

test("a reload that makes a view a search view tells its hosts", async () => {
  const mcpServers = { up: (await startUpstream("modern")).config };
  const { url, reconfigure } = await runGateway({ mcpServers, views: { lean: {} } });
  const host = await connect(`${url}/lean`, "legacy");
  const stream = await host.listen();
  reconfigure({ mcpServers, views: VIEWS });
  await until(() => expect(heard(stream, "tools/list_changed")).toHaveLength(1));
  expect(await host.toolNames()).toEqual(FIXED);
});

test("an unconnected server is found as its stand-in", async () => {
  const crm = { ...(await startUpstream("modern")).config, credentials: { type: "token" } };
  const { url } = await runGateway({ auth: AUTH, mcpServers: { crm }, views: VIEWS });
  const alice = await connect(`${url}/lean`, "modern", { key: "alice-key" });
  expect(namesIn(await alice.call("search_tools", { query: "echo" }))).toEqual(["crm__connect_account"]);
  const { content, isError } = await alice.call("call_read_only_tool", { name: "crm__connect_account" });
  expect([content[0].text, isError]).toEqual([expect.stringContaining("/connect?for="), undefined]);
  await follow(await linkFor(alice, "crm__connect_account"), alice, "token-of-alice");
  expect(namesIn(await alice.call("search_tools", { query: "echo" }))).toEqual(["crm__echo"]);
});

test.each(SDKS.flatMap((sdk) => ERAS.map((era) => ({ sdk, era }))))(
  "SDK $sdk searches, answers, hears progress and cancels on a $era server",
  async ({ sdk, era }) => {
    const up = await startUpstream(era);
    up.addTool("interview", asking([form()]));
    up.addTool("wait", (context) => (context.progress(1), NEVER));
    const { url } = await runGateway({ mcpServers: { up: up.config }, views: VIEWS });
    const client = await sdkHost(sdk, `${url}/lean`);
    expect((await client.listTools()).tools).toHaveLength(3);
    const [name] = namesIn(
      await client.callTool({ name: "search_tools", arguments: { query: "interview" } }),
    );
    expect(valueIn(await client.callTool({ name: "call_tool", arguments: { name } }))).toEqual([
      [answerTo(form())],
    ]);

    const controller = new AbortController();
    const options = { signal: controller.signal, onprogress: () => controller.abort(new Error("enough")) };
    const waiting = client.callTool(
      { name: "call_tool", arguments: { name: "up__wait" } },
      ...(sdk === "1.x" ? [undefined, options] : [options]),
    );
    await expect(waiting).rejects.toThrow("enough");
    await until(() => expect(up.requests("tools/call").at(-1)!.cancelled).toBe(true));
  },
);

test.each([
  ["denied", { access: [{ who: ["*"], allow: ["*"], deny: ["up/start"] }] }, {}],
  ["left out by readOnly", { access: [{ who: ["*"], allow: ["*"], readOnly: true }] }, {}],
  ["excluded", {}, { excludeTools: ["start"] }],
])("a task ends for its owner when its tool is %s", async (_, rules, settings) => {
  const up = await startUpstream("modern");
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const task = { taskId: "t", status: "working" };
  for (const name of ["start", "peek"]) up.addTool(name, () => ({ resultType: "task", ...task }));
  up.handlers["tasks/get"] = () => task;
  const server = { ...up.config, readOnlyTools: ["peek"] };
  const { url, reconfigure } = await runGateway({ mcpServers: { up: server }, views: VIEWS });
  const host = await connect(`${url}/lean`, "modern", { capabilities });
  const { taskId: ended } = await host.call("call_tool", { name: "up__start" });
  const { taskId: kept } = await host.call("call_read_only_tool", { name: "up__peek" });
  expect(await host.result("tasks/get", { taskId: ended })).toMatchObject({ status: "working" });
  const stream = host.start("subscriptions/listen", { notifications: { taskIds: [ended, kept] } });
  await until(() => expect(stream.messages[0].params.notifications.taskIds).toHaveLength(2));

  reconfigure({ mcpServers: { up: { ...server, ...settings } }, views: VIEWS, ...rules });
  expect((await host.request("tasks/get", { taskId: ended })).error.message).toBe("Task not found");
  expect(await host.result("tasks/get", { taskId: kept })).toMatchObject({ status: "working" });
  await until(() => {
    for (const listen of up.listens.filter(({ params }) => params.notifications.taskIds))
      listen.notify("tasks", {
        ...task,
        _meta: { "io.modelcontextprotocol/subscriptionId": listen.message.id },
      });
    expect(heard(stream, "tasks")).not.toEqual([]);
  });
  expect(heard(stream, "tasks").map(({ params }) => params.taskId)).not.toContain(ended);
});

test.each(ERAS)(
  "a subscription moves to an edited %s server while a call still runs on the old one",
  async (era) => {
    const [old, edited] = [await startUpstream(era), await startUpstream(era)];
    let finish = () => {};
    old.addTool("slow", () => new Promise((resolve) => (finish = () => resolve(text("done")))));
    const { url, reconfigure } = await runGateway({ mcpServers: { up: old.config }, views: VIEWS });
    const host = await connect(`${url}/lean`, era);
    const stream = await host.listen(["up+file:///a"]);
    const running = host.call("call_tool", { name: "up__slow" });
    await until(() => expect(old.requests("tools/call")).toHaveLength(1));
    reconfigure({ mcpServers: { up: edited.config }, views: VIEWS });
    await until(() => expect([old, edited].map((each) => each.subscribers("file:///a"))).toEqual([0, 1]));
    await until(
      () => (edited.update("file:///a"), expect(heard(stream, "resources/updated")).not.toEqual([])),
    );
    finish();
    expect(await running).toMatchObject(text("done"));
  },
);
