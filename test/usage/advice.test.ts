import { expect, test } from "vitest";
import { adminApi } from "../admin/api-support.js";
import { DAY } from "../kit/fake-clock.js";
import { runGateway } from "../kit/gateway.js";
import { connect } from "../kit/raw-host.js";
import { tool } from "../kit/scripted-server.js";
import { startUpstream } from "../kit/upstream.js";
import { call, names, start, usageAt } from "./support.js";

test("a tool is unused only for a period that was counted from its start", async () => {
  const { url, usage, passDays, files, origin } = await start();
  await call(url, "bob", "files__sad");
  expect(await usage("/unused?since=today")).toMatchObject({ unused: [], undecided: { length: 3 } });
  await passDays(20);
  files.tools.push(tool("new"));
  await adminApi(origin)("servers/files/refresh", {}).expect(200);
  await call(url, "bob", "files__echo");
  await passDays(5);

  const report = await usage("/unused?since=24d");
  expect(names(report.unused)).toEqual(["files/idle", "files/sad", "files/broken"]);
  expect(report.undecided).toMatchObject([{ name: "files/new", countedDays: 5 }]);
  expect((await usage("/unused?since=25d")).unused).toEqual([]);
  expect((await usage("/unused?since=4d")).unused).toHaveLength(5);
});

test("days on which no gateway counted leave it undecided", async () => {
  const { passDays, stop, settings, folder, clock } = await start();
  await passDays(5);
  await stop();
  clock.shiftDate(3 * DAY);
  const report = await usageAt((await runGateway(settings, { folder, clock })).origin)("/unused?since=5d");
  expect(report).toMatchObject({ dayCount: 6, unused: [] });
  expect(report.undecided[0].countedDays).toBe(3);
});

test.each([undefined, { maxChars: 5000 }])(
  "a view's cost is that of the list that a host is given (results: %j)",
  async (results) => {
    const views = {
      few: { include: ["files/e*"] },
      lean: { search: true, always: ["files/sad"] },
      cut: { scripts: true, results: { maxChars: 9000 } },
      all: { search: true, scripts: true, always: ["files/typed"] },
    };
    const { url, usage, files, origin } = await start({ views, results });
    files.tools.push({ ...tool("typed"), outputSchema: { type: "object" } });
    await adminApi(origin)("servers/files/refresh", {}).expect(200);
    await call(url, "carol", "files__typed");
    const { views: costs, offer } = await usage("/views?group=(no group)");
    expect(offer.tools).toBe(results ? 2 : 1);
    expect(costs.map(({ path }: any) => path)).toEqual([
      "/mcp",
      ...Object.keys(views).map((name) => `/mcp/${name}`),
    ]);
    for (const { path, ...cost } of costs) {
      const host = await connect(new URL(path, url).href, "modern", { key: "bob-key" });
      const { tools } = await host.result("tools/list");
      const tokens = tools.map((each: object) => Math.ceil(Buffer.byteLength(JSON.stringify(each)) / 4));
      expect(cost).toMatchObject({
        tools: tools.length,
        tokens: tokens.reduce((a: number, b: number) => a + b),
      });
    }
  },
);

test("the catalog and usage agree on what the list costs", async () => {
  const { origin, url, usage } = await start();
  await call(url, "bob", "files__echo");
  const { totalTokens } = (await adminApi(origin)("catalog")).body;
  expect((await usage("/views")).views).toMatchObject([{ path: "/mcp", tokens: totalTokens }]);
});

test("the offered view loads, and lists just what the group called in the period", async () => {
  const odd = await startUpstream("modern");
  const oddNames = ["get {id}", "${HOME}", "$PATH", ' quo"te ', "x".repeat(300)];
  odd.tools = [...oddNames, "denied", "guarded"].map((name) => tool(name));
  const { url, usage, passDays, settings, reconfigure } = await start();
  const config = {
    ...settings,
    mcpServers: { ...settings.mcpServers, "Odd One": odd.config },
    views: { "used-by-eng": { include: ["odd-one/*"], exclude: ["odd-one/guarded"] } },
    access: [{ who: ["*"], allow: ["*"], deny: ["odd-one/denied"] }],
    guards: [{ on: ["odd-one/guarded"], action: "deny" }],
  };
  expect(reconfigure(config)).toMatchObject({ ok: true });
  const listAt = async (view: string) =>
    (await connect(`${url}/${view}`, "modern", { key: "bob-key" })).toolNames();
  await call(url, "bob", "files__idle");
  await passDays(3);
  const wanted = ["files__echo", ...(await listAt("used-by-eng"))];
  expect(wanted).toHaveLength(1 + oddNames.length);
  for (const name of [...wanted, "odd-one__denied", "odd-one__guarded"]) await call(url, "bob", name);
  await call(url, "carol", "files__sad");

  const { offer } = await usage("/views?since=2d&group=eng");
  expect(offer).toMatchObject({ name: "used-by-eng-2", tools: wanted.length, notes: [] });
  expect(reconfigure({ ...config, views: JSON.parse(`{${offer.text}}`) })).toMatchObject({ ok: true });
  expect(await listAt(offer.name)).toEqual(wanted);
  expect((await usage("/views?group=eng")).offer.notes).toEqual(["Only 4 of these 31 days were counted."]);
  expect((await usage("/views?group=ops")).offer).toBeUndefined();
});

test("a call that is held, and never confirmed, puts no tool in the offered view", async () => {
  const { url, usage } = await start({ guards: [{ on: ["files/idle"], action: "confirm" }] });
  const host = await connect(url, "modern", {
    key: "bob-key",
    capabilities: { elicitation: { form: {}, url: {} } },
  });
  expect(await host.result("tools/call", { name: "files__idle" })).toHaveProperty("inputRequests");
  await call(url, "bob", "files__echo");
  expect((await usage("/views?group=eng")).offer.text).not.toContain("idle");
});

test("a group's use of a tool is noted again each day", async () => {
  const { url, usage, passDays } = await start();
  for (let day = 0; day < 2; day++) {
    await passDays(1);
    await call(url, "bob", "files__echo");
    expect((await usage("/views?since=today&group=eng")).offer.text).toContain("files/echo");
  }
});
