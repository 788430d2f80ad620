import { describe, expect, test } from "vitest";
import { ASK, asking, converse, form, stage, valueIn } from "../eras/support.js";
import { connect } from "../kit/raw-host.js";
import { text } from "../kit/scripted-server.js";
import { until } from "../kit/until.js";
import { gate } from "../kit/wait.js";
import { callsTo, failureOf, front, LEGACY, MODERN, STREAMABLE } from "./support.js";

const json = { "content-type": "application/json" };
const errorFor = ({ id }: any, code: number, message: string) =>
  JSON.stringify({ jsonrpc: "2.0", id, error: { code, message } });

test.each([403, 409, 500])(
  "a session whose server refuses every ping outlasts a call's %i",
  async (status) => {
    const { upstream, alice } = await front(LEGACY);
    let runs = 0;
    upstream.intercept = (_request, response, message) => {
      if (message?.method === "ping")
        return !!response.writeHead(400, json).end(errorFor(message, -32600, "No"));
      return message?.params?.arguments?.isBad === true && ++runs > 0 && !!response.writeHead(status).end();
    };
    await alice.call("up__echo");
    await alice.call("up__echo", { isBad: true });
    await alice.call("up__echo");
    expect(runs).toBe(1);
    expect(callsTo(upstream)[1]!.client).toBe(callsTo(upstream)[0]!.client);
  },
);

test.each(["a redirect", "an error of its own"])(
  "a session that is disowned with %s is begun again",
  async (way) => {
    const { upstream, alice } = await front(LEGACY);
    await alice.call("up__echo");
    const old = new Set(upstream.sessions.keys());
    upstream.intercept = ({ headers, method }, response, message) => {
      if (method !== "POST" || !old.has(headers["mcp-session-id"] as string)) return false;
      if (way === "a redirect") return !!response.writeHead(302, { location: "/login" }).end();
      return !!response.writeHead(200, json).end(errorFor(message, -32000, "Unknown client"));
    };
    await alice.request("tools/call", { name: "up__echo" });
    expect(await alice.call("up__echo")).toMatchObject(text({ name: "echo", arguments: {} }));
  },
);

describe.each(STREAMABLE)("on a $era server", (kind) => {
  test.each([307, 407])("one caller's calls that draw %i leave it open to another", async (status) => {
    const { upstream, gateway, alice, bob } = await front(kind);
    upstream.intercept = (_request, response, message) =>
      message?.params?.arguments?.isBad === true &&
      !!response.writeHead(status, { location: "http://127.0.0.1:1/sign-in" }).end();
    for (let count = 0; count < 8; count++) await alice.call("up__echo", { isBad: true });
    expect(await bob.toolNames()).toEqual(["up__echo"]);
    expect(failureOf(await bob.call("up__echo"))).toBeUndefined();
    expect(gateway.logs.filter(({ message }) => message.startsWith("unavailable"))).toEqual([]);
  });
});

test.each([301, 308])("a %i that one caller's call draws sends nobody else's there", async (status) => {
  const { upstream, alice, bob } = await front(MODERN);
  const paths: unknown[] = [];
  upstream.intercept = ({ url }, response, message) => {
    if (message?.params?.arguments?.by === "bob") paths.push(url);
    const moves = url === "/mcp" && message?.params?.arguments?.by === "alice";
    return moves && !!response.writeHead(status, { location: "/done" }).end();
  };
  await alice.call("up__echo", { by: "alice" });
  await bob.call("up__echo", { by: "bob" });
  expect(paths).toEqual(["/mcp"]);
});

test("one caller's refused credential does not decide whether a server has a legacy side", async () => {
  const { upstream, gateway } = await front(MODERN, { server: { forwardHeaders: ["x-token"] } });
  upstream.intercept = ({ headers }, response, message) =>
    message?.method === "initialize" && headers["x-token"] === "expired" && !!response.writeHead(401).end();
  for (const [name, token] of [
    ["alice", "expired"],
    ["bob", "good"],
  ] as const) {
    const host = await connect(gateway.url, "legacy", { key: `${name}-key`, headers: { "x-token": token } });
    await host.call("up__echo");
  }
  expect(upstream.requests("initialize")).toHaveLength(1);
});

test("a question is refused while two modern programs on one key have calls running", async () => {
  const [bothRunning, end] = [gate(), gate()];
  const { upstream, join } = await stage({
    era: "legacy",
    transport: "stdio",
    tools: {
      ask: (context) => bothRunning.opened.then(() => asking([form()])(context)),
      wait: () => (bothRunning.open(), end.opened.then(() => text("done"))),
    },
  });
  const from = (name: string) => ({
    _meta: { "io.modelcontextprotocol/clientInfo": { name, version: "1" } },
  });
  const asked = converse(await join("modern"), "tools/call", { ...ASK, ...from("editor") });
  await until(() => expect(callsTo(upstream)).toHaveLength(1));
  const other = converse(await join("modern"), "tools/call", { name: "up__wait", ...from("agent") });
  expect(valueIn((await asked).result)[0][0].error.message).toContain("cannot tell");
  end.open();
  expect((await other).asked).toEqual([]);
});
