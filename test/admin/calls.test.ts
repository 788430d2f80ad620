import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { runGateway, tempFolder } from "../kit/gateway.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { RpcError, text, tool } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { startUpstream } from "../kit/upstream.js";
import { adminApi, ADMINS } from "./api-support.js";

const SECRET = "s3cret-value-of-the-upstream";
const AUTH = {
  ...ADMINS,
  keys: [...ADMINS.keys, ...["ann", "anna"].map((name) => ({ name, key: `${name}-key` }))],
};
const PLACE = expect.stringMatching(/gateway\.config\.json:1:\d+$/);

async function startOrders() {
  const orders = await startUpstream("modern");
  orders.tools = ["echo", "refund", "lookup", "purge", "drop", "legacy"].map((name) => tool(name));
  orders.handlers.refund = ({ params }) =>
    new RpcError(-32603, params.arguments.say ?? "the ledger is locked");
  orders.handlers.lookup = ({ params }) => ({ ...text(params.arguments.say), isError: true });
  return orders;
}

const attempt = (host: RawHost, name: string, say?: string) =>
  host.request("tools/call", { name, arguments: { say } });
const callsAt = async (origin: string, query = "") => (await adminApi(origin)(`calls?${query}`)).body.calls;

test("a server's errors and a tool's are counted as failures, and found", async () => {
  const { origin, url } = await runGateway({
    mcpServers: { orders: (await startOrders()).config },
    auth: AUTH,
  });
  const bob = await connect(url, "legacy", { key: "bob-key" });
  for (let count = 0; count < 30; count++) await attempt(bob, "orders__refund");
  await attempt(bob, "orders__lookup", "no such order");
  await bob.call("orders__echo");

  const failed = await callsAt(origin, "outcome=failed");
  expect(failed).toHaveLength(31);
  expect(failed.slice(0, 2)).toMatchObject([
    { outcome: "tool_error", cause: { text: "no such order" } },
    { outcome: "error", cause: { code: -32603, text: "the ledger is locked" } },
  ]);
  const samples = (await adminApi(origin)("traffic")).body.servers.orders;
  expect(samples.reduce((sum: number, { failures }: any) => sum + failures, 0)).toBe(31);
});

test("a denied call names the rule, guard, pin or filter that decided", async () => {
  const { config } = await startOrders();
  const { origin, url } = await runGateway({
    mcpServers: {
      orders: { ...config, excludeTools: ["legacy"] },
      vault: config,
      pinned: { ...config, pin: true },
    },
    auth: AUTH,
    access: [
      { who: ["key:bob"], allow: ["orders/*", "pinned/*"], deny: ["orders/purge"] },
      { who: ["key:ann"], allow: ["orders/*"], readOnly: true },
    ],
    guards: [{ name: "no-drops", on: ["orders/drop"], action: "deny", message: "Ask the data team" }],
  });
  const causeOf = async (caller: string, name: string) => {
    await attempt(await connect(url, "modern", { key: `${caller}-key` }), name);
    const [call] = await callsAt(origin, `name=${name}`);
    return call.cause;
  };
  expect(await causeOf("bob", "orders__purge")).toMatchObject({ decidedBy: "rule", at: PLACE, sent: false });
  expect(await causeOf("ann", "orders__refund")).toMatchObject({ decidedBy: "read_only_rule", at: PLACE });
  expect(await causeOf("bob", "vault__echo")).toMatchObject({ decidedBy: "no_rule" });
  expect(await causeOf("bob", "pinned__echo")).toMatchObject({ decidedBy: "pin" });
  expect(await causeOf("bob", "orders__legacy")).toMatchObject({ decidedBy: "filter" });
  expect(await causeOf("bob", "orders__drop")).toMatchObject({
    decidedBy: "guard",
    guard: "no-drops",
    at: PLACE,
    text: expect.stringContaining("Ask the data team"),
  });
  expect(await causeOf("bob", "orders__typo")).toEqual({ text: "Unknown tool: orders__typo", sent: false });
  expect(await callsAt(origin, "outcome=denied")).toHaveLength(5);
});

