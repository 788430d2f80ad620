import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Child } from "../kit/child.js";
import { GatewayProcess } from "../kit/gateway-process.js";
import { tempFolder, writeConfig } from "../kit/gateway.js";
import { CLI } from "../kit/paths.js";
import { connect } from "../kit/raw-host.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { tool } from "../kit/scripted-server.js";
import { range } from "../kit/wait.js";

function run(...args: string[]) {
  const child = new Child("command", [process.execPath, CLI, ...args], { speaksStdio: true });
  onTestFinished(() => child.signal("SIGKILL"));
  let printed = "";
  child.process.stdout.on("data", (chunk) => (printed += chunk));
  return { child, lines: () => printed.split("\n").slice(0, -1) };
}

test("calls go on while nobody reads stdout, which then gets each with its groups and size", async () => {
  const upstream = await startUpstream("modern");
  upstream.tools = [tool("get")];
  const config = {
    mcpServers: { s: upstream.config },
    auth: { keys: [{ name: "a", key: "a-key", groups: ["eng"] }], admins: ["key:a"] },
    audit: { stdout: true, arguments: true },
  };
  const gateway = await new GatewayProcess(config, { folder: tempFolder() }).start();
  const entries: any[] = [];
  gateway.child.on("line", (line) => line.includes('"decision"') && entries.push(JSON.parse(line)));
  gateway.child.process.stdout.pause();
  const host = await connect(gateway.url, "modern", { key: "a-key" });
  for (const _ of range(60))
    await host.request("tools/call", { name: "s__get", arguments: { x: "x".repeat(16_000) } });
  const metrics = await fetch(`${gateway.origin}/metrics`, { headers: { authorization: "Bearer a-key" } });
  expect(Number(/audit_delay_seconds{output="stdout"} (.*)/.exec(await metrics.text())![1])).toBeGreaterThan(
    0,
  );
  gateway.child.process.stdout.resume();
  await until(() => expect(entries).toHaveLength(60));
  expect(entries[0]).toMatchObject({ groups: ["eng"], outcome: "ok", resultBytes: expect.any(Number) });
});

test("with --stdio, entries go to standard error", async () => {
  const { child, lines } = run(
    "serve",
    "--stdio",
    "--config",
    writeConfig({ mcpServers: {}, audit: { stdout: true } }),
  );
  const audited = child.says('"name":"nothing"');
  const initialize = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  };
  const send = (message: object) =>
    child.process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({ id: 1, method: "initialize", params: initialize });
  await until(() => expect(lines()).toHaveLength(1));
  send({ id: 2, method: "tools/call", params: { name: "nothing" } });
  await audited;
  expect(lines().map((line) => JSON.parse(line).id)).toEqual([1, 2]);
});

test("--follow prints what matches, across half-written lines and rotations", async () => {
  const dir = join(tempFolder(), "audit");
  mkdirSync(dir);
  const line = (name: string, caller = "key:ci") => `${JSON.stringify({ time: new Date(), caller, name })}\n`;
  const append = (file: number, text: string) => appendFileSync(join(dir, `audit-00000${file}.jsonl`), text);
  const half = line("half");
  append(1, line("old") + half.slice(0, 20));
  const fromNow = run("audit", "--dir", dir, "--follow", "--json", "--caller", "ci");
  const withPast = run("audit", "--dir", dir, "-f", "--since", "1h", "--caller", "ci");
  await Promise.all([fromNow, withPast].map(({ child }) => child.says("following")));
  append(1, half.slice(20) + line("other", "key:bob"));
  append(2, line("next"));
  const names = () => fromNow.lines().map((each) => JSON.parse(each).name);
  await until(() => expect(names()).toEqual(["half", "next"]));
  const missed = fromNow.child.says("deleted before they were read: 1");
  append(4, line("last\u001b[2J"));
  await missed;
  await until(() => expect(withPast.lines().join()).toMatch(/^TIME.*old.*half.*next.*last/));
  expect(withPast.lines().join()).not.toMatch(/other|\p{Cc}/u);

  const bounded = run("audit", "--dir", dir, "-f", "--json", "--since", "1h", "--until", "0s");
  expect(await bounded.child.exited).toBe(0);
  await until(() => expect(bounded.lines()).toHaveLength(5));
});
