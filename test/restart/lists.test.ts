import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect, ERAS, heard, type Era } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream, type Upstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { failureOf } from "../upstream/support.js";

/** An upstream that a gateway, now stopped, has listed. */
async function listedOnce(era: Era, prepare?: (upstream: Upstream) => void) {
  const upstream = await startUpstream(era);
  upstream.instructions = "Be brief.";
  prepare?.(upstream);
  const [clock, folder] = [new FakeClock(), tempFolder()];
  async function start(awaitDiscovery: boolean, server: object = {}) {
    const config = { mcpServers: { up: { ...upstream.config, ...server } } };
    const gateway = await runGateway(config, { clock, folder, awaitDiscovery });
    return { gateway, host: await connect(gateway.url, "modern") };
  }
  await (await start(true)).gateway.stop();
  return { upstream, clock, start };
}

test.each(ERAS)(
  "a restart serves a silent %s server's lists, and announces only what differs",
  async (era) => {
    const { upstream, start } = await listedOnce(era);
    const answer = gate();
    upstream.intercept = () => answer.opened;
    upstream.prompts = [{ name: "new" }];
    const { gateway, host } = await start(false);
    const stream = await host.listen();
    expect(await host.result("tools/list")).toMatchObject({ tools: [{ name: "up__echo" }], ttlMs: 0 });
    expect((await host.result("prompts/list")).prompts).toEqual([]);
    expect((await host.result("server/discover")).instructions).toContain("Be brief.");

    answer.open();
    await gateway.discovered;
    upstream.announce("resources");
    await until(() => expect(heard(stream, "resources/list_changed")).toHaveLength(1));
    expect(heard(stream, "prompts/list_changed")).toHaveLength(1);
    expect(heard(stream, "tools/list_changed")).toEqual([]);
    expect((await host.result("tools/list")).ttlMs).toBeGreaterThan(0);
  },
);

test("a restored list gives routes", async () => {
  const { upstream, start } = await listedOnce("modern");
  upstream.intercept = (_request, _response, message) => message?.method === "tools/list";
  const { host } = await start(false);
  expect(failureOf(await host.call("up__echo"))).toBeUndefined();
});

test("the newest list is kept, and lasts for as long as it is confirmed", async () => {
  const { upstream, clock, start } = await listedOnce("modern");
  upstream.tools = [tool("newer")];
  for (let round = 0; round < 2; round++) {
    await (await start(true)).gateway.stop();
    await clock.advance(20 * 86_400_000);
  }
  await upstream.stop();
  expect(await (await start(true)).host.toolNames()).toEqual(["up__newer"]);
});

test.each(["private", "edited", "expired", "refused"])("a list that was %s is not restored", async (why) => {
  const { upstream, clock, start } = await listedOnce("modern", (server) => {
    if (why === "private") server.hints = { ttlMs: 60_000, cacheScope: "private" };
  });
  if (why === "expired") await clock.advance(31 * 86_400_000);
  if (why === "refused") {
    upstream.intercept = (_request, response) => (response.writeHead(401).end(), true);
    await (await start(true)).gateway.stop();
  }
  await upstream.stop();
  const { host } = await start(true, why === "edited" ? { headers: { "x-team": "red" } } : {});
  expect(await host.toolNames()).toEqual([]);
});
