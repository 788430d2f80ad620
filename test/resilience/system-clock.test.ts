import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { connect } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { arrival, failureOf } from "../upstream/support.js";

const HOUR = 3_600_000;

describe.each([-HOUR, HOUR])("with the system clock moved by %i ms", (shiftMs) => {
  async function start(settings: object = {}) {
    const [upstream, clock] = [await startUpstream("modern"), new FakeClock()];
    upstream.addTool("broken", ({ response }) => (response!.writeHead(500).end(), NEVER));
    const { url } = await runGateway({ mcpServers: { up: upstream.config }, ...settings }, { clock });
    const api = async (path: string): Promise<any> =>
      (await fetch(new URL(`/admin/api/${path}`, url))).json();
    return { upstream, clock, api, host: await connect(url, "modern") };
  }

  test("a circuit stays open for resetMs", async () => {
    const { clock, host } = await start();
    for (let round = 0; round < 5; round++) await host.call("up__broken");
    clock.shiftDate(shiftMs);
    expect(textOf(await host.call("up__broken"))).toContain("Try again in 10 s");
    await clock.advance(10_000);
    expect(failureOf(await host.call("up__broken")).code).toBe("broken_reply");
  });

  test("a rate limit lasts for perMs", async () => {
    const { clock, host } = await start({ rateLimits: [{ calls: 1, perMs: 2000 }] });
    await host.call("up__echo");
    clock.shiftDate(shiftMs);
    expect(textOf(await host.call("up__echo"))).toContain("Try again in 2 s");
    await clock.advance(2000);
    expect(failureOf(await host.call("up__echo"))).toBeUndefined();
  });

  test("a silent call ends at timeoutMs", async () => {
    const { upstream, clock, host } = await start();
    upstream.handlers.echo = () => NEVER;
    const call = host.call("up__echo");
    await arrival(upstream, 1);
    clock.shiftDate(shiftMs);
    await clock.advance(60_000);
    expect(textOf(await call)).toContain("within timeoutMs (60000)");
  });

  test("a call's duration, the traffic and a server's state are as they were", async () => {
    const { upstream, clock, api, host } = await start();
    upstream.handlers.echo = () => (clock.shiftDate(shiftMs), clock.advance(30).then(() => text("done")));
    await host.call("up__echo");
    expect((await api("calls")).calls[0]).toMatchObject({ ms: 30, at: clock.now() });
    await host.call("up__broken");
    clock.shiftDate(shiftMs);
    expect((await api("traffic")).servers.up.at(-1)).toMatchObject({ calls: 2, failures: 1 });
    expect((await api("status")).servers[0].state).toBe("degraded");
    await clock.advance(60_000);
    expect((await api("status")).servers[0].state).toBe("up");
  });
});
