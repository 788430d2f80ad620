import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, UPSTREAMS, type Upstream } from "../kit/upstream.js";
import { hold, modern, told } from "./fleet.js";

const holdStart = (upstream: Upstream) =>
  hold(upstream, upstream.era === "modern" ? "server/discover" : "initialize");

/** A gateway that has served a list. The clock stands still, so a list that waits fails its test. */
async function running(servers: object = {}) {
  const [ready, clock] = [await modern(), new FakeClock()];
  const configWith = (more: object) => ({
    mcpServers: { ...more, ready: { ...ready.config, prefix: false } },
    views: { lean: { search: true, always: ["*"] } },
  });
  const gateway = await runGateway(configWith(servers), { clock });
  const host = await connect(gateway.url, "modern");
  await host.toolNames();
  return { ...gateway, ready, clock, host, change: (more: object) => gateway.reconfigure(configWith(more)) };
}

describe("once a list has been served", () => {
  test.each(UPSTREAMS)("an added $era $transport server delays nothing, and is announced", async (kind) => {
    const slow = await startUpstream(kind.era, kind.transport);
    slow.tools = [tool("late")];
    const start = holdStart(slow);
    const { url, ready, clock, host, change } = await running();
    change({ slow: { ...slow.config, prefix: false } });
    await start.reached();
    await clock.advance(500);

    for (const era of ERAS) {
      const newcomer = await connect(url, era, { capabilities: { sampling: {} } });
      expect(await newcomer.toolNames()).toEqual(["echo"]);
      await newcomer.result("prompts/list");
    }
    await host.result("server/discover");
    const lean = await connect(`${url}/lean`, "modern");
    expect(await lean.toolNames()).toContain("echo");
    expect((await lean.call("search_tools", { query: "echo" })).structuredContent).toMatchObject({
      tools: [{ name: "echo" }],
      unavailable: [{ server: "slow" }],
    });
    ready.tools.push(tool("unannounced"));
    expect((await host.call("unannounced")).isError).toBeUndefined();

    const stream = await host.listen();
    start.release();
    await until(() => expect(stream.text).toContain("tools/list_changed"));
    expect(await host.toolNames()).toContain("late");
  });

  test("an edited server delays none", async () => {
    const slow = await startUpstream("legacy", "stdio");
    const { clock, host, change } = await running({ slow: slow.config });
    const start = holdStart(slow);
    change({ slow: { ...slow.config, env: { EDITED: "1" } } });
    await start.reached();
    await clock.advance(500);
    expect(await host.toolNames()).toEqual(["echo"]);
  });

  test("a server that is being restarted is listed as it was", async () => {
    const slow = await startUpstream("legacy", "stdio");
    const { origin, clock, host } = await running({ slow: slow.config });
    const start = holdStart(slow);
    const restart = fetch(`${origin}/admin/api/servers/slow/restart`, {
      method: "POST",
      headers: { "content-type": "application/json", origin },
      body: "{}",
    });
    await start.reached();
    await clock.advance(500);
    expect(await host.toolNames()).toEqual(["slow__echo", "echo"]);
    start.release();
    expect((await restart).status).toBe(200);
  });

  test("a process for new capabilities is not waited for, if the server is slow to start", async () => {
    const slow = await startUpstream("legacy", "stdio");
    slow.handlers["tools/list"] = ({ client }) => ({
      tools: [tool(client.capabilities.sampling ? "sample" : "plain")],
    });
    const { url, clock, change, logs } = await running();
    const first = holdStart(slow);
    change({ slow: slow.config });
    await first.reached();
    await clock.advance(3000);
    first.release();
    await until(() =>
      expect(logs).toContainEqual(
        expect.objectContaining({ server: "slow", message: expect.stringMatching(/^ready/) }),
      ),
    );
    await clock.advance(1000);

    const second = holdStart(slow);
    const host = await connect(url, "legacy", { capabilities: { sampling: {} } });
    const stream = await host.listen();
    expect(await host.toolNames()).toEqual(["slow__plain", "echo"]);
    await second.reached();
    second.release();
    await told(stream, "tools");
    expect(await host.toolNames()).toEqual(["slow__sample", "echo"]);
  });

  test("a server's own endpoint, which has nothing else to list, waits for it", async () => {
    const slow = await modern();
    const start = holdStart(slow);
    const { url, clock, host, change } = await running();
    change({ slow: slow.config });
    await start.reached();
    await clock.advance(500);
    const listing = (await connect(`${url}/slow`, "modern")).toolNames();
    await host.toolNames();
    await clock.advance(3000);
    start.release();
    expect(await listing).toEqual(["echo"]);
  });
});

test.each([-3_600_000, 3_600_000])("lists and reads keep their age when the date moves by %i", async (ms) => {
  const { ready, clock, host } = await running();
  const read = () => host.result("resources/read", { uri: "ready+file:///x" });
  await read();
  clock.shiftDate(ms);
  await clock.advance(1000);
  expect((await host.result("tools/list")).ttlMs).toBe(59_000);
  expect((await read()).ttlMs).toBe(59_000);
  await clock.advance(59_000);
  await Promise.all([read(), host.toolNames()]);
  expect([ready.requests("tools/list").length, ready.requests("resources/read").length]).toEqual([2, 2]);
});
