import { once } from "node:events";
import { existsSync } from "node:fs";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { createCertificates } from "../kit/certificates.js";
import { runGateway } from "../kit/gateway.js";
import { startProxy } from "../kit/proxy.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { isRunning } from "../upstream/support.js";
import { CONFIG, sandbox } from "./support.js";

async function answering(status: number, headers = {}) {
  const upstream = await startUpstream("modern");
  upstream.intercept = (_request, response) => response.writeHead(status, headers).end("<html>");
  return upstream.config;
}

test("doctor names each fault, prints no secret, and leaves nothing behind", async () => {
  const [good, odd, gone] = [
    await startUpstream("legacy", "stdio"),
    await startUpstream("modern"),
    await startUpstream("modern"),
  ];
  odd.tools = [tool("echo"), tool("a.b"), { name: "broken", inputSchema: 1 }];
  const tls = https.createServer(createCertificates()).listen(0, "127.0.0.1");
  await once(tls, "listening");
  const proxy = await startProxy({ credentials: "me:right" });
  onTestFinished(() => void tls.close());
  onTestFinished(() => proxy.close());
  const guarded = await answering(401, { "www-authenticate": 'Bearer resource_metadata="x"' });
  const dies = ["-e", "console.error('bad token', process.env.TOKEN); process.exit(4)"];
  const cases: Record<string, [object, string, ...string[]]> = {
    good: [good.config, "ok"],
    odd: [
      { ...odd.config, readOnlyTools: ["ecko"] },
      "warning",
      "withheld",
      "renamed",
      "unmatched",
      "unmatched",
    ],
    missing: [{ command: "no-such-program" }, "failed", "command_not_found"],
    path: [{ command: "./nowhere" }, "failed", "wrong_path"],
    folder: [{ command: "node", cwd: "nowhere" }, "failed", "wrong_path"],
    text: [{ command: `./${CONFIG}` }, "failed", "cannot_start"],
    dies: [{ command: "node", args: dies, env: { TOKEN: "hunter2-hunter2" } }, "failed", "exited"],
    refused: [gone.config, "failed", "refused"],
    lost: [await answering(404), "failed", "wrong_url"],
    page: [await answering(200, { "content-type": "text/html" }), "failed", "wrong_url"],
    guarded: [guarded, "failed", "needs_sign_in"],
    personal: [{ ...guarded, credentials: { type: "oauth" } }, "warning", "needs_sign_in"],
    tls: [{ url: `https://127.0.0.1:${(tls.address() as AddressInfo).port}/mcp` }, "failed", "tls"],
    plain: [{ url: odd.url.replace("http", "https") }, "failed", "tls"],
    proxied: [{ ...odd.config, proxy: proxy.url }, "failed", "proxy"],
    unproxied: [{ ...odd.config, proxy: new URL(gone.url).origin }, "failed", "proxy"],
  };
  await gone.stop();
  const mcpServers = Object.fromEntries(Object.entries(cases).map(([name, [entry]]) => [name, entry]));
  const access = [{ who: ["*"], allow: ["*", "odd/drop_*"] }];
  const box = sandbox({ [CONFIG]: { mcpServers, access, dataDir: "data", audit: true } });

  const { code, stdout, stderr } = await box.run("doctor", "--json");
  const { servers } = JSON.parse(stdout);
  expect(
    servers.map(({ name, status, findings }: any) => [
      name,
      status,
      ...findings.map((each: any) => each.code),
    ]),
  ).toEqual(Object.entries(cases).map(([name, [, ...verdict]]) => [name, ...verdict]));
  expect(code).toBe(3);
  expect(stderr).toContain("[16/16]");
  expect(stdout).toContain("bad token");
  expect(stdout + stderr).not.toContain("hunter2");
  expect(existsSync(box.path("data"))).toBe(false);
  expect(isRunning(good.clients[0]!.process!.pid)).toBe(false);

  expect(await box.run("doctor", "odd")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('fix: did you mean "echo"?'),
  });
});

test("doctor gives up on a silent server", async () => {
  const silent = await startUpstream("modern");
  silent.intercept = () => true;
  const box = sandbox({ [CONFIG]: { mcpServers: { silent: silent.config } } });
  expect(await box.run("doctor", "--timeout", "0.1")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("no answer in 0.1 s"),
  });
});

