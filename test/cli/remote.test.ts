import { writeFileSync } from "node:fs";
import request from "supertest";
import { expect, test } from "vitest";
import { adminApi, ADMINS, ALICE } from "../admin/api-support.js";
import { runGateway } from "../kit/gateway.js";
import { text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { CONFIG, sandbox } from "./support.js";

const ESCAPES = "\u001b[2J\u009b31m\r\u202e";
const OBEYED = /(?!\n)[\p{Cc}\p{Bidi_Control}]/u;

function cliAt(url: string, key = "alice-key") {
  const { env, run, start } = sandbox();
  Object.assign(env, { MANIFOLD_URL: url, MANIFOLD_KEY: key });
  return Object.assign(run, { start });
}

test("the API, status and the metrics agree that a killed server is down, until it is restarted", async () => {
  const up = await startUpstream("legacy", "stdio");
  const { origin } = await runGateway({ mcpServers: { files: up.config }, auth: ADMINS });
  const run = cliAt(origin);
  const stateInApi = async () => (await adminApi(origin)("status")).body.servers[0].state;
  expect(await run("status")).toMatchObject({ code: 0, stdout: expect.stringMatching(/files +up /) });

  process.kill(up.clients.find(({ closed }) => !closed)!.process!.pid, "SIGKILL");
  await up.stop();
  await until(async () => expect(await stateInApi()).toBe("down"));
  expect(await run("status")).toMatchObject({ code: 3, stdout: expect.stringMatching(/files +down /) });
  const { text: metrics } = await request(origin).get("/metrics").set(ALICE);
  expect(metrics).toMatch(/server="files",state="down"} 1/);
  expect(metrics).not.toMatch(/state="up"} 1/);
  expect(await run("restart", "files")).toMatchObject({ code: 3, stdout: expect.stringContaining("down") });

  await up.start();
  expect(JSON.parse((await run("restart", "files", "--json")).stdout)).toMatchObject({
    ok: true,
    state: "up",
  });
  expect(await run("restart", "fiels")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('mean "files"'),
  });
});

test("status says to wait for a server that is still starting", async () => {
  const silent = { command: process.execPath, args: ["-e", "process.stdin.resume()"] };
  const { origin } = await runGateway({ mcpServers: { silent } }, { awaitDiscovery: false });
  expect(await cliAt(origin)("status")).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/\n\nStill starting: 1 of 1 server\. Ask again in a moment\.\n$/),
  });
});

test("an account that is not connected yet is no fault, to list or to call", async () => {
  const crm = { ...(await startUpstream("modern")).config, credentials: { type: "token" } };
  const gone = await startUpstream("modern");
  await gone.stop();
  const run = cliAt((await runGateway({ mcpServers: { crm, gone: gone.config }, auth: ADMINS })).url);
  const [list, call] = await Promise.all([run("list"), run("call", "crm__connect_account")]);
  expect(list.stdout).toMatch(/\n1 tool\nYour account is not connected to: crm\nStale or missing: gone\n$/);
  expect(call).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Ask the user to open this link .*\/accounts\/crm\/connect\?for=\S+\n$/),
  });
});

