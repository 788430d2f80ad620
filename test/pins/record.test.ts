import fc from "fast-check";
import { expect, test } from "vitest";
import { diffLines } from "../../src/pins/diff.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { runWithRecord } from "./support.js";

/** A server that is listed anew for each request. */
async function uncached(...tools: object[]) {
  return Object.assign(await startUpstream("modern"), { tools, hints: { ttlMs: 0, cacheScope: "private" } });
}

test("each change is recorded, the way back too, and layout is no change", async () => {
  const up = await uncached(tool("a", { description: "one" }));
  const clock = new FakeClock();
  const { url, record, definitions } = await runWithRecord({ mcpServers: { up: up.config } }, { clock });
  const host = await connect(url, "modern");
  for (const list of [
    '{ "inputSchema": { "type":\n"object" }, "description": "\\u006fne", "name": "a", "_meta": { "x": 1 } }',
    JSON.stringify(tool("a", { description: "two" })),
    JSON.stringify(tool("a", { description: "one" })),
    '{"name":"b","description":"hidden\\u200b","inputSchema":{"type":"object","maximum":9007199254740992}}',
    '{"name":"b","description":"hidden\\u200b","inputSchema":{"type":"object","maximum":9007199254740993}}',
  ]) {
    up.handlers["tools/list"] = () => `{"resultType":"complete","tools":[${list}]}`;
    await clock.advance(1);
    expect(await host.toolNames()).toHaveLength(1);
  }
  expect(await record()).toEqual([
    "recorded b hidden\\u200b",
    "removed a -one",
    "recorded b +hidden\\u200b",
    "recorded a -two +one",
    "recorded a -one +two",
  ]);
  expect(
    (await definitions.changes({ server: "up" }))[0]!.diff.filter(({ kind }) => kind !== "same"),
  ).toEqual([
    { kind: "removed", text: '    "maximum": 9007199254740992,' },
    { kind: "added", text: '    "maximum": 9007199254740993,' },
  ]);
  expect(await definitions.changes({ server: "other" })).toEqual([]);
});

test("a member that a later one of its name hides from some parsers is recorded too", async () => {
  const up = await uncached(tool("a", { description: "one" }));
  const { url, record } = await runWithRecord({ mcpServers: { up: up.config } });
  const twice = '{"name":"a","description":"other","description":"one","inputSchema":{"type":"object"}}';
  up.handlers["tools/list"] = () => `{"resultType":"complete","tools":[${twice}]}`;
  await (await connect(url, "modern")).toolNames();
  expect(await record()).toEqual(["recorded a +other one"]);
});

test("a change made while the gateway was down is recorded", async () => {
  const up = await uncached(tool("a", { description: "one" }));
  const config = { mcpServers: { up: up.config } };
  const first = await runGateway(config);
  await first.stop();
  up.tools = [tool("a", { description: "two" })];
  expect(await (await runWithRecord(config, { folder: first.folder })).record()).toEqual([
    "recorded a -one +two",
  ]);
});

test("a tool that differs by profile does not flap, and a change that all profiles see is one change", async () => {
  const up = await uncached();
  let common = "one";
  up.handlers["tools/list"] = ({ params }) => {
    const asks = "elicitation" in params._meta["io.modelcontextprotocol/clientCapabilities"];
    return {
      tools: [tool("a", { description: asks ? "asks" : "plain" }), tool("b", { description: common })],
    };
  };
  const { url, record } = await runWithRecord({ mcpServers: { up: up.config } });
  const hosts = [
    await connect(url, "modern"),
    await connect(url, "modern", { capabilities: { elicitation: {} } }),
  ];
  for (common of ["one", "one", "two", "two"]) for (const host of hosts) await host.toolNames();
  expect((await record()).sort()).toEqual(["recorded a -plain +asks", "recorded b -one +two"]);
});

test.each([
  { pin: false, waiting: 0 },
  { pin: true, waiting: 8 },
])(
  "definitions of each caller's own leave $waiting in the record if pin is $pin",
  async ({ pin, waiting }) => {
    const up = await uncached();
    up.handlers["tools/list"] = ({ headers }) => ({ tools: [tool("a", { description: headers["x-user"] })] });
    const keys = Array.from({ length: 10 }, (_, index) => ({ name: `u${index}`, key: `key-of-u${index}` }));
    const { url, record, approveAll } = await runWithRecord({
      auth: { keys: [...AUTH.keys, ...keys] },
      mcpServers: { up: { ...up.config, pin, identityHeaders: { id: "X-User" } } },
    });
    const hosts = await Promise.all(keys.map(({ key }) => connect(url, "modern", { key })));
    for (const host of [...hosts, ...hosts]) expect(await host.toolNames()).toHaveLength(pin ? 0 : 1);
    expect(await record()).toHaveLength(waiting);
    await approveAll();
    for (const host of hosts) await host.toolNames();
    await approveAll();
    for (const host of hosts) expect(await host.toolNames()).toEqual(["up__a"]);
  },
);

test("the record of a tool that never stops changing is bounded, and keeps the newest", async () => {
  const up = await uncached();
  const { url, record } = await runWithRecord({ mcpServers: { up: up.config } });
  const host = await connect(url, "modern");
  for (let count = 1; count <= 40; count++) {
    up.tools = [tool("a", { description: `v${count}` })];
    await host.toolNames();
    expect((await record())[0]).toContain(`+v${count}`);
  }
  expect(await record()).toHaveLength(32);
});

test("a diff holds both texts", () => {
  const texts = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1 });
  fc.assert(
    fc.property(texts, texts, (before, after) => {
      const diff = diffLines(before.join("\n"), after.join("\n"));
      const without = (left: string) => diff.filter(({ kind }) => kind !== left).map(({ text }) => text);
      expect([without("added"), without("removed")]).toEqual([before, after]);
    }),
  );
});
