import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { AUTH, runGateway, tempFolder, writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { OPEN, SECRET, stocked, trailIn } from "./support.js";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const command = async (...args: string[]) =>
  (await promisify(execFile)(process.execPath, [CLI, ...args])).stdout;

test.each(ERAS)(
  "the trail has each use and attempt of a %s host, by the upstream's own names",
  async (era) => {
    const gateway = await runGateway({
      mcpServers: { s: (await stocked()).config },
      auth: AUTH,
      access: [{ who: ["*"], allow: ["*"], deny: ["s/secret*", "s/file:///secret/*"] }],
      rateLimits: [{ on: ["s/get"], calls: 1, perMs: 60_000 }],
    });
    const host = await connect(gateway.url, era, { key: "alice-key" });
    await host.toolNames();
    const _meta = {
      traceparent: `00-${TRACE_ID}-b7ad6b7169203331-01`,
      "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    };
    await host.request("tools/call", { name: "s__get", arguments: { private: 1 }, _meta });
    for (const name of ["s__get", "s__secret_tool", "nothing", 7]) await host.request("tools/call", { name });
    await host.request("completion/complete", {
      ref: { type: "ref/prompt", name: "nothing" },
      argument: { name: "a", value: "" },
    });
    await host.listen([`s+${OPEN}`]);
    if (era === "modern") await host.listen([`s+${SECRET}`]);
    else await host.request("resources/subscribe", { uri: `s+${SECRET}` });
    await (await connect(`${gateway.url}/s`, era, { key: "alice-key" })).request("vendor/do");
    await gateway.stop({ drain: false });

    const trail = trailIn(gateway.folder);
    expect(trail[0]).toEqual({
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      caller: "key:alice",
      host: expect.stringContaining("test"),
      address: "127.0.0.1",
      method: "tools/call",
      server: "s",
      name: "get",
      decision: "allowed",
      outcome: "ok",
      resultBytes: 111,
      durationMs: expect.any(Number),
      traceId: TRACE_ID,
    });
    expect(
      trail.slice(1).map(({ method, server, name, decision }) => [method, server, name, decision]),
    ).toEqual([
      ["tools/call", "s", "get", "rate_limited"],
      ["tools/call", "s", "secret_tool", "denied"],
      ["tools/call", undefined, "nothing", "unknown"],
      ["tools/call", undefined, undefined, "unknown"],
      ["completion/complete", undefined, "nothing", "unknown"],
      ["resources/subscribe", "s", OPEN, "allowed"],
      ["resources/subscribe", "s", SECRET, "denied"],
      ["vendor/do", "s", "vendor/do", "denied"],
    ]);
  },
);

test.each([{}, { auth: AUTH, audit: false }])("there is no trail with %j", async (settings) => {
  const gateway = await runGateway({
    mcpServers: { s: (await stocked()).config },
    ...settings,
  });
  await (await connect(gateway.url, "modern", { key: "alice-key" })).call("s__get");
  await gateway.stop({ drain: false });
  expect(existsSync(join(gateway.folder, "data/audit"))).toBe(false);
});

test("a key from `key` opens a real gateway, and after SIGTERM `audit` shows every call, less secrets", async () => {
  const { key, entry } = JSON.parse(await command("key", "ci", "--group", "bots", "--json"));
  const secret = "upstream-secret-value";
  const config = {
    mcpServers: { s: { ...(await stocked()).config, headers: { authorization: `Bearer ${secret}` } } },
    auth: { keys: [entry] },
    access: [{ who: ["group:bots"], allow: ["s/get"] }],
    audit: { arguments: true },
  };
  const file = writeConfig(config, tempFolder());
  const child = spawn(process.execPath, [CLI, "serve", "--config", file, "--port", "0"]);
  const exited = once(child, "close");
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  let log = "";
  child.stdout.setEncoding("utf8").on("data", (text) => (log += text));
  const url = await until(() => /listening on ([^" ]+)"/.exec(log)![1]!);

  const host = await connect(url, "modern", { key });
  await host.request("tools/call", { name: "s__put", arguments: { secret } });
  await Promise.all(Array.from({ length: 50 }, (_, n) => host.call("s__get", { n })));
  child.kill("SIGTERM");
  expect((await exited)[0]).toBe(0);

  const audit = (...args: string[]) => command("audit", "--config", file, ...args);
  const [gets, puts, past] = await Promise.all([
    audit("--json", "--caller", "ci", "--server", "s", "--tool", "get", "--since", "1h"),
    audit("--tool", "put"),
    audit("--json", "--until", "2020-01-01"),
  ]);
  const numbers = gets
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).arguments.n);
  expect(numbers.toSorted((a, b) => a - b)).toEqual([...Array(50).keys()]);
  expect(puts).toMatch(/^TIME.*\n.*key:ci +tools\/call +s +put +denied .*\n$/);
  expect(past).toBe("");
  expect((await audit("--json")) + log).not.toMatch(new RegExp(`${secret}|${key}`));
});

test("the trail has what admins ask for, and a knock at a denied server's endpoint", async () => {
  const gateway = await runGateway({
    mcpServers: { s: (await stocked()).config },
    auth: { ...AUTH, admins: ["key:alice"] },
    access: [{ who: ["key:alice"], allow: ["*"] }],
  });
  const post = (path: string, name: string) =>
    fetch(gateway.origin + path, {
      method: "POST",
      headers: { "x-api-key": `${name}-key`, "content-type": "application/json" },
      body: "{}",
    });
  await post("/admin/api/servers/s/reset", "alice");
  await post("/mcp/s", "bob");
  await gateway.stop({ drain: false });
  expect(trailIn(gateway.folder)).toMatchObject([
    { caller: "key:alice", method: "admin/reset", server: "s" },
    { caller: "key:bob", server: "s", decision: "denied" },
  ]);
});
