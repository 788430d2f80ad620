import { expect } from "vitest";
import { scrape } from "../monitoring/scrape.js";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { connect, type Era } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

export const MIB = 2 ** 20;
export const HANG = { name: "a__hang" };
export const ECHO = { name: "a__echo" };
export const ASK = { name: "a__ask" };

export async function setUp(limits: object, hasAuth = true, upstreamEra: Era = "legacy") {
  const upstream = await startUpstream(upstreamEra);
  upstream.addTool("hang", () => NEVER);
  upstream.addTool("huge", () => text("x".repeat(24 * MIB)));
  upstream.addTool("ask", async (context) => {
    const question = { message: "Well?", requestedSchema: { type: "object", properties: {} } };
    return text((await context.ask("elicitation/create", question)).result?.action ?? "refused");
  });
  const clock = new FakeClock();
  const auth = hasAuth ? { ...AUTH, monitors: ["key:carol"] } : undefined;
  const { url, origin } = await runGateway({ mcpServers: { a: upstream.config }, limits, auth }, { clock });
  const metric = async (name: string, pool: string) =>
    (await scrape(origin, "carol-key"))[`${name}{pool=${pool}}`]!;
  return {
    upstream,
    clock,
    origin,
    metric,
    as: (name: string, era: Era = "modern") =>
      connect(url, era, { key: `${name}-key`, capabilities: { elicitation: {} } }),
    untilUsed: (pool: string, used: number) =>
      until(async () => expect(await metric("pool_used", pool)).toBe(used)),
  };
}