test("any caller can list and call, and an upstream's text cannot drive the terminal", async () => {
  const up = await startUpstream("modern");
  const properties = { id: { type: "string", "x-mcp-header": "Id" }, count: { type: "integer" } };
  up.tools = [
    tool("lookup", { description: `Finds ${ESCAPES}\nit`, inputSchema: { type: "object", properties } }),
  ];
  up.addTool("fails", () => ({ ...text(`${ESCAPES}${"x".repeat(5000)}`), isError: true }));
  up.addTool(
    "big",
    () => '{"resultType":"complete","content":[],"structuredContent":{"n":9007199254740993}}',
  );
  up.addTool("hidden", () => text("ran"));
  const access = [
    { who: ["*"], allow: ["*"] },
    { who: ["key:bob"], deny: ["up/hidden"] },
  ];
  const { url } = await runGateway({ mcpServers: { up: up.config }, auth: ADMINS, access });
  const run = cliAt(url, "bob-key");

  const [list, found, as, called, failed, failedJson, big, mistyped, status] = await Promise.all([
    run("list"),
    run("list", "finds", "--json"),
    run("list", "tools", "--as", "key:bob", "--key", "alice-key"),
    run("call", "up__lookup", "id=7", "count=7"),
    run("call", "up__fails", "{}"),
    run("call", "up__fails", "--json"),
    run("call", "up__big", "--json"),
    run("call", "lokup"),
    run("status"),
  ]);
  expect(list.stdout).toMatch(/^up__lookup +Finds .* it\nup__fails\nup__big\n3 tools\n$/);
  expect(JSON.parse(found.stdout).items).toMatchObject([{ description: `Finds ${ESCAPES}\nit` }]);
  expect(as.stdout).toMatch(/up__hidden +denied +\S+json:1:\d+\n3 of 4 tools allowed/);
  expect(JSON.parse(called.stdout).arguments).toEqual({ id: "7", count: 7 });
  expect(failed).toMatchObject({ code: 3, stdout: expect.stringContaining("x".repeat(5000)) });
  expect(JSON.parse(failedJson.stdout)).toMatchObject({ ok: false, result: { isError: true } });
  expect(big.stdout).toContain("9007199254740993");
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining("did you mean up__lookup?") });
  expect(status).toMatchObject({ code: 5, stderr: expect.stringContaining("auth.admins") });
  for (const { stdout } of [list, found, as, failed, failedJson]) expect(stdout).not.toMatch(OBEYED);
});

test("the gateway is found from a config whose secrets are not set, and a failure says what to do", async () => {
  const [open, closed] = [
    await runGateway({ mcpServers: {} }),
    await runGateway({ mcpServers: {}, auth: ADMINS }),
  ];
  const other = await startUpstream("modern");
  other.intercept = (_request, response) => (response.end("<p>Hello</p>"), true);
  const { run } = sandbox({
    [CONFIG]: {
      listen: { port: "${PORT}" },
      envFile: "env",
      mcpServers: { a: { command: "${UNSET}" } },
      secret: "${UNSET}",
    },
    env: `PORT=${open.port}`,
  });
  const results = await Promise.all([
    run("reload"),
    run("status", "--url", closed.url),
    run("reload", "--url", closed.url, "--key", "wrong"),
    run("list", "--url", closed.url, "--key", "mfp_ended"),
    run("status", "--url", other.url),
  ]);
  expect(results).toMatchObject([
    { code: 0, stdout: "The config has been reloaded.\n" },
    { code: 5, stderr: expect.stringMatching(/wants a key\n.*MANIFOLD_KEY/) },
    { code: 5, stderr: expect.stringContaining("refused the key: The API key is not valid") },
    { code: 5, stderr: expect.stringContaining(`fix: sign in at ${closed.origin}/me/sign-ins`) },
    { code: 4, stderr: expect.stringContaining("is not the gateway") },
  ]);
  writeFileSync(open.file, "{ broken");
  expect(await run("reload")).toMatchObject({ code: 2, stderr: expect.stringContaining("fix: ") });
  await open.stop();
  const { code, stdout } = await run("status", "--json");
  expect([code, JSON.parse(stdout)]).toEqual([
    4,
    { ok: false, errors: [{ problem: expect.stringMatching(/nothing listens.*\n.*serve/) }] },
  ]);
});

test("publicUrl is used only if nothing listens at the config's own address", async () => {
  const [near, far] = [
    await runGateway({ mcpServers: {} }),
    await runGateway({ mcpServers: {}, auth: ADMINS }),
  ];
  const { run } = sandbox({ [CONFIG]: { listen: { port: near.port, publicUrl: far.origin } } });
  expect(await run("status")).toMatchObject({ code: 0 });
  await near.stop();
  expect(await run("status")).toMatchObject({ code: 5, stderr: expect.stringContaining("wants a key") });
  expect(await run("status", "--key", "alice-key")).toMatchObject({ code: 0 });
});

