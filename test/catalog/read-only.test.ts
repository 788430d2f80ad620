import { describe, expect, test } from "vitest";
import { FakeClock } from "../kit/fake-clock.js";
import { AUTH, runGateway, tempFolder } from "../kit/gateway.js";
import { connect, type RawHost } from "../kit/raw-host.js";
import { RpcError, tool } from "../kit/scripted-server.js";
import { advanceUntil, until } from "../kit/until.js";
import { begin, hold, modern, told } from "./fleet.js";

const READS = { annotations: { readOnlyHint: true } };
const FAILS = () => new RpcError(-32603, "no list today");

async function stage(server: object, readOnly: boolean, path: string) {
  const db = await modern();
  db.tools = [tool("query", READS)];
  const settings = {
    mcpServers: { db: { ...db.config, trustAnnotations: true, ...server } },
    auth: AUTH,
    access: [{ who: ["*"], allow: ["*"], readOnly }],
    views: { some: { include: ["db/q*"] }, lean: { search: true } },
  };
  const [clock, folder] = [new FakeClock(), tempFolder()];
  const start = async (awaitDiscovery = true) => {
    const gateway = await runGateway(settings, { clock, folder, awaitDiscovery });
    const at = (where: string) => connect(gateway.url + where, "modern", { key: "alice-key" });
    return { gateway, host: await at(path), watcher: await at("") };
  };
  const announce = async (watcher: RawHost) => {
    const stream = await watcher.listen();
    await until(() => expect(db.listens).not.toEqual([]));
    db.announce("tools");
    await told(stream, "tools");
  };
  return { db, clock, start, announce };
}

const wrapped = (name: string) => ({ name, arguments: { name: "db__query" } });

describe.each([
  ["a readOnly rule", true, "", { name: "db__query" }],
  ["a readOnly rule in a view", true, "/some", { name: "db__query" }],
  ["a readOnly rule at the server's endpoint", true, "/db", { name: "query" }],
  ["a readOnly rule in a search view", true, "/lean", wrapped("call_tool")],
  ["a search view's read-only tool", false, "/lean", wrapped("call_read_only_tool")],
])("under %s", (_title, readOnly, path, params) => {
  test("a hint is not believed while the list fails, and is again once it is known", async () => {
    const { db, start, announce } = await stage({}, readOnly, path);
    const { host, watcher } = await start();
    db.handlers["tools/list"] = FAILS;
    await announce(watcher);
    for (let tries = 0; tries < 2; tries++) await host.request("tools/call", params);
    expect(db.requests("tools/call")).toHaveLength(0);
    delete db.handlers["tools/list"];
    await host.request("tools/call", params);
    expect(db.requests("tools/call")).toHaveLength(1);
  });

  test("a lost hint is not believed while the list is slow", async () => {
    const { db, clock, start, announce } = await stage({}, readOnly, path);
    const { host, watcher } = await start();
    db.tools = [tool("query")];
    const held = hold(db, "tools/list");
    await announce(watcher);
    let answer: unknown;
    void (await begin(host, "tools/call", params)).response.then((given) => (answer = given));
    await held.reached();
    await advanceUntil(clock, 5000, () => expect(answer).toBeDefined());
    expect(db.requests("tools/call")).toHaveLength(0);
  });

  test("a hint in a list from before a restart is not believed", async () => {
    const { db, start } = await stage({}, readOnly, path);
    await (await start()).gateway.stop({ drain: false });
    db.handlers["tools/list"] = FAILS;
    const { host, watcher } = await start(false);
    expect(await watcher.toolNames()).toEqual(["db__query"]);
    await host.request("tools/call", params);
    expect(db.requests("tools/call")).toHaveLength(0);
  });
});

test.each([
  ["the config says that the tool only reads", { readOnlyTools: ["query"] }, true],
  ["the caller may write", {}, false],
])("a failing list stops no call where %s", async (_title, server, readOnly) => {
  const { db, start, announce } = await stage(server, readOnly, "");
  const { host } = await start();
  db.handlers["tools/list"] = FAILS;
  await announce(host);
  await host.call("db__query");
  expect(db.requests("tools/call")).toHaveLength(1);
});
