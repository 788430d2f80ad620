import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join as joinPath } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Sealer } from "../../src/store/sealer.js";
import { publishedServer, sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { PAIRINGS, stage } from "../eras/support.js";
import { REDACT_ALL, textIn, TOKEN } from "../guards/support.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { connect, heard, type RawHost } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { RpcError, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

const results = { maxChars: 2000 };
const LOG = Array.from({ length: 5000 }, (_, line) => `line ${line} 😀`).join("\n");
const idOf = (result: any): string => result._meta["mcp-manifold/result"].id;
const charsOf = ({ content, structuredContent }: any): number =>
  content.reduce((sum: number, block: any) => sum + (block.text?.length ?? 0), 0) +
  (JSON.stringify(structuredContent)?.length ?? 0);
const giving = (result: object, config: object = {}) =>
  stage({ era: "modern", tools: { get: () => result }, config: { results, ...config } });

async function readAll(host: RawHost, id: string): Promise<string> {
  let whole = "";
  for (let offset: string | undefined = "0"; offset;) {
    const { content } = await host.call("read_result", { id, offset: Number(offset) });
    expect(content[0].text).not.toMatch(/\p{Cs}/u);
    whole += content[0].text;
    offset = /offset (\d+)/.exec(content[1].text)?.[1];
  }
  return whole;
}

test.each(PAIRINGS)(
  "a long text is cut and read back whole: $host host, $era $transport",
  async (pairing) => {
    const config = { results: { maxChars: 20_001 } };
    const { join } = await stage({ ...pairing, tools: { get: () => text(LOG) }, config });
    const host = await join(pairing.host);
    expect(await host.toolNames()).toContain("read_result");
    const result = await host.call("up__get");
    expect(charsOf(result)).toBeLessThanOrEqual(20_001);
    expect(textIn(result)).toMatch(/^line 0 😀\n.*line 4999 😀$/s);
    expect(result.content[1].text).toContain(idOf(result));
    expect(await readAll(host, idOf(result))).toBe(LOG);
  },
);

test("JSON in a text keeps its shape and its numbers, and pictures and errors stay", async () => {
  const rows = Array.from({ length: 3000 }, () => '{ "id": 12345678901234567890 }');
  const image = { type: "image", mimeType: "image/png", data: "A".repeat(40_000) };
  const content = [image, ...text(`{\n "rows": [${rows.join()}],\n "next": "abc"\n}`).content];
  const result = await (await (await giving({ content, isError: true })).join("modern")).call("up__get");
  expect(result).toMatchObject({ isError: true, content: [image, {}, {}] });
  expect(result.content[1].text).toMatch(
    /^\{"rows":\[(\{"id":12345678901234567890\},)+"… 29\d\d more items"],"next":"abc"}$/,
  );
});

test("find matches JSON as the cut shows it, however the server spaced or escaped it", async () => {
  const rows = Array.from({ length: 3000 }, (_, id) => ({ id, name: id === 2500 ? 'Müller "😀"' : "Ann" }));
  const asPython = JSON.stringify({ rows }, undefined, 4).replace(
    /[^\0-~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  const host = await (await giving(text(asPython))).join("modern");
  const result = await host.call("up__get");
  expect(textIn(result)).toContain('{"id":0,"name":"Ann"}');
  for (const find of ['{"id":2500,"name"', '"id": 2500, "name"', "müller", "MÜLLER", '"😀"', "\\u00fc"])
    expect
      .soft(textIn(await host.call("read_result", { id: idOf(result), find })), find)
      .toContain('"id": 2500');
  expect(textIn(await host.call("read_result", { id: idOf(result), find: "Mü ller" }))).toBe(
    "Nothing matches.",
  );
});

test("going on with find shows each match, across pages and at the least limit", async () => {
  const lines = Array.from({ length: 300 }, (_, n) => `${"語".repeat(700)}<${n}>${"\\u00e9".repeat(200)}`);
  const host = await (await giving(text(lines.join("\n")), { results: { maxChars: 1000 } })).join("legacy");
  const id = idOf(await host.call("up__get"));
  const seen = new Set<string>();
  for (let offset: string | undefined = "0"; offset;) {
    const result = await host.call("read_result", { id, offset, find: `>${"é".repeat(199)}` });
    expect(charsOf(result)).toBeLessThanOrEqual(1000);
    for (const [number] of textIn(result).matchAll(/<\d+>/g)) seen.add(number);
    const next: string | undefined = /offset (\d+)/.exec(result.content[1]?.text)?.[1];
    expect(next).not.toBe(offset);
    offset = next;
  }
  expect(seen.size).toBe(300);
});

test("a mark says where the blocks that are left out begin", async () => {
  const content = Array.from({ length: 500 }, (_, id) => text({ id }).content[0]);
  const host = await (await giving({ content })).join("modern");
  const result = await host.call("up__get");
  expect(charsOf(result)).toBeLessThanOrEqual(2000);
  const shown = result.content.length - 2;
  const [, more, offset] = /^\[… (\d+) more blocks, from offset (\d+) …]$/.exec(result.content[shown].text)!;
  expect(shown + Number(more)).toBe(500);
  expect(textIn(await host.call("read_result", { id: idOf(result), offset }))).toMatch(
    new RegExp(`^\\{"id":${shown}}`),
  );
});

test("a short text stays whole beside long structured content", async () => {
  const { join } = await giving({ ...text("Here is the log"), structuredContent: { log: LOG } });
  expect(textIn(await (await join("modern")).call("up__get"))).toBe("Here is the log");
});

test("a result within the limit is untouched, however large its picture", async () => {
  const content = [
    { type: "image", mimeType: "image/png", data: "A".repeat(90_000) },
    ...text("é".repeat(2000)).content,
  ];
  const result = await (await (await giving({ content })).join("legacy")).call("up__get");
  expect(result).toEqual({ content });
});

test("a server's long error is still an error with its code", async () => {
  const get = () => new RpcError(4242, LOG);
  const host = await (await stage({ era: "modern", tools: { get }, config: { results } })).join("modern");
  const { error } = await host.request("tools/call", { name: "up__get" });
  expect([error.code, error.message.length <= 2000]).toEqual([4242, true]);
  const id = /id "(\w+)"/.exec(error.message)![1];
  expect(textIn(await host.call("read_result", { id, find: "line 2500 " }))).toContain("line 2501");
});

test.each(SDKS)("SDK %s accepts a cut result of a tool with a strict outputSchema", async (sdk) => {
  const upstream = await startUpstream("modern");
  const rows = { type: "array", minItems: 5000, items: { type: "integer" } };
  const outputSchema = { type: "object", properties: { rows }, additionalProperties: false };
  const structuredContent = { rows: [...Array(5000).keys()] };
  upstream.addTool("get", () => ({ ...text(structuredContent), structuredContent }), { outputSchema });
  const { url } = await runGateway({ mcpServers: { up: upstream.config }, views: { cut: { results } } });
  const [whole, cut] = [await sdkHost(sdk, url), await sdkHost(sdk, `${url}/cut`)];
  expect((await whole.listTools()).tools.at(-1)).toMatchObject({ name: "up__get", outputSchema });
  await cut.listTools();
  expect((await whole.callTool({ name: "up__get" })).structuredContent).toEqual(structuredContent);
  const result = await cut.callTool({ name: "up__get" });
  expect(charsOf(result)).toBeLessThanOrEqual(2000);
  expect(result.structuredContent["mcp-manifold/result"]).toContain(idOf(result));
  expect(result._meta["mcp-manifold/result"].chars).toBe(JSON.stringify(structuredContent).length);
  const more = await cut.callTool({ name: "read_result", arguments: { id: idOf(result), find: "4999" } });
  expect(textIn(more)).toMatch(/4998,4999]}$/);
});

test.each(SDKS)(
  "SDK %s reads a real server's long file, listed by a search view or in a script",
  async (sdk) => {
    const path = joinPath(tempFolder(), "app.log");
    writeFileSync(path, LOG);
    const { url } = await runGateway({
      mcpServers: { files: publishedServer("server-filesystem", dirname(path)) },
      views: { lean: { search: true, always: ["files/read_text_file"], scripts: true, results } },
    });
    const host = await sdkHost(sdk, `${url}/lean`);
    await host.listTools();
    const result = await host.callTool({ name: "files__read_text_file", arguments: { path } });
    expect(charsOf(result)).toBeLessThanOrEqual(2000);
    expect(result._meta["mcp-manifold/result"].chars).toBe(LOG.length);
    const more = await host.callTool({
      name: "read_result",
      arguments: { id: idOf(result), find: "e 2500 😀" },
    });
    expect(textIn(more)).toContain("line 2501");
    const code = `return (await call("files__read_text_file", ${JSON.stringify({ path })})).text.length`;
    expect(textIn(await host.callTool({ name: "run_script", arguments: { code } }))).toBe(`${LOG.length}`);
  },
);

test("it holds at a server's own path and inside call_tool, and a view's limit comes first", async () => {
  const { join } = await giving(text(LOG), {
    views: { lean: { search: true, results: { maxChars: 1000 } } },
  });
  const [own, lean] = [await join("modern", {}, "alice", "/up"), await join("legacy", {}, "alice", "/lean")];
  expect(await own.toolNames()).toContain("read_result");
  expect(await lean.toolNames()).toContain("read_result");
  expect(charsOf(await own.call("get"))).toBeCloseTo(1900, -2.4);
  const result = await lean.call("call_tool", { name: "up__get" });
  expect(charsOf(result)).toBeLessThanOrEqual(1000);
  expect(charsOf(await lean.call("read_result", { id: idOf(result), find: "line" }))).toBeLessThanOrEqual(
    1000,
  );
});

test("what is kept is redacted, sealed, its owner's alone, bound to the rules, and expires", async () => {
  const { join, gateway, upstream, clock } = await giving(text(`${LOG} ${TOKEN} ${LOG}`), {
    guards: [REDACT_ALL],
  });
  const [alice, bob] = [await join("modern"), await join("modern", {}, "bob")];
  const args = { id: idOf(await alice.call("up__get")), find: "[REDACTED]" };
  expect(textIn(await alice.call("read_result", args))).toContain("😀 [redacted] line 0");
  const stored = readFileSync(joinPath(gateway.folder, "data/store.mdb"), "latin1");
  const page = new RegExp(`"result:1:${args.id}:0","value":"([^"]+)`).exec(stored)![1]!;
  expect(new Sealer("another secret").stateOf(page)).toBe("unknown");
  const gone = { isError: true, content: [{ text: expect.stringContaining("No result is kept") }] };
  expect(await bob.call("read_result", args)).toMatchObject(gone);

  const config = { mcpServers: { up: { ...upstream.config, era: "modern" } }, auth: AUTH, results };
  gateway.reconfigure({ ...config, access: [{ who: ["*"], allow: ["*"], deny: ["up/get"] }] });
  expect(await alice.call("read_result", args)).toMatchObject(gone);
  gateway.reconfigure(config);
  expect((await alice.call("read_result", args)).isError).toBeUndefined();
  await clock.advance(3_600_001);
  expect(await alice.call("read_result", args)).toMatchObject(gone);
});

test("a caller's older results make way for their own newer ones, and for nobody else's", async () => {
  const { join, clock } = await giving(text(randomBytes(4_000_000).toString("base64")));
  const [alice, bob] = [await join("modern"), await join("modern", {}, "bob")];
  const bobs = await bob.call("up__get");
  expect(bobs.content[1].text).toMatch(/gives the first \d+ of them/);
  const older = await alice.call("up__get");
  await clock.advance(10);
  const newer = await alice.call("up__get");
  const isGone = async (host: RawHost, result: object) =>
    (await host.call("read_result", { id: idOf(result) })).isError;
  expect([await isGone(alice, older), await isGone(alice, newer), await isGone(bob, bobs)]).toEqual([
    true,
    undefined,
    undefined,
  ]);
});

test("another replica reads it, and a store that is down costs only the rest", async () => {
  const [upstream, redis] = [await startUpstream("modern"), await startRedis()];
  onTestFinished(() => redis.close());
  upstream.addTool("get", () => text(LOG));
  const config = {
    mcpServers: { up: upstream.config },
    store: redis.url,
    secret: "s".repeat(40),
    results: { maxChars: 50_000 },
  };
  const [one, other] = [await runGateway(config), await runGateway(config)];
  const id = idOf(await (await connect(one.url, "modern")).call("up__get"));
  const host = await connect(other.url, "modern");
  expect(await readAll(host, id)).toBe(LOG);

  await redis.stop();
  const result = await host.call("up__get");
  expect([result.isError, charsOf(result) <= 50_000]).toEqual([undefined, true]);
  expect(result.content[1].text).toContain("could not be kept");
  expect(textIn(await host.call("read_result", { id }))).toContain("is unavailable");
  await redis.start();
  await until(async () => expect(textIn(await host.call("read_result", { id }))).toMatch(/^line 0/));
});

test("a task's result is cut, whether it is polled or announced", async () => {
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const task = {
    taskId: "t",
    createdAt: "2026-01-01T00:00:00Z",
    lastUpdatedAt: "2026-01-01T00:00:00Z",
    ttlMs: null,
  };
  const done = { ...task, status: "completed", result: text(LOG) };
  const { join, upstream } = await giving({ resultType: "task", ...task, status: "working" });
  upstream.handlers["tasks/get"] = () => done;
  const host = await join("modern", capabilities);
  const { taskId } = await host.call("up__get");
  const { result } = await host.result("tasks/get", { taskId });
  expect(charsOf(result)).toBeLessThanOrEqual(2000);
  expect(textIn(await host.call("read_result", { id: idOf(result) }))).toMatch(/^line 0/);

  const stream = host.start("subscriptions/listen", { notifications: { taskIds: [taskId] } });
  await until(() => expect(stream.messages[0].params.notifications.taskIds).toEqual([taskId]));
  const listen = upstream.listens.find(({ params }) => params.notifications.taskIds)!;
  listen.notify("tasks", { ...done, _meta: { "io.modelcontextprotocol/subscriptionId": listen.message.id } });
  await until(() => expect(charsOf(heard(stream, "tasks")[0].params.result)).toBeLessThanOrEqual(2000));
});