test("a pinned server's changes are shown as diffs, and approved", async () => {
  const up = await startUpstream("modern");
  const { origin } = await runGateway({ mcpServers: { up: { ...up.config, pin: true } }, auth: ADMINS });
  const [run, api] = [cliAt(origin), adminApi(origin)];
  expect((await run("approve", "up", "--all", "--yes")).code).toBe(0);
  up.tools = [tool("echo", { description: `Changed ${ESCAPES}` }), tool("extra")];
  await api("servers/up/refresh", {});
  await until(async () => expect((await api("changes")).body.pending).toBe(2));
  expect((await api("catalog")).body.items).toMatchObject([{ isPending: true }, { isPending: true }]);

  const [changes, mistyped, vague] = await Promise.all([
    run("changes"),
    run("approve", "up", "ehco"),
    run("approve", "up"),
  ]);
  expect(changes).toMatchObject({ code: 3, stdout: expect.stringMatching(/^\+ .*Changed/m) });
  expect(changes.stdout).not.toMatch(OBEYED);
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('mean "echo"') });
  expect(vague.code).toBe(1);
  expect(await run("approve", "up", "echo", "--yes")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Changed[^]*Approved 1 change/),
  });
  expect((await run("list")).stdout).toMatch(/^up__echo .*\n1 tool\n$/);
  expect((await api("changes?state=approved")).body.changes[0]).toMatchObject({
    tool: "echo",
    approvedBy: "key:alice",
  });
});

test("approve asks about what it shows, and a later definition is not approved with it", async () => {
  const up = await startUpstream("modern");
  const mcpServers = { up: { ...up.config, pin: true }, plain: up.config };
  const { origin } = await runGateway({ mcpServers, auth: ADMINS });
  const [run, api] = [cliAt(origin), adminApi(origin)];
  const waiting = async () => JSON.stringify((await api("changes?state=pending")).body.changes);
  const approveAfter = async (answer: string, meanwhile?: () => Promise<unknown>) => {
    const { input, output, ended } = run.start("approve", "up", "echo");
    await until(() => expect(output.stderr).toMatch(/^\+ [^]*Approve 1 change\? \[y\/N\]/m));
    await meanwhile?.();
    input.end(answer);
    return ended;
  };
  await until(async () => expect(await waiting()).toContain("echo"));

  for (const answer of ["", "n\n"])
    expect(await approveAfter(answer)).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
  const swapped = await approveAfter("y\n", async () => {
    up.tools = [tool("echo", { description: "Unseen" })];
    await api("servers/up/refresh", {});
    await until(async () => expect(await waiting()).toContain("Unseen"));
  });
  expect(swapped).toMatchObject({ code: 1, stdout: expect.stringContaining("Approved 0 changes") });
  expect(await waiting()).toContain("Unseen");
  expect(await approveAfter("Yes\r\n")).toMatchObject({ code: 0, stdout: "Approved 1 change.\n" });
  expect(await run("approve", "plain", "--all")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("plain is not pinned"),
  });
});

test("call does not send a mistyped key, which a tool would run without", async () => {
  const up = await startUpstream("modern");
  const properties = { dryRun: { type: "boolean" }, path: { type: "string" } };
  up.tools = [tool("edit", { inputSchema: { type: "object", properties } })];
  const run = cliAt((await runGateway({ mcpServers: { up: up.config }, auth: ADMINS })).url);
  expect(await run("call", "up__edit", "dry_run=true")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('did you mean "dryRun"?'),
  });
  expect(up.requests("tools/call")).toEqual([]);
  const sent = await Promise.all([
    run("call", "up__edit", "colour=1"),
    run("call", "up__edit", '{"paths":1}'),
  ]);
  expect(sent.map(({ stdout }) => JSON.parse(stdout).arguments)).toEqual([{ colour: 1 }, { paths: 1 }]);
});

test("list says why a key may be given nothing, and how to write --as", async () => {
  const up = await startUpstream("modern");
  const access = [{ who: ["key:bob"], allow: ["*"] }];
  const run = cliAt((await runGateway({ mcpServers: { up: up.config }, auth: ADMINS, access })).url);
  const [denied, unmatched, bare] = await Promise.all([
    run("list"),
    run("list", "kettle", "--key", "bob-key"),
    run("list", "--as", "bob"),
  ]);
  expect(denied.stdout).toMatch(/^0 tools\n.*"access".*admins too/);
  expect(unmatched.stdout).toBe("0 tools\n");
  expect(bare).toMatchObject({ code: 1, stderr: expect.stringMatching(/--as.*'bob'.*group:/) });
});