test("error text is cut short, and redacted as the caller saw it", async () => {
  const { config } = await startOrders();
  const { origin, url } = await runGateway({
    mcpServers: { orders: { ...config, headers: { authorization: SECRET } } },
    auth: AUTH,
    guards: [{ name: "cards", on: ["*"], action: "redact", patterns: ["card-\\d+"] }],
  });
  const bob = await connect(url, "modern", { key: "bob-key" });
  for (const name of ["orders__refund", "orders__lookup"]) {
    await attempt(bob, name, `declined card-4242 with ${SECRET}`);
    await attempt(bob, name, `${"x".repeat(490)}${SECRET}${"y".repeat(100_000)}`);
  }
  const texts = (await callsAt(origin)).map(({ cause }: any) => cause.text);
  expect(texts.join()).not.toMatch(/4242|s3cret/);
  const pair = [
    expect.stringMatching(/^x{400,}.{0,100}… \(\d+ characters in all\)$/),
    expect.stringMatching(/^declined /),
  ];
  expect(texts).toEqual([...pair, ...pair]);
});

test("error text from a person's own account is kept and shown only while audit.arguments is on", async () => {
  const { config } = await startOrders();
  const settings = { mcpServers: { orders: { ...config, forwardHeaders: ["x-user-token"] } }, auth: AUTH };
  const { origin, url, reconfigure } = await runGateway(settings);
  const bob = await connect(url, "modern", { key: "bob-key", headers: { "x-user-token": "bobs" } });
  const causes = async () => (await callsAt(origin)).map(({ cause }: any) => cause);
  const leftOut = { isPersonal: true, code: -32603 };
  await attempt(bob, "orders__refund", "first");
  reconfigure({ ...settings, audit: { arguments: true } });
  await attempt(bob, "orders__refund", "second");
  expect(await causes()).toEqual([{ ...leftOut, text: "second" }, leftOut]);
  reconfigure(settings);
  expect(await causes()).toEqual([leftOut, leftOut]);
});

test.each([403, 429, 500])(
  "the body of an HTTP %i from a person's own account is in no status or log",
  async (status) => {
    const orders = await startOrders();
    const error = { code: -32000, message: "Bob's salary is too low" };
    orders.intercept = (_request, response, message) =>
      message?.method === "tools/call" &&
      !!response
        .writeHead(status, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id: null, error }));
    const { origin, url, logs } = await runGateway({
      mcpServers: {
        own: { ...orders.config, forwardHeaders: ["x-user-token"] },
        shared: orders.config,
      },
      auth: AUTH,
    });
    const bob = await connect(url, "modern", { key: "bob-key", headers: { "x-user-token": "bobs" } });
    const seenByAdmins = async (server: string) => {
      expect(JSON.stringify(await attempt(bob, `${server}__refund`))).toContain("salary");
      // Enough to open a circuit, which is logged with its cause.
      for (let count = 0; count < 10; count++) await attempt(bob, `${server}__refund`);
      const answers = ["status", "calls", `servers/${server}/log`].map((path) => adminApi(origin)(path));
      return JSON.stringify([logs, (await Promise.all(answers)).map(({ body }) => body)]);
    };
    const seen = await seenByAdmins("own");
    expect(seen).toContain(`(HTTP ${status})`);
    expect(seen).not.toContain("salary");
    await seenByAdmins("shared");
    expect(JSON.stringify(logs)).toContain("salary");
  },
);

test("a script's error, which can quote a person's own account, is left out, and its calls are found", async () => {
  const { config } = await startOrders();
  const { origin, url } = await runGateway({
    mcpServers: { orders: { ...config, forwardHeaders: ["x-user-token"] } },
    views: { lean: { search: true, scripts: true } },
    auth: AUTH,
  });
  const bob = await connect(`${url}/lean`, "modern", { key: "bob-key", headers: { "x-user-token": "bobs" } });
  const result = await bob.call("run_script", { code: 'await call("orders__refund", { say: "salary" })' });
  expect(JSON.stringify(result)).toContain("salary");
  expect(await callsAt(origin)).toMatchObject([
    { exposed: "run_script", outcome: "tool_error", cause: { isPersonal: true } },
    { exposed: "orders__refund", outcome: "error", cause: { isPersonal: true } },
  ]);
  expect(JSON.stringify(await callsAt(origin))).not.toContain("salary");
});

