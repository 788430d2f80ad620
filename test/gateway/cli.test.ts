import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import request from "supertest";
import { expect, onTestFinished, test } from "vitest";
import { writeConfig } from "../kit/gateway.js";
import { textOf } from "../kit/messages.js";
import { CLI } from "../kit/paths.js";
import { connect } from "../kit/raw-host.js";
import { NEVER, text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { gate } from "../kit/wait.js";
import { arrival, callsTo, failureOf, isRunning } from "../upstream/support.js";

function run(config: object, port: number | string = 0) {
  const child = spawn(process.execPath, [CLI, "serve", "--config", writeConfig(config), "--port", `${port}`]);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const)
    child[name].setEncoding("utf8").on("data", (data) => (output[name] += data));
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const logs = (): any[] =>
    output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const logged = (pattern: RegExp): Promise<string> =>
    until(() => logs().find(({ message }) => pattern.test(message)).message);
  const url = async () => (await logged(/^listening on /)).split(" ").at(-1)!;
  return { child, output, exited, logs, logged, url };
}

test("start-up logs the URL and one line per server, as JSON", async () => {
  const [modern, legacy, dead] = [
    await startUpstream("modern"),
    await startUpstream("legacy", "stdio"),
    await startUpstream("modern"),
  ];
  await dead.stop();
  const cli = run({ mcpServers: { modern: modern.config, legacy: legacy.config, dead: dead.config } });
  expect(await cli.url()).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  await Promise.all([/ready: modern/, /ready: legacy/, /unavailable/].map(cli.logged));
  const lines = cli
    .logs()
    .slice(1)
    .map(({ server, level, message }) => `${server} ${level} ${message}`);
  expect(lines.toSorted()).toEqual([
    expect.stringMatching(/^dead warn unavailable: .*ECONNREFUSED/),
    "legacy info ready: legacy, 1 tool, 0 prompts, 0 resources, 0 templates",
    "modern info ready: modern, 1 tool, 0 prompts, 0 resources, 0 templates",
  ]);
  expect(cli.output.stderr).toBe("");
});

test("secrets that servers repeat reach no log and no error", async () => {
  const upstream = await startUpstream("modern");
  upstream.intercept = ({ url, headers }, response) =>
    !!response.writeHead(401).end(
      JSON.stringify({
        jsonrpc: "2.0",
        id: null,
        error: { code: 1, message: `${url} ${headers.authorization}` },
      }),
    );
  const cli = run({
    logLevel: "debug",
    mcpServers: {
      web: {
        url: `${upstream.url}?token=hunter2-query`,
        headers: { Authorization: "Bearer hunter2-header" },
      },
      local: {
        command: "sh",
        args: ["-c", 'echo "got $0 $API_TOKEN" >&2; exit 1', "--token=hunter2-argument"],
        env: { API_TOKEN: "hunter2-variable" },
      },
    },
  });
  const host = await connect(await cli.url(), "modern");
  const errors = (await Promise.all([host.call("web__echo"), host.call("local__echo")])).map(textOf).join();
  await Promise.all([/^got /, /needs credentials/].map(cli.logged));
  expect(errors).toContain("/mcp?token=");
  expect(errors + cli.output.stdout + cli.output.stderr).not.toContain("hunter2");
});

test("a bad config exits with 2, naming the place and the fix", async () => {
  const cli = run({ mcpServers: { up: { comand: "x" } } });
  expect(await cli.exited).toBe(2);
  expect(cli.output.stderr).toMatch(/gateway\.config\.json:1:\d+: .*comand[^]*"command"/);
});

test("a bad port exits with 1", async () => {
  const cli = run({ mcpServers: {} }, "70000");
  expect(await cli.exited).toBe(1);
  expect(cli.output.stderr).toContain("from 0 to 65535");
});

test("a port in use exits with 1, before any server is started", async () => {
  const [occupant, upstream] = [await startUpstream("modern"), await startUpstream("modern", "stdio")];
  const cli = run({ mcpServers: { up: upstream.config } }, occupant.port);
  expect(await cli.exited).toBe(1);
  expect(cli.output.stderr).toMatch(/^Cannot listen on .*the port is in use.*\n$/);
  expect(upstream.clients).toEqual([]);
});

test("SIGTERM lets a running call finish, fails /readyz meanwhile, and leaves no descendant", async () => {
  const finish = gate();
  const upstream = await startUpstream("legacy", "stdio");
  upstream.addTool("slow", () => finish.opened.then(() => text("done")));
  const stubborn = join(import.meta.dirname, "../upstream/fixtures/stubborn.mjs");
  const cli = run({
    mcpServers: {
      up: { command: "sh", args: ["-c", '"$0" "$1" "$2"; true', process.execPath, stubborn, upstream.port] },
    },
  });
  const url = await cli.url();
  const statusOf = async (path: string) => (await request(new URL(url).origin).get(path)).status;
  const host = await connect(url, "modern");
  const slow = host.call("up__slow");
  await arrival(upstream, 1);
  expect(await statusOf("/readyz")).toBe(200);

  cli.child.kill("SIGTERM");
  await cli.logged(/^stopping/);
  expect([await statusOf("/readyz"), await statusOf("/healthz")]).toEqual([503, 200]);
  expect((await host.start("tools/call", { name: "up__echo" }).ended).text).toContain("shutting down");
  finish.open();
  expect(textOf(await slow)).toBe("done");
  expect(await cli.exited).toBe(0);
  expect(callsTo(upstream)).toHaveLength(1);
  expect(cli.logs().at(-1).message).toBe("stopped");
  await until(() =>
    expect(upstream.clients.map((client) => isRunning(client.process!.pid))).toEqual([false, false]),
  );
});

test("a call that outlasts shutdownMs is answered, and may have run", async () => {
  const upstream = await startUpstream("modern");
  upstream.handlers.echo = () => NEVER;
  const cli = run({ limits: { shutdownMs: 50 }, mcpServers: { up: upstream.config } });
  const call = (await connect(await cli.url(), "modern")).call("up__echo");
  await arrival(upstream, 1);
  cli.child.kill("SIGTERM");
  expect(failureOf(await call)).toMatchObject({ code: "shutting_down", mayHaveRun: true });
  expect(await cli.exited).toBe(0);
});
