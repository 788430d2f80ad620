import { expect, test } from "vitest";
import { MAX_HOSTS_PER_CALLER } from "../../src/usage/counter.js";
import { COUNTS, mergeRow, OTHER } from "../../src/usage/tables.js";
import { adminApi } from "../admin/api-support.js";
import { DAY } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect, ERAS } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { call, names, start, tally, usageAt } from "./support.js";

test("calls and failures add up alike by caller, group, server, tool and host", async () => {
  const { url, usage } = await start();
  await call(url, "alice", "files__echo", "Cursor");
  await call(url, "alice", "files__sad", "Cursor");
  await call(url, "bob", "files__broken", "Zed");
  await call(url, "carol", "no-such-tool");
  await (await connect(url, "legacy", { key: "bob-key" })).toolNames();

  const by = async (what: string) => tally(await usage(`?by=${what}`));
  expect(await by("caller")).toEqual({ "key:alice": [2, 1], "key:bob": [1, 1], "key:carol": [1, 1] });
  expect(await by("group")).toEqual({ eng: [3, 2], ops: [2, 1], "(no group)": [1, 1] });
  expect(await by("server")).toEqual({ files: [3, 2], "(no server)": [1, 1] });
  expect(await by("host")).toEqual({ Cursor: [2, 1], Zed: [1, 1], "(unnamed)": [1, 1] });
  expect(await by("tool")).toEqual({
    "files/echo": [1, 0],
    "files/sad": [1, 1],
    "files/broken": [1, 1],
    "(no server) tools/call": [1, 1],
  });
});

test("a call through a search view or a script counts once, under its own tool, and fails as in Calls", async () => {
  const views = { lean: { search: true, scripts: true, results: { maxChars: 5000 } } };
  const { url, usage, origin } = await start({ views });
  const host = await connect(`${url}/lean`, "modern", { key: "bob-key" });
  const run = (name: string, args: object) => host.request("tools/call", { name, arguments: args });
  await run("search_tools", { query: "echo" });
  for (const name of ["files__echo", "files__sad", "files__absent"]) await run("call_tool", { name });
  await run("run_script", { code: 'await call("files__echo", {}); await call("files__broken", {});' });
  await run("read_result", { id: "none" });
  await call(url, "bob", "run_script");

  const report = await usage("?by=tool");
  expect(tally(report)).toEqual({
    "files/echo": [2, 0],
    "files/sad": [1, 1],
    "files/broken": [1, 1],
    "(gateway) search_tools": [1, 0],
    "(gateway) run_script": [1, 1],
    "(gateway) read_result": [1, 1],
    "(no server) tools/call": [2, 2],
  });
  const listed = async (query: string) => (await adminApi(origin)(`calls${query}`)).body.calls.length;
  expect(report.total).toMatchObject({ calls: await listed(""), failures: await listed("?outcome=failed") });
});

test("a row is found by the name that a host, a rule or a person would give it", async () => {
  const { url, origin, usage } = await start();
  await call(url, "bob", "files__echo");
  await call(url, "carol", "files__sad");
  for (const [by, name, row] of [
    ["tool", "files__echo", "files/echo"],
    ["caller", "bob", "key:bob"],
    ["group", "group:eng", "eng"],
  ])
    expect(await usage(`?by=${by}&name=${name}`)).toMatchObject({
      total: { calls: 1 },
      rows: [{ name: row }],
    });
  expect((await usage("?by=caller&name=bo")).total.calls).toBe(0);
  expect((await adminApi(origin)("calls?name=files/echo")).body.calls).toMatchObject([{ caller: "key:bob" }]);
});

test("a call counts on the day on which it ends", async () => {
  const { url, usage, files, clock } = await start();
  await call(url, "bob", "files__echo");
  files.handlers.echo = () => (clock.shiftDate(DAY), text("late"));
  await call(url, "bob", "files__echo");
  expect((await usage("?since=yesterday")).days).toMatchObject([{ calls: 1 }, { calls: 1 }]);
});

test("latency and sizes have their mean, total and largest", async () => {
  const { url, usage, files, clock } = await start();
  const steps = [
    [100, 1000],
    [300, 5000],
  ];
  files.handlers.echo = async () => {
    const [ms, length] = steps.shift()!;
    await clock.advance(ms!);
    return text("é".repeat(length!));
  };
  await call(url, "bob", "files__echo");
  await call(url, "bob", "files__echo");
  const { total } = await usage("");
  expect(total).toMatchObject({ calls: 2, meanMs: 200, maxMs: 300, bytes: 2 * total.maxBytes - 8000 });
  expect(total.maxBytes).toBeGreaterThan(10_000);
  expect(total.maxBytes).toBeLessThan(10_200);
});