test("a search takes the name that hosts use, a whole caller and stray spaces, and pages on", async () => {
  const { origin, url } = await runGateway({
    mcpServers: { orders: (await startOrders()).config },
    auth: AUTH,
  });
  for (const [name, path, prefix] of [
    ["ann", "", "orders__"],
    ["anna", "/orders", ""],
  ]) {
    const host = await connect(url + path, "modern", { key: `${name}-key` });
    await attempt(host, `${prefix}refund`);
    await host.call(`${prefix}echo`);
  }
  const found = async (query: string) =>
    (await callsAt(origin, query)).map(({ caller, name }: any) => `${caller} ${name}`);
  for (const name of ["orders__refund", "refund%20", "%20Orders__Refund"])
    expect(await found(`name=${name}`)).toEqual(["key:anna refund", "key:ann refund"]);
  for (const caller of ["key:ann", "key:ann%20", "Key:%20ann"])
    expect(await found(`caller=${caller}&name=orders__echo`)).toEqual(["key:ann echo"]);
  expect(await found("caller=ann")).toHaveLength(4);

  const all = await callsAt(origin);
  expect(await callsAt(origin, `name=${all[2].requestId}`)).toEqual([all[2]]);
  expect(await callsAt(origin, `id=${all[1].id}`)).toEqual([all[1]]);
  const page = async (query: string) => (await adminApi(origin)(`calls?limit=2&${query}`)).body;
  expect(await page("")).toMatchObject({ calls: all.slice(0, 2), hasMore: true });
  expect(await page(`before=${all[1].id}`)).toMatchObject({ calls: all.slice(2), hasMore: false });
});

test("each caller's last 200 failures outlast 1,000 good calls, another's flood and a restart, sealed", async () => {
  const [folder, clock] = [tempFolder(), new FakeClock()];
  const settings = { mcpServers: { orders: (await startOrders()).config }, auth: AUTH };
  const first = await runGateway(settings, { folder, clock });
  const [ann, bob] = [
    await connect(first.url, "modern", { key: "ann-key" }),
    await connect(first.url, "modern", { key: "bob-key" }),
  ];
  await attempt(ann, "orders__refund", "the one that matters");
  for (let count = 0; count < 230; count++) {
    await attempt(bob, "orders__lookup", `flood ${count}`);
    if (count === 100) await clock.advance(2000);
  }
  await clock.advance(100);
  const floodEnded = clock.now();
  for (let round = 0; round < 50; round++)
    await Promise.all(Array.from({ length: 20 }, () => bob.call("orders__echo")));
  const check = async (origin: string) => {
    expect(await callsAt(origin, "caller=key:ann")).toMatchObject([
      { cause: { text: "the one that matters" } },
    ]);
    return (await callsAt(origin, "caller=key:bob&outcome=failed&limit=1000")).map(
      ({ cause }: any) => cause.text,
    );
  };
  await until(async () => expect((await check(first.origin)).length).toBeGreaterThanOrEqual(200));
  expect((await adminApi(first.origin)("calls")).body.completeSince).toBe(floodEnded);
  await first.stop();

  const second = await runGateway(settings, { folder });
  expect(await check(second.origin)).toEqual(
    Array.from({ length: 200 }, (_, index) => `flood ${229 - index}`),
  );
  await second.stop();
  expect(readFileSync(join(folder, "data/store.mdb")).includes("that matters")).toBe(false);
  const rekeyed = await runGateway({ ...settings, secret: "n".repeat(40) }, { folder });
  expect(await callsAt(rekeyed.origin)).toEqual([]);
});
