import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { writeConfig } from "../kit/gateway.js";
import { freePort } from "../kit/net.js";
import { CLI } from "../kit/paths.js";
import { needs } from "../kit/programs.js";
import { connect, heard } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";

// A limit on the size of files stands in for the store's disk.
test("with no room for the log or the store, it serves on, says so, and recovers", async () => {
  const prlimit = needs("prlimit");
  const [up, port, full] = [await startUpstream("modern"), await freePort(), openSync("/dev/full", "w")];
  const serve = [
    CLI,
    "serve",
    "--config",
    writeConfig({ mcpServers: { up: up.config } }),
    "--port",
    `${port}`,
  ];
  const child = spawn(process.execPath, serve, { stdio: ["ignore", full, full] });
  closeSync(full);
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  const limitFiles = (bytes: string) =>
    expect(spawnSync(prlimit, [`--pid=${child.pid}`, `--fsize=${bytes}:`]).status).toBe(0);
  const read = async (path: string) => (await request(`http://127.0.0.1:${port}`).get(path)).text;
  const host = await until(() => connect(`http://127.0.0.1:${port}/mcp`, "legacy"));
  const stream = await host.listen();
  expect(await read("/metrics")).toContain("manifold_store_available 1");

  limitFiles("1");
  for (const name of ["a", "b", "c"]) await host.result("resources/subscribe", { uri: `up+file:///${name}` });
  expect(await read("/metrics")).toContain("manifold_store_available 0");
  expect(JSON.parse(await read("/admin/api/status")).store.isAvailable).toBe(false);
  expect((await host.call("up__echo")).isError).toBeUndefined();

  limitFiles("unlimited");
  await until(async () => expect(await read("/metrics")).toContain("manifold_store_available 1"));
  up.update("file:///a");
  await until(() => expect(heard(stream, "resources/updated")).toHaveLength(1));
  child.kill("SIGTERM");
  expect(await exited).toEqual([0, null]);
});
