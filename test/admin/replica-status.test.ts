import { expect, test } from "vitest";
import { startReplicas } from "../replicas/support.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { adminApi, ADMINS } from "./api-support.js";

test("a shared server that dies is down on every replica, and up again on all when it returns", async () => {
  const server = await startUpstream("legacy", "stdio");
  const mcpServers = { files: { ...server.config, era: "legacy", isolation: "shared" } };
  const { replicas } = await startReplicas({ auth: ADMINS, mcpServers }, 2);
  const states = () =>
    Promise.all(replicas.map(async ({ origin }) => (await adminApi(origin)("status")).body.servers[0].state));
  await until(async () => expect(await states()).toEqual(["up", "up"]));

  await server.stop();
  await until(async () => expect(await states()).toEqual(["down", "down"]));

  await server.start();
  await until(async () => expect(await states()).toEqual(["up", "up"]));
});