test("doctor does not blame the secret for a fault that names another key", async () => {
  const old = await startUpstream("modern");
  old.intercept = (_request, response) => Boolean(response.writeHead(401).end());
  const credentials = {
    type: "clientCredentials",
    issuer: "discover",
    clientId: "a",
    clientSecret: "hunter2-hunter2",
  };
  const box = sandbox({ [CONFIG]: { mcpServers: { old: { ...old.config, credentials } } } });
  const [finding] = JSON.parse((await box.run("doctor", "--json")).stdout).servers[0].findings;
  expect(finding).toEqual({
    code: "needs_sign_in",
    problem: expect.stringContaining('"issuer"'),
    fix: 'set that key in "credentials"',
  });
});

describe("a denial that matches nothing", () => {
  async function doctorWith(settings: object, server: object = {}) {
    const db = await startUpstream("legacy");
    db.resources = [{ uri: "db://secrets", name: "secrets" }];
    db.handlers["tools/list"] = ({ client }) => ({
      tools: [tool("execute_sql"), ...(client.capabilities.sampling ? [tool("summarise")] : [])],
    });
    const box = sandbox({ [CONFIG]: { mcpServers: { db: { ...db.config, ...server } }, ...settings } });
    return box.run("doctor");
  }
  const denying = (...deny: string[]) => ({ access: [{ who: ["*"], allow: ["*"], deny }] });

  test.each([
    ["a rule", denying("db/execute_sq"), {}],
    ["a rule for every server", denying("*/execute_sq"), {}],
    ["a view", { views: { safe: { include: ["*"], exclude: ["db/execute_sq"] } } }, {}],
    ["excludeTools", {}, { excludeTools: ["execute_sq"] }],
  ])("fails doctor when it is in %s", async (_title, settings, server) => {
    expect(await doctorWith(settings, server)).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/: failed.*\n.*execute_sq".* nothing\n +fix: did you mean "execute_sql"/),
    });
  });

  test("is not one for a resource, an excluded tool, or a tool that only some hosts are shown", async () => {
    const settings = denying("db/summarise", "db/*secrets", "*/execute_*", "db/db://other");
    expect(await doctorWith(settings, { excludeTools: ["execute_sql"] })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("db: ok"),
    });
  });

  test("shows in status until the server lists that tool", async () => {
    const db = await startUpstream("modern");
    const { origin, url } = await runGateway({ mcpServers: { db: db.config }, ...denying("db/execute_sq") });
    const status = () => sandbox().run("status", "--url", origin);
    expect(await status()).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('"db/execute_sq" matches no tool'),
    });
    db.tools.push(tool("execute_sq"));
    await (await connect(url, "modern")).request("tools/call", { name: "db__execute_sq" });
    expect((await status()).code).toBe(0);
  });
});

test("doctor names the schemas that break hosts, and passes over those that are mended", async () => {
  const odd = await startUpstream("modern");
  odd.tools = [
    { name: "since", inputSchema: { type: "object", properties: { "Since<": {} } } },
    { name: "mended", inputSchema: { type: "object", properties: { all: { type: "array" } } } },
    tool("gone", { outputSchema: { $ref: "#/$defs/Gone" } }),
  ];
  const { code, stdout } = await sandbox({ [CONFIG]: { mcpServers: { odd: odd.config } } }).run(
    "doctor",
    "--json",
  );
  expect(code).toBe(0);
  expect(JSON.parse(stdout).servers[0].findings).toMatchObject([
    { code: "schema", problem: expect.stringMatching(/^"since".*"Since<".*Claude Code/) },
    { code: "schema", problem: expect.stringMatching(/^"gone".*without its outputSchema/) },
  ]);
});

test("doctor points to views where an endpoint has over 128 tools, and warns of long names", async () => {
  const [many, one] = [await startUpstream("modern"), await startUpstream("modern")];
  many.tools = Array.from({ length: 128 }, (_, index) => tool(`t${index}`));
  one.tools = [tool("n".repeat(50))];
  const views = { all: { include: ["*"] }, fits: { include: ["many/*"] }, lean: { search: true } };
  const mcpServers = { many: many.config, one: one.config };
  const box = sandbox({ [CONFIG]: { mcpServers, views, limits: { maxNameLength: 64 } } });
  const { code, stdout } = await box.run("doctor", "--json");
  expect(code).toBe(0);
  expect(JSON.parse(stdout).gateway.findings).toMatchObject([
    { problem: expect.stringMatching(/^\/mcp lists 129 tools/), fix: expect.stringContaining("view") },
    { problem: expect.stringMatching(/^\/mcp\/all lists 129 tools/) },
    { code: "long_names" },
  ]);
});
