import { expect, test } from "vitest";
import { adminApi } from "../admin/api-support.js";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { advanceUntil } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

test("an HTTP+SSE address that ignores unknown methods is seen to be back", async () => {
  const [first, second] = await Promise.all([startUpstream("legacy", "sse"), startUpstream("legacy", "sse")]);
  first.intercept = (_request, response, message) =>
    message?.method === "server/discover" && Boolean(response.writeHead(202).end());
  await first.stop();
  // With identity headers the gateway has no session of its own, so it probes on a new connection.
  const pool = { type: "sse", urls: [first.url, second.url], identityHeaders: { user: "x-user" } };
  const clock = new FakeClock();
  const { origin } = await runGateway({ mcpServers: { pool } }, { clock });
  const api = adminApi(origin, { origin });
  const outages = async () =>
    (await api("status")).body.servers[0].addresses.map(({ reason }: any) => reason);
  await api("call", { name: "pool__echo" });
  expect(await outages()).toEqual([expect.stringContaining("ECONNREFUSED"), undefined]);

  await first.start();
  await advanceUntil(clock, 500, async () => expect(await outages()).toEqual([undefined, undefined]));
});
