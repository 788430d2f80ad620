import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway } from "../kit/gateway.js";
import { exchange } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { stocked, trailIn } from "./support.js";

const ALLOWED = "https://app.example";

async function stage() {
  const clock = new FakeClock();
  const mcpServers = { s: (await stocked()).config };
  const auth = { ...AUTH, admins: ["key:alice"] };
  const gateway = await runGateway({ mcpServers, auth, listen: { allowedOrigins: [ALLOWED] } }, { clock });
  const knock = async (path: string, headers: Record<string, string> = {}) =>
    (await exchange(gateway.origin + path, { method: "GET", headers }).ended).status;
  const finalTrail = async () => (await gateway.stop({ drain: false }), trailIn(gateway.folder));
  return { gateway, clock, knock, finalTrail };
}

test("each 401 and 403 is in the trail, with nothing that was sent", async () => {
  const { knock, finalTrail } = await stage();
  const statuses = [
    await knock("/mcp"),
    await knock("/mcp/s?key=hunter2", { authorization: "Bearer hunter2" }),
    await knock("/mcp/hunter2", { "x-api-key": "hunter2" }),
    await knock("/hunter2", { origin: "https://hunter2.example" }),
    await knock("/metrics"),
    await knock("/admin/api/hunter2", { "x-api-key": "hunter2", origin: ALLOWED }),
    await knock("/admin/api/status", { "x-api-key": "alice-key" }),
    await knock("/nothing"),
  ];
  expect(statuses).toEqual([401, 401, 401, 403, 401, 403, 200, 404]);

  const trail = await finalTrail();
  expect(trail[0]).toMatchObject({ caller: "unknown", address: "127.0.0.1", decision: "denied" });
  expect(trail.map(({ method, name, outcome }) => [method, name, outcome])).toEqual([
    ["http", "/mcp", "unauthorized"],
    ["http", "/mcp", "invalid_token"],
    ["http", undefined, "forbidden"],
    ["http", "/metrics", "unauthorized"],
    ["http", "/admin", "forbidden"],
    ["http", "/mcp", "invalid_token"],
  ]);
  expect(JSON.stringify(trail)).not.toMatch(/hunter2/);
});

test("a caller who is refused an admin's page is named, each time", async () => {
  const { knock, finalTrail } = await stage();
  const paths = ["/admin/api/status", "/admin/api/status", "/metrics"];
  for (const path of paths) expect(await knock(path, { "x-api-key": "bob-key" })).toBe(403);
  const refusal = { caller: "key:bob", decision: "denied", outcome: "insufficient_scope" };
  expect(await finalTrail()).toMatchObject(paths.map(() => refusal));
});

test("a flood of refusals takes two lines a minute, which count all of it", async () => {
  const { gateway, clock, knock, finalTrail } = await stage();
  for (let count = 0; count < 200; count++) await knock(`/mcp/${count}`, { "x-api-key": `guess-${count}` });
  await clock.advance(61_000);
  await until(() => expect(trailIn(gateway.folder)).toHaveLength(2));
  await knock("/mcp", { "x-api-key": "guess" });
  expect((await finalTrail()).map(({ count }) => count)).toEqual([undefined, 199, undefined]);
});