test.each(ERAS)("a call that asks a %s host a question counts once", async (era) => {
  const { url, usage, files } = await start();
  const question = { method: "roots/list" };
  files.handlers.echo = ({ params }) =>
    params.inputResponses ? text("done") : { resultType: "input_required", inputRequests: { q: question } };
  const host = await connect(url, era, { key: "bob-key", capabilities: { roots: {} } });
  const onMessage = ({ id, method }: any) =>
    method && host.post({ jsonrpc: "2.0", id, result: { roots: [] } });
  const { requestState } = (await host.request("tools/call", { name: "files__echo" }, { onMessage })).result;
  if (era === "modern")
    await host.result("tools/call", {
      name: "files__echo",
      requestState,
      inputResponses: { q: { roots: [] } },
    });
  expect(files.requests("tools/call")).toHaveLength(2);
  expect(tally(await usage("?by=tool"))).toEqual({ "files/echo": [1, 0] });
});

test("any period sums its own days alone, and a day is kept for 400 days", async () => {
  const { url, usage, clock, origin } = await start();
  for (let day = 0; day < 45; day++) {
    if (day > 0) clock.shiftDate(DAY);
    await call(url, "bob", "files__echo");
  }
  for (let days = 0; days < 45; days++) {
    expect(tally(await usage(`?since=${days}d&by=tool`))).toEqual({ "files/echo": [days + 1, 0] });
    expect(tally(await usage(`?since=50d&until=${days}d&by=caller`))).toEqual({ "key:bob": [45 - days, 0] });
  }
  const { days } = await usage("?since=45d&by=tool&name=files/echo");
  expect(days.slice(0, 2)).toMatchObject([
    { day: "2029-12-31", calls: 0, isCounted: false },
    { day: "2030-01-01", calls: 1, isCounted: true },
  ]);
  clock.shiftDate(356 * DAY);
  expect(await usage("?since=400d&by=tool")).toMatchObject({ total: { calls: 45 }, rows: [{ calls: 45 }] });
  await adminApi(origin)("usage?since=401d").expect(400, { error: "since: usage is kept for 400 days" });
  // Seen from the same date again, the store has let those days go.
  clock.shiftDate(47 * DAY);
  await clock.advance(60_000);
  await usage("");
  clock.shiftDate(-47 * DAY);
  expect((await usage("?since=400d")).total.calls).toBe(0);
});

test("counts that were never asked for outlive a restart", async () => {
  const { url, stop, settings, folder, clock } = await start();
  await call(url, "bob", "files__echo");
  await stop();
  const { origin } = await runGateway(settings, { folder, clock });
  expect((await usageAt(origin)("")).total.calls).toBe(1);
});

test("the names that a caller chooses take few rows, and none of another's", async () => {
  const { url, usage } = await start();
  const bob = await connect(url, "modern", { key: "bob-key" });
  for (let index = 0; index < 15; index++) {
    await call(url, "bob", `files__made-up-${index}`, `host-${index}`);
    await usage("?since=today");
  }
  for (let index = 0; index < 15; index++)
    await bob.result("resources/read", { uri: `files+file:///${index}` });
  await call(url, "carol", "files__echo", "Zed");
  const hosts = tally(await usage("?by=host"));
  expect(Object.keys(hosts)).toHaveLength(MAX_HOSTS_PER_CALLER + 2);
  expect(hosts).toMatchObject({ "(other)": [20, 5], Zed: [1, 0] });
  expect((await usage("?by=host&name=(other)")).total.calls).toBe(20);
  expect(names((await usage("?by=tool")).rows).toSorted((a, b) => a.localeCompare(b))).toEqual([
    "(no server) tools/call",
    "files resources/read",
    "files/echo",
  ]);
});

test("a full record keeps the sum of the names that it has no room for", () => {
  const rows = new Map();
  const { maxRows } = COUNTS.host;
  for (let index = 0; index < maxRows + 7; index++)
    mergeRow(COUNTS.host, rows, `${index}`, [1, 0, 2, 3, 2, 3]);
  expect([rows.size, rows.get(OTHER)]).toEqual([maxRows + 1, [7, 0, 14, 21, 2, 3]]);
});

test("only admins read it, and a bad query names its fault", async () => {
  const { origin } = await start();
  for (const path of ["usage", "usage/unused", "usage/views"]) {
    await adminApi(origin, { authorization: "Bearer bob-key" })(path).expect(403);
    await adminApi(origin, {})(path).expect(401);
  }
  for (const query of [
    "since=soon",
    "since=2031-01-01",
    "since=99999999999999w",
    "until=x",
    "by=color",
    "name=a",
  ])
    expect((await adminApi(origin)(`usage?${query}`).expect(400)).body.error).toMatch(
      `${query.split("=")[0]}: `,
    );
});
