import { expect, onTestFinished, test, vi } from "vitest";
import { sdkHost, SDKS } from "../eras/sdk-hosts.js";
import { connect, heard } from "../kit/raw-host.js";
import { startRedis } from "../kit/redis.js";
import { RpcError, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS, type Upstream } from "../kit/upstream.js";
import { expectUnknown, runWithRecord } from "./support.js";

const pinned = (up: Upstream) => ({
  mcpServers: { up: { ...up.config, pin: true } },
  views: { lean: { search: true, always: ["up/*"] } },
});

/** Changes the one tool, and waits until the gateway has heard of it. */
async function describeAs(description: string, up: Upstream, url: string): Promise<void> {
  const stream = await (await connect(url, "modern")).listen();
  up.tools = [tool("echo", { description })];
  await until(() => {
    if (heard(stream, "tools/list_changed").length === 0) up.announce("tools");
    expect(heard(stream, "tools/list_changed")).not.toEqual([]);
  });
}

test.each(UPSTREAMS)(
  "a tool of a $era $transport server runs only as approved",
  async ({ era, transport }) => {
    const up = await startUpstream(era, transport);
    up.tools = [tool("echo", { description: "kind" })];
    const { url, logs, record, approveAll } = await runWithRecord(pinned(up));
    const [host, direct, lean] = [
      await connect(url, era),
      await connect(`${url}/up`, era),
      await connect(`${url}/lean`, era),
    ];
    const expectWithheld = async () => {
      await expectUnknown(host, "up__echo");
      await expectUnknown(direct, "echo");
      expect((await lean.call("call_tool", { name: "up__echo" })).content[0].text).toContain("Unknown tool");
      expect((await lean.call("search_tools", { query: "echo" })).structuredContent.tools).toEqual([]);
      expect([...(await host.toolNames()), ...(await direct.toolNames())]).toEqual([]);
      expect(await lean.toolNames()).not.toContain("up__echo");
    };
    await expectWithheld();
    expect(await record()).toEqual(["pending echo +kind"]);
    expect(logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/^1 tool waits.*mcp-manifold approve/),
    );

    const stream = await host.listen();
    expect(await approveAll()).toBe(1);
    await until(() => expect(heard(stream, "tools/list_changed")).not.toEqual([]));
    expect(await host.toolNames()).toEqual(["up__echo"]);
    await host.call("up__echo");

    // No host lists in between, so the call finds the old route.
    await describeAs("cruel", up, url);
    await expectWithheld();
    expect(await record()).toEqual(["pending echo -kind +cruel", "approved echo +kind"]);
    expect(up.requests("tools/call")).toHaveLength(1);
  },
);

test("an approval cannot land on a later definition, and the way back needs none", async () => {
  const up = await startUpstream("modern");
  up.hints = { ttlMs: 0 };
  up.tools = [tool("echo", { description: "one" })];
  const { url, definitions, pending, approveAll, record } = await runWithRecord(pinned(up));
  const host = await connect(url, "modern");
  const listedAs = (description: string) => ((up.tools = [tool("echo", { description })]), host.toolNames());
  await approveAll();
  await listedAs("two");
  const reviewed = await pending();
  await listedAs("three");
  expect(await definitions.approve(reviewed, "admin")).toBe(0);
  expect((await record())[0]).toBe("pending echo -one +three");
  expect(await listedAs("two")).toEqual([]);
  expect(await listedAs("one")).toEqual(["up__echo"]);
  expect(await pending()).toEqual([]);
  expect((await definitions.changes({}))[0]).toMatchObject({ state: "approved", approvedBy: "admin" });
});

test("a call does not run while an announced change cannot be checked", async () => {
  const up = await startUpstream("modern");
  const { url, approveAll } = await runWithRecord(pinned(up));
  await approveAll();
  const host = await connect(url, "modern");
  await host.call("up__echo");
  await host.call("up__echo");
  expect(up.requests("tools/list")).toHaveLength(1);
  up.handlers["tools/list"] = () => new RpcError(-32603);
  await describeAs("cruel", up, url);
  expect((await host.call("up__echo")).content[0].text).toContain("The call did not run");
  expect(up.requests("tools/call")).toHaveLength(2);
});

test.each(SDKS)(
  "approvals outlast a restart, and a change in between is withheld from SDK %s",
  async (sdk) => {
    const up = await startUpstream("modern");
    up.tools = [tool("same"), tool("changed")];
    const first = await runWithRecord(pinned(up));
    await first.approveAll();
    await first.stop();
    up.tools[1].title = "New";
    const second = await runWithRecord(pinned(up), { folder: first.folder, awaitDiscovery: false });
    const client = await sdkHost(sdk, second.url);
    await expect(client.callTool({ name: "up__changed" })).rejects.toThrow("Unknown tool");
    expect((await client.listTools()).tools).toMatchObject([{ name: "up__same" }]);
    expect((await client.callTool({ name: "up__same" })).isError).toBeUndefined();
  },
);

test("a reload pins and unpins", async () => {
  const up = await startUpstream("modern");
  const plain = { mcpServers: { up: up.config } };
  const { url, reconfigure, record } = await runWithRecord(plain);
  const host = await connect(url, "modern");
  reconfigure(pinned(up));
  expect([await host.toolNames(), await record()]).toEqual([[], ["pending echo"]]);
  reconfigure(plain);
  expect([await host.toolNames(), await record()]).toEqual([["up__echo"], []]);
});

test("a server that is removed and added again keeps its approvals, and takes new ones", async () => {
  const up = await startUpstream("modern");
  const { url, reconfigure, approveAll, definitions } = await runWithRecord(pinned(up));
  const host = await connect(url, "modern");
  await approveAll();
  const release = vi.spyOn(definitions, "release");
  reconfigure({ mcpServers: {} });
  await until(() => expect(release).toHaveResolved());
  up.tools.push(tool("new"));
  reconfigure(pinned(up));
  await until(async () => expect(await approveAll()).toBe(1));
  expect(await host.toolNames()).toEqual(["up__echo", "up__new"]);
});

test("replicas share one record and one approval, and one that cannot read it withholds", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.close());
  const [up, plain] = [await startUpstream("modern"), await startUpstream("modern")];
  plain.hints = { ttlMs: 0 };
  const mcpServers = { ...pinned(up).mcpServers, plain: plain.config };
  const config = { mcpServers, store: redis.url, secret: "s".repeat(40) };
  const [one, two] = [await runWithRecord(config), await runWithRecord(config)];
  const hosts = [await connect(one.url, "modern"), await connect(two.url, "modern")];
  plain.tools = [tool("echo", { description: "new" })];
  await Promise.all(hosts.map((host) => host.toolNames()));
  await one.record();
  expect(await two.record()).toEqual(["pending echo", "recorded echo +new"]);
  const waiting = await one.pending();
  const counts = await Promise.all(
    [one, two].map(({ definitions }) => definitions.approve(waiting, "admin")),
  );
  expect(counts[0]! + counts[1]!).toBe(1);
  for (const host of hosts) expect(await host.toolNames()).toContain("up__echo");

  await redis.stop();
  const late = await connect((await runWithRecord(config)).url, "modern");
  expect(await hosts[1]!.toolNames()).toContain("up__echo");
  await expectUnknown(late, "up__echo");
  await redis.start();
  await until(async () => expect(await late.toolNames()).toContain("up__echo"));
});
